//! Faults of the scratch memory that SimGrid's replay shares between ranks.
//!
//! Replay here has no such memory: buffers have sizes but no bytes. So these cases assert what a user would see:
//! the right messages, and a heap that follows neither the payloads nor the number of actions.

use std::fmt::Write;

use smpi_core::{Outcome, Settings, Sim, SimError, Trace};
use smpi_leakcheck::{Case, Expect, Run};

use super::reduce::{on_world, scatter_gather};

/// Above what a small replay needs, and far below the payloads of these traces.
const HEAP_BOUND: u64 = 512 << 10;

pub(super) fn cases() -> Vec<Case> {
    let each = |line: &'static str| move |_: usize| line.to_owned();
    vec![
        replayed(
            "temp-bypasses-scratch",
            &[2],
            100,
            each("reduce 1 0 0 1\nreduce 2 0 0 1\nreduce 1e6 0 0 1"),
            6_000_024,
        ),
        // With payloads, overlapping temporaries would be a `misuse` finding or a wrong sum.
        replayed("scratch-alias", &[2], 1, each("reduce 1 0 0 1"), 12)
            .and(scatter_gather("").case_for_each([1], on_world)),
        replayed("replay-alloc-per-action", &[2], 100, each("alltoall 100000 100000 0 0"), 1_600_000)
            .and(replayed("", &[8], 100, each("allgather 100000 100000 0 0"), 44_800_000)),
        replayed("recv-scratch-returns-send", &[2], 1, each("gather 1 1 0 1 1"), 4),
        replayed(
            "scratch-moved-while-borrowed",
            &[2],
            1,
            |rank| format!("gatherv {} 1 100000 0 0 0", [1, 100_000][rank]),
            800_000,
        ),
        Case::new("founding/scratch-freed-only-at-exit", |_| {
            vec![Run::new("ranks=2", twice_in_one_process).in_snapshot(true)]
        }),
        replayed("size-wraps-int", &[2], 1, each("alltoall 134217728 134217728 0 0"), 1 << 31)
            .and(Case::new("", |_| vec![Run::new("ranks=2,send", huge_send).in_snapshot(true)])),
    ]
}

/// A trace in which each rank repeats its `lines` for `steps` steps, which move `step_bytes` each.
fn replayed(
    id: &str,
    ranks: &'static [usize],
    steps: u64,
    lines: impl Fn(usize) -> String + Send + Sync + 'static,
    step_bytes: u64,
) -> Case {
    Case::new(format!("founding/{id}"), move |_| {
        let run = |&ranks: &usize| {
            let text = trace_text(ranks, steps, &lines);
            let run = Run::new(format!("ranks={ranks},replay"), move |sim, expect| {
                let outcome = replay_in_little_memory(&sim, &text, expect)?;
                expect.equal(outcome.traffic.message_bytes, steps * step_bytes);
                Ok(outcome)
            });
            run.in_snapshot(true)
        };
        ranks.iter().map(run).collect()
    })
}

/// Each step ends in `finalize`, where the growth check takes its samples.
fn trace_text(ranks: usize, steps: u64, lines: &dyn Fn(usize) -> String) -> String {
    let mut text = String::new();
    for rank in 0..ranks {
        for line in format!("{}\nfinalize\n", lines(rank)).repeat(steps as usize).lines() {
            writeln!(text, "{rank} {line}").expect("a string has room");
        }
    }
    text
}

fn replay_in_little_memory(sim: &Sim, text: &str, expect: &Expect) -> Result<Outcome, SimError> {
    let (trace, mut settings) = (Trace::from_text("trace.txt", text)?, Settings::default());
    settings.apply("smpi/reduce:scatter_gather")?;
    let sim = sim.clone().settings(settings);
    let (outcome, heap) =
        smpi_alloc::measure(|| sim.replay(&trace)).expect("a case runs under the tracking allocator");
    expect.that(heap.peak_bytes < HEAP_BOUND, "a replay allocates no payloads");
    outcome
}

fn twice_in_one_process(sim: Sim, expect: &Expect) -> Result<Outcome, SimError> {
    let text = trace_text(2, 1, &|_| "alltoall 1e7 1e7 0 0\nalltoall 1 1 0 0\nalltoall 1 1 0 0".to_owned());
    let first = replay_in_little_memory(&sim, &text, expect)?;
    let second = replay_in_little_memory(&sim, &text, expect)?;
    expect.that(first == second, "a second replay is like the first");
    Ok(second)
}

/// A size that wrapped to a negative one would go eagerly, and let the sender's ten seconds overlap the transfer.
fn huge_send(sim: Sim, expect: &Expect) -> Result<Outcome, SimError> {
    let outcome = replay_in_little_memory(
        &sim,
        "0 send 1 0 2147483648 6\n0 sleep 10\n1 recv 0 0 2147483648 6",
        expect,
    )?;
    expect.that(outcome.simulated_seconds > 11.0, "a send of 2 GiB waits for its delivery");
    Ok(outcome)
}
