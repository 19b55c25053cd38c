//! Ranks that run ahead of their peers: what is live stays bounded, times stay as they were, and nothing hangs.

use smpi_core::{Datatype, Info, Kind, Op, Outcome, Rank, Remote, Result, Settings, Sim, SimError, Trace};
use smpi_leakcheck::{Case, Expect, Run, Scenario};

/// Room for 16 messages, so that a short loop is held back.
const SMALL_LIMIT: &str = "smpi/backlog-limit:8192";
const NO_LIMIT: &str = "smpi/backlog-limit:1e15";
/// Several times what the small limit allows, and less than the 128 that a replay may keep for the sake of its time.
const STEPS: usize = 100;

/// A trace with a loop, in which `*` stands for each rank in turn.
#[derive(Clone, Copy)]
struct Loop {
    name: &'static str,
    ranks: usize,
    settings: &'static str,
    hosts: &'static [u32],
    before: &'static str,
    body: &'static str,
    after: &'static str,
    /// The most steps that leave the time exact, with no note.
    exact_steps: usize,
}

const SENDS: Loop = Loop {
    name: "send",
    ranks: 2,
    settings: "",
    hosts: &[0, 1, 2, 3],
    before: "",
    body: "0 send 1 0 100\n1 recv 0 0 100",
    after: "",
    exact_steps: usize::MAX,
};

/// Somebody could tell that rank 0 is held.
const NOTICED: Loop = Loop { exact_steps: STEPS, ..SENDS };

const LOOPS: [Loop; 18] = [
    SENDS,
    Loop { name: "isend", body: "0 isend 1 0 100\n0 wait 0 1 0\n1 recv 0 0 100", ..SENDS },
    Loop { name: "bcast", body: "* bcast 100", ..SENDS },
    Loop { name: "gather", ranks: 3, body: "* gather 100 100", ..SENDS },
    Loop { name: "then_compute", after: "0 compute 1e9\n0 send 1 1 8\n1 recv 0 1 8", ..SENDS },
    Loop { name: "then_barrier", after: "* barrier\n0 sleep 1", ..SENDS },
    Loop { name: "overheads", settings: "smpi/os:0:1e-7:0", after: "0 sleep 1", ..SENDS },
    Loop { name: "awaited", ranks: 3, after: "0 send 2 0 8\n2 recv 0 0 8\n2 sleep 1", ..NOTICED },
    Loop {
        name: "awaited_later",
        ranks: 3,
        after: "0 send 2 0 8\n2 sleep 1e-4\n2 recv 0 0 8\n2 sleep 1",
        ..NOTICED
    },
    Loop { name: "sent_to", ranks: 3, after: "0 recv 2 0 1000000\n2 send 0 0 1000000\n2 sleep 1", ..NOTICED },
    Loop {
        name: "pipeline",
        ranks: 3,
        body: "0 send 1 0 100\n1 recv 0 0 100\n1 send 2 0 9000\n2 recv 1 0 9000",
        ..NOTICED
    },
    Loop { name: "ibcast", body: "* ibcast 100\n* waitall", ..NOTICED },
    Loop { name: "eager", settings: "smpi/async-small-thresh:1000", ..NOTICED },
    Loop { name: "any_source", before: "0 sleep 1e-6", body: "0 send 1 0 100\n1 recv -555 0 100", ..NOTICED },
    Loop { name: "shared_core", hosts: &[0], after: "* compute 1e6", ..NOTICED },
    // These three give no sign until it is too late.
    Loop { name: "then_any_source", after: "0 send 1 0 8\n1 recv -555 0 8", exact_steps: 0, ..SENDS },
    Loop {
        name: "then_wait",
        before: "0 irecv 1 0 8\n1 send 0 0 8",
        after: "0 wait 1 0 0",
        exact_steps: 0,
        ..SENDS
    },
    Loop {
        name: "both_held",
        ranks: 3,
        body: "* gather 100 100",
        after: "1 send 2 0 8\n2 recv 1 0 8",
        exact_steps: 0,
        ..SENDS
    },
];

