//! Faulty traces, each of which must be caught at its line and leave the heap clean, traced or not.

use smpi_core::{Check, Kind, Place, Sim, Trace};
use smpi_leakcheck::{Case, PajeBalance, Run};

/// A name, a trace whose first line is at fault, and the finding.
const FAULTS: &[(&str, &str, Check, Kind)] = &[
    ("open_request", "0 isend 1 0 100000\n1 recv 0 0 100000", Check::Leak, Kind::Request),
    ("open_collective", "0 ibarrier\n1 ibarrier\n1 waitall", Check::Leak, Kind::Request),
    ("unreceived_message", "0 send 1 0 8\n1 init", Check::Leak, Kind::Message),
    ("stray_wait", "0 wait 0 1 0\n1 init", Check::Misuse, Kind::Request),
    ("truncation", "1 irecv 0 0 4\n1 waitall\n0 send 1 0 8", Check::Misuse, Kind::Message),
    ("type_mismatch", "1 recv 0 0 8 1\n0 send 1 0 1 0", Check::Misuse, Kind::Message),
    ("unmatched_irecv", "0 irecv 1 0 8\n0 finalize\n1 init", Check::Deadlock, Kind::Request),
    ("endless_probe", "0 recv 1 0 -1\n1 init", Check::Deadlock, Kind::Request),
    ("lone_collective", "0 allreduce 8 0\n1 init", Check::Deadlock, Kind::Request),
];

pub(super) fn cases() -> impl Iterator<Item = Case> {
    FAULTS.iter().map(|&(name, text, check, kind)| {
        let run = move |is_traced: bool| {
            let run = Run::new(if is_traced { "paje" } else { "plain" }, move |sim: Sim, expect| {
                expect.finding_at(Place::new("trace", 1), check, kind);
                let (trace, balance) = (Trace::from_text("trace", text)?, PajeBalance::default());
                if is_traced {
                    sim.trace_to(&balance).replay(&trace).inspect(|_| balance.check(expect))
                } else {
                    sim.replay(&trace)
                }
            });
            run.in_snapshot(!is_traced)
        };
        Case::new(format!("planted/trace/{name}"), move |_| vec![run(false), run(true)])
    })
}
