//! Every setting, turned on under a program and under a replay: each by itself, then all together for many steps.

use std::cell::Cell;

use smpi_core::collective::Collective;
use smpi_core::{Outcome, Settings, Sim, SimError, Trace};
use smpi_leakcheck::{Case, Expect, Run};

use super::growth::communicators::{collectives, messages};
use super::replay::{Recording, every_action};
use super::ring::Ring;

/// A value other than the default, for each key that has an effect. Those of the collectives are added to them.
const VALUES: &str = "
    smpi/async-small-thresh:16 smpi/send-is-detached-thresh:20 smpi/backlog-limit:1 smpi/os:0:1e-5:1e-9
    smpi/ois:0:2e-5:1e-9 smpi/or:0:4e-5:1e-9 smpi/test:0 smpi/iprobe:0 smpi/iprobe-cpu-usage:0.5
    smpi/grow-injected-times:no smpi/poll-limit:5000 smpi/init:1 smpi/finalization-barrier:yes
    smpi/simulate-computation:no smpi/wtime:1e-3 smpi/host-speed:1Gf smpi/display-timing:yes smpi/errors-are-fatal:no
    smpi/comp-adjustment-file:factors.csv smpi/coll-selector:mvapich2
    network/model:LV08 smpi/lat-factor:0:2;16:3 smpi/bw-factor:0:0.5;16:0.9 network/latency-factor:2
    network/bandwidth-factor:0.5 network/weight-S:100 network/TCP-gamma:0 network/crosstraffic:no
    network/loopback-bw:1GBps network/loopback-lat:1us surf/precision:1e-6
    tracing:yes tracing/smpi:yes tracing/filename:out.trace tracing/smpi/format:TI tracing/smpi/format/ti-one-file:yes
    tracing/comment:hello tracing/comment-file:notes.txt tracing/smpi/group:yes tracing/smpi/computing:yes
    tracing/smpi/sleeping:yes tracing/smpi/internals:yes tracing/smpi/display-sizes:yes smpi/trace-call-location:yes
    tracing/precision:9 tracing/disable-destroy:yes tracing/basic:yes";

const STEPS: usize = 48;

type Workload = fn(Sim, &Expect, usize) -> Result<Outcome, SimError>;

pub(super) fn cases() -> Vec<Case> {
    vec![Case::new("settings/program", |_| runs(program)), Case::new("settings/replay", |_| runs(replay))]
}

fn runs(workload: Workload) -> Vec<Run> {
    let run = |name: String, cfg: String, steps| {
        Run::new(name, move |sim, expect| {
            let mut settings = Settings::default();
            settings.apply(&cfg)?;
            expect.that(
                settings != Settings::default(),
                "the key has a value in harness/src/cases/settings.rs",
            );
            workload(sim.settings(settings).hosts(vec![0, 0, 1]).trace_to(&Recording(None)), expect, steps)
        })
    };
    let algorithms = Collective::ALL.iter().map(|collective| format!("smpi/{}:mpich", collective.name()));
    let values = Vec::from_iter(VALUES.split_whitespace().map(str::to_owned).chain(algorithms));
    let mut runs = Vec::new();
    for key in Settings::keys() {
        let value = values.iter().find(|value| value.starts_with(&format!("{key}:")));
        if value.is_some() || has_effect(key) {
            runs.push(run(key.to_owned(), value.cloned().unwrap_or_default(), 1));
        }
    }
    for format in ["Paje", "TI"] {
        let cfg = format!("{} tracing/smpi/format:{format}", values.join(" "));
        runs.push(run(format!("all,{format},steps={STEPS}"), cfg, STEPS).in_snapshot(true));
    }
    runs
}

/// Many of SimGrid's keys are only checked.
fn has_effect(key: &str) -> bool {
    ["yes", "no", "3", "0.5", "0:3", "0:3:3"].into_iter().any(|value| {
        let mut settings = Settings::default();
        settings.set(key, value).is_ok() && settings != Settings::default()
    })
}

fn program(sim: Sim, expect: &Expect, steps: usize) -> Result<Outcome, SimError> {
    sim.run(async |rank| {
        let ring = Ring::new(rank).await?;
        for step in 0..steps as i32 {
            rank.compute(100.0).await;
            messages(&ring, expect, step).await?;
            rank.sleep(1e-3).await;
            collectives(&ring, expect, step).await?;
            rank.checkpoint().await;
        }
        ring.free()
    })
}

/// With the listeners that the command line adds.
fn replay(sim: Sim, expect: &Expect, steps: usize) -> Result<Outcome, SimError> {
    let (actions, fraction) = (Cell::new(0), Cell::new(0.0));
    let count_action = |_, _: &str, _| actions.set(actions.get() + 1);
    let note_progress = |read| fraction.set(read);
    let trace = Trace::from_text("trace", every_action(steps))?;
    let outcome = sim.log_actions(&count_action).report_progress(&note_progress).replay(&trace)?;
    expect.that(actions.get() > 100 * steps, "actions are logged");
    expect.that(steps == 1 || fraction.get() > 0.0, "a long replay reports its progress");
    Ok(outcome)
}