/// How the receiver waits for a message that is sent after all the others.
#[derive(Clone, Copy, Debug)]
enum Waiting {
    Blocked,
    Probing,
    Testing,
    /// While another rank polls for what the receiver sends next.
    BehindPoller,
    /// While the last rank keeps the clock moving.
    BehindSpinner,
}

pub(super) fn cases() -> Vec<Case> {
    use Waiting::*;
    let scenario = |name: &str| Scenario::new(format!("flow_control/{name}")).settings(SMALL_LIMIT).once();
    let mut cases = Vec::from(LOOPS.map(Loop::case));
    let waits = [Blocked, Probing, Testing, BehindPoller, BehindSpinner];
    cases.push(scenario("last_first").ranks([3]).fixed_schedule().case_for_each(waits, last_first));
    cases.push(scenario("own_clock").ranks([2]).fixed_schedule().case(own_clock));
    cases.push(scenario("in_order").ranks([3]).case(in_order));
    cases.push(Case::new("flow_control/one_epoch", |_| {
        vec![Run::new("ranks=2", one_epoch).in_snapshot(true)]
    }));
    cases
}

impl Loop {
    fn case(self) -> Case {
        let check = move |sim: Sim, expect: &Expect| {
            drop(self.compare(Sim::new(), STEPS, expect)?);
            let (free, held) = self.compare(sim, 10 * STEPS, expect)?;
            let peak = |outcome: &Outcome| outcome.tally.of(Kind::Message).peak_live;
            expect.that(peak(&free) > 4 * STEPS as u64, "a sender runs ahead");
            expect.that(peak(&held) < 2 * STEPS as u64, "few messages are live at once");
            Ok(held)
        };
        let name = format!("ranks={}", self.ranks);
        Case::new(format!("flow_control/{}", self.name), move |_| {
            vec![Run::new(&name, check).in_snapshot(true)]
        })
    }

    /// Replays it without a limit, and with a small one.
    fn compare(self, sim: Sim, steps: usize, expect: &Expect) -> Result<(Outcome, Outcome), SimError> {
        let free = self.replay(Sim::new(), NO_LIMIT, steps)?;
        let held = self.replay(sim, SMALL_LIMIT, steps)?;
        let is_exact = steps <= self.exact_steps;
        let error = (held.simulated_seconds / free.simulated_seconds - 1.0).abs();
        expect.that(!is_exact || error < 1e-9, "the time is that of a run without a limit");
        expect.equal(held.notes.iter().any(|note| note.contains("held back")), !is_exact);
        Ok((free, held))
    }

    fn replay(self, sim: Sim, limit: &str, steps: usize) -> Result<Outcome, SimError> {
        let for_each_rank = |lines: &str| -> String {
            let expand = |line: &str| match line.strip_prefix('*') {
                Some(action) => (0..self.ranks).map(|rank| format!("{rank}{action}\n")).collect(),
                None => format!("{line}\n"),
            };
            lines.lines().map(expand).collect()
        };
        let [before, body, after] = [self.before, self.body, self.after].map(for_each_rank);
        let trace = Trace::from_text("trace", before + &body.repeat(steps) + &after)?;
        let settings = settings(&format!("{limit} {}", self.settings))?;
        sim.settings(settings).hosts(self.hosts.to_vec()).replay(&trace)
    }
}

fn settings(text: &str) -> Result<Settings, SimError> {
    let mut settings = Settings::default();
    settings.apply(text)?;
    Ok(settings)
}

