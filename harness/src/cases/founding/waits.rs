//! Faults of the tree collectives, and of the waits while a trace is written.

use std::cell::RefCell;
use std::io;

use smpi_core::{
    ANY_SOURCE, ANY_TAG, Buf, Op, Outcome, Rank, Request, Result, Settings, Sim, SimError, TraceOutput,
};
use smpi_leakcheck::{Case, Expect, Run};

use super::founding;
use crate::cases::completion::{Completion, exchange};
use crate::cases::ring::{Ring, SMALL_AND_LARGE, vectors_of};

/// Enough for the growth check to weigh the heap.
const STEPS: usize = 32;

pub(super) fn cases() -> Vec<Case> {
    let tree = |id| founding(id).ranks([2, 7]).settings("smpi/bcast:binomial_tree smpi/barrier:ompi_tree");
    let exchanges = |id, calls: &'static [Completion]| {
        let program = async move |rank: &Rank, expect: &Expect| {
            for &call in calls {
                exchange(rank, expect, call, 1).await?;
            }
            Ok(())
        };
        traced(id, 2, program, move |paje, expect| expect.equal(paje.links.len(), 2 * calls.len()))
    };
    let no_links = |paje: &Paje, expect: &Expect| expect.equal(paje.links.len(), 0);
    vec![
        tree("tree-bcast-request-leak").case(bcast_of_an_int),
        tree("tree-antibcast-request-leak").case(async |rank, _| rank.barrier(rank.world()).await),
        tree("raw-request-free").case_for_each(SMALL_AND_LARGE, bcast_of_vectors),
        exchanges("wait-trace-record-leak", &[Completion::WaitAny, Completion::WaitAll]),
        exchanges("wait-trace-shallow-free", &[Completion::WaitAll]),
        exchanges("wait-trace-wrong-destructor", &[Completion::WaitAny]),
        traced("waitall-null-request", 1, wait_all_on_null, no_links),
        traced("waitany-undefined-index", 1, wait_any_on_nothing, no_links),
        traced("wait-trace-wildcard-source", 2, wildcard_receive, |paje, expect| {
            expect.equal(&paje.links, &["2_1_7_1"]);
        }),
        traced("public-call-inside-collective", 2, one_reduce, |paje, expect| {
            expect.equal(&paje.states, &["PMPI_Finalize", "PMPI_Init", "PMPI_Reduce"]);
        }),
    ]
}

/// Runs `program` once with a trace that `check` reads, then many times with tracing on and with it off.
fn traced(
    id: &str,
    ranks: usize,
    program: impl AsyncFn(&Rank, &Expect) -> Result<()> + Copy + Send + Sync + 'static,
    check: impl Fn(&Paje, &Expect) + Copy + Send + Sync + 'static,
) -> Case {
    let run = move |sim: Sim,
                    expect: &Expect,
                    steps: usize,
                    output: Option<&Output>|
          -> Result<Outcome, SimError> {
        let mut settings = Settings::default();
        settings.apply("smpi/reduce:arrival_pattern_aware")?;
        if output.is_some() {
            settings.apply("tracing:yes tracing/smpi:yes")?;
        }
        let sim =
            output.into_iter().fold(sim.ranks(ranks).settings(settings), |sim, output| sim.trace_to(output));
        sim.run(async |rank| {
            for _ in 0..steps {
                program(rank, expect).await?;
                rank.checkpoint().await;
            }
            Ok(())
        })
    };
    Case::new(format!("founding/{id}"), move |_| {
        let read = Run::new(format!("ranks={ranks},traced"), move |sim, expect| {
            let output = Output(Some(RefCell::default()));
            let outcome = run(sim, expect, 1, Some(&output))?;
            check(&Paje::read(&output.0.unwrap_or_default().take(), expect), expect);
            Ok(outcome)
        });
        vec![
            read.in_snapshot(true),
            Run::new(format!("ranks={ranks},steps={STEPS}"), move |sim, expect| {
                run(sim, expect, STEPS, None)
            }),
            Run::new(format!("ranks={ranks},traced,steps={STEPS}"), move |sim, expect| {
                run(sim, expect, STEPS, Some(&Output(None)))
            }),
        ]
    })
}

/// Keeps a trace, or drops it where its length would read as growth.
struct Output(Option<RefCell<String>>);

impl TraceOutput for Output {
    fn write_line(&self, _: Option<u32>, line: &str) -> io::Result<()> {
        self.0.iter().for_each(|text| text.borrow_mut().push_str(line));
        Ok(())
    }
}

/// What the cases read of a Paje trace.
struct Paje {
    /// The names of the states that it defines, sorted.
    states: Vec<String>,
    /// The keys of its links.
    links: Vec<String>,
}

impl Paje {
    /// Also checks that every state is left, and that every link has both ends.
    fn read(text: &str, expect: &Expect) -> Paje {
        let field = |event: &str, position: usize| -> Vec<String> {
            let lines = text.lines().filter(|line| line.split(' ').next() == Some(event));
            lines.filter_map(|line| line.split(' ').nth(position)).map(str::to_owned).collect()
        };
        let (pushes, pops, [mut starts, mut ends]) =
            (field("12", 3), field("13", 3), ["15", "16"].map(|event| field(event, 6)));
        expect.that(!pushes.is_empty() && pushes.len() == pops.len(), "every state that is pushed is popped");
        starts.sort();
        ends.sort();
        expect.equal(&starts, &ends);
        let mut states = field("5", 3);
        states.sort();
        Paje { states, links: starts }
    }
}

async fn bcast_of_an_int(rank: &Rank, expect: &Expect) -> Result<()> {
    let data = rank.array(&[42 + rank.index() as i32]);
    rank.bcast(data.buf(), 0, rank.world()).await?;
    expect.equal(data.to_vec(), [42]);
    Ok(())
}

async fn bcast_of_vectors(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (data, _) = ring.arrays(count);
    rank.bcast(ring.buf(&data), 0, ring.comm).await?;
    expect.that(data.to_vec() == vectors_of(0, count), "every rank has the root's data");
    ring.free()
}

async fn wait_all_on_null(rank: &Rank, expect: &Expect) -> Result<()> {
    let statuses = rank.wait_all(&mut [Request::NULL]).await?;
    expect.equal((statuses[0].source, statuses[0].tag, statuses[0].bytes), (ANY_SOURCE, ANY_TAG, 0));
    Ok(())
}

async fn wait_any_on_nothing(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.equal(rank.wait_any(&mut [Request::NULL; 2]).await?, None);
    expect.equal(rank.wait_any(&mut []).await?, None);
    Ok(())
}

async fn wildcard_receive(rank: &Rank, _: &Expect) -> Result<()> {
    if rank.index() == 1 {
        return rank.send(Buf::NULL, 0, 7, rank.world()).await;
    }
    rank.wait_all(&mut [rank.irecv(Buf::NULL, ANY_SOURCE, ANY_TAG, rank.world())?]).await?;
    Ok(())
}

async fn one_reduce(rank: &Rank, _: &Expect) -> Result<()> {
    let (input, output) = (rank.array(&[1]), rank.array(&[0]));
    rank.reduce(input.buf(), output.buf(), Op::SUM, 0, rank.world()).await
}
