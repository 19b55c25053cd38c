//! Long replays in which every step has a new tag.
//!
//! The steps of `replay/ACTION` end in `finalize`, which empties a rank's tables. These go on without one.

use std::cell::RefCell;

use smpi_alloc::Gauge;
use smpi_core::Trace;
use smpi_leakcheck::{Case, Run};
use smpi_report::growth::checkpoints::{compared, keeps_rising};

const STEPS: usize = 256;

/// Ways to collect a receive and a send. Each has a run of its own, since one may clear what another leaves.
const COLLECTIONS: [(&str, &str); 5] = [
    ("wait", "wait PEER ME TAG; wait ME PEER TAG"),
    ("test", "sleep 1; test PEER ME TAG; wait PEER ME TAG; wait ME PEER TAG"),
    ("waitall", "waitall 2"),
    ("waitany", "waitany; waitany"),
    ("testall", "sleep 1; testall; wait PEER ME TAG; wait ME PEER TAG"),
];

pub(super) fn cases() -> Vec<Case> {
    vec![Case::new("growth/replay", |_| Vec::from(COLLECTIONS.map(run)))]
}

fn run((name, collection): (&'static str, &'static str)) -> Run {
    let run = Run::new(name, move |sim, expect| {
        let trace = Trace::from_text("trace", text(collection))?;
        let levels = RefCell::new(Vec::with_capacity(STEPS));
        let gauge = Gauge::start().expect("cases run on the tracking allocator");
        let sample = |rank, line: &str, _| {
            if rank == 0 && line.contains("barrier") {
                levels.borrow_mut().push(gauge.net_bytes());
            }
        };
        let outcome = sim.log_actions(&sample).replay(&trace)?;
        let levels = levels.take();
        let bytes = compared(STEPS).map(|step| levels[step]);
        if keeps_rising(bytes) {
            expect.fail(format!("the heap keeps growing: {bytes:?} bytes at a quarter, half and the end"));
        }
        Ok(outcome)
    });
    run.in_snapshot(name == "wait")
}

fn text(collection: &str) -> String {
    let script = format!("irecv PEER TAG 8; isend PEER TAG 8; {collection}; barrier");
    let mut text = String::new();
    // From 1000, so that the lines of every step are equally long.
    for tag in 1000..1000 + STEPS {
        for (rank, peer) in [("0", "1"), ("1", "0")] {
            let lines = script.replace("PEER", peer).replace("ME", rank).replace("TAG", &tag.to_string());
            text.extend(lines.split("; ").map(|line| format!("{rank} {line}\n")));
        }
    }
    text
}