/// Rank 1 takes rank 0's last message first, so rank 0 must not stay held.
async fn last_first(rank: &Rank, expect: &Expect, waiting: Waiting) -> Result<()> {
    let (world, value) = (rank.world(), rank.array(&[0]));
    let (memory, win) = rank.win_allocate(4, 4, Info::NULL, world).await?;
    rank.win_lock_all(win).await?;
    match (rank.index(), waiting) {
        (0, _) => {
            send_steps(rank).await?;
            rank.send(value.buf(), 1, 1, world).await?;
            rank.put(rank.array(&[1]).buf(), Remote::new(2, 0, 1, Datatype::I32), win)?;
        }
        (1, _) => {
            if let Waiting::Probing = waiting {
                rank.probe(0, 1, world).await?;
            }
            let mut request = rank.irecv(value.buf(), 0, 1, world)?;
            while matches!(waiting, Waiting::Testing) && rank.test(&mut request).await?.is_none() {}
            rank.wait(&mut request).await?;
            rank.send(value.buf(), 2, 0, world).await?;
            receive_steps(rank, expect, 0).await?;
        }
        (_, Waiting::BehindPoller) => drop(rank.probe(1, 0, world).await?),
        (_, Waiting::BehindSpinner) => {
            while rank.load::<i32>(memory)? == [0] {
                rank.sleep(1e-3).await;
            }
        }
        _ => {}
    }
    if rank.index() == 2 {
        rank.recv(value.buf(), 1, 0, world).await?;
    }
    rank.win_unlock_all(win).await?;
    rank.win_free(win).await
}

/// The time that a sender was held does not show on its clock.
async fn own_clock(rank: &Rank, expect: &Expect) -> Result<()> {
    if rank.index() == 1 {
        rank.sleep(4.0).await;
        return receive_steps(rank, expect, 0).await;
    }
    send_steps(rank).await?;
    expect.that(rank.time().abs() < 1e-9, "the sends took no time");
    for seconds in [1.0, 8.0] {
        let start = rank.time();
        rank.sleep(seconds).await;
        expect.that((rank.time() - start - seconds).abs() < 1e-9, "a sleep takes its time");
    }
    Ok(())
}

/// Under any schedule, each sender's data arrives whole and in order.
async fn in_order(rank: &Rank, expect: &Expect) -> Result<()> {
    if rank.index() != 1 {
        return send_steps(rank).await;
    }
    receive_steps(rank, expect, 2).await?;
    receive_steps(rank, expect, 0).await
}

async fn send_steps(rank: &Rank) -> Result<()> {
    for step in 0..STEPS as i32 {
        rank.send(rank.array(&[step]).buf(), 1, 0, rank.world()).await?;
    }
    Ok(())
}

async fn receive_steps(rank: &Rank, expect: &Expect, from: usize) -> Result<()> {
    let value = rank.array(&[-1]);
    for step in 0..STEPS as i32 {
        rank.recv(value.buf(), from, 0, rank.world()).await?;
        expect.equal(value.to_vec(), [step]);
    }
    Ok(())
}

/// Many gets, puts and accumulates between two fences.
fn one_epoch(sim: Sim, expect: &Expect) -> Result<Outcome, SimError> {
    let outcome = sim.ranks(2).settings(settings(SMALL_LIMIT)?).run(async |rank| {
        let (memory, win) = rank.win_allocate(12, 4, Info::NULL, rank.world()).await?;
        let (one, fetched) = (rank.array(&[1]), rank.array(&[-1]));
        let cell = |index| Remote::new(1 - rank.index(), index, 1, Datatype::I32);
        rank.win_fence(win).await?;
        for _ in 0..STEPS {
            rank.get(fetched.buf(), cell(0), win)?;
            rank.put(one.buf(), cell(1), win)?;
            rank.accumulate(one.buf(), cell(2), Op::SUM, win)?;
            rank.sleep(0.0).await;
        }
        rank.win_fence(win).await?;
        expect.equal((rank.load::<i32>(memory)?, fetched.to_vec()), (vec![0, 1, STEPS as i32], vec![0]));
        rank.win_free(win).await
    })?;
    let peaks = [Kind::Request, Kind::Buffer].map(|kind| outcome.tally.of(kind).peak_live);
    expect.that(peaks.iter().all(|&peak| peak < STEPS as u64), "few operations are under way at once");
    Ok(outcome)
}
