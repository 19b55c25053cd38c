use std::cell::RefCell;
use std::io;

use crate::{
    ANY_SOURCE, Buf, Datatype, Op, Outcome, Rank, Result, SendMode, Settings, Sim, SimError, Trace,
    TraceOutput,
};

#[derive(Default)]
struct Text(RefCell<String>);

impl TraceOutput for Text {
    fn write_line(&self, _: Option<u32>, line: &str) -> io::Result<()> {
        self.0.borrow_mut().push_str(line);
        Ok(())
    }
}

const OVERHEADS: &str = "smpi/os:0:1e-5:0 smpi/ois:0:2e-5:0 smpi/or:0:4e-5:0";
const RECORD: &str = "tracing/smpi/format:TI";

fn traced(settings: &str, run: impl FnOnce(Sim) -> Result<Outcome, SimError>) -> (Outcome, String) {
    let (mut applied, text) = (Settings::default(), Text::default());
    applied.apply(settings).unwrap();
    (run(Sim::new().settings(applied).trace_to(&text)).unwrap(), text.0.take())
}

fn replayed(settings: &str, trace: &str) -> (Outcome, String) {
    traced(settings, |sim| sim.replay(&Trace::from_text("trace", trace)?))
}

/// The lines after the definitions, of the given event numbers.
fn events<'t>(paje: &'t str, numbers: &[&str]) -> Vec<&'t str> {
    paje.lines()
        .filter(|line| line.split_once(' ').is_some_and(|(number, _)| numbers.contains(&number)))
        .collect()
}

#[track_caller]
fn check_recording(program: impl AsyncFn(&Rank) -> Result<()>) -> String {
    let (original, trace) = traced(&format!("{RECORD} {OVERHEADS}"), |sim| sim.ranks(4).run(program));
    assert!(
        original.is_clean() && original.notes.is_empty() && original.simulated_seconds > 0.0,
        "{original:?}"
    );
    let (replay, _) = replayed(OVERHEADS, &trace);
    assert_eq!(replay.findings, [], "{trace}");
    assert!((replay.simulated_seconds / original.simulated_seconds - 1.0).abs() < 1e-9, "{trace}");
    trace
}

#[test]
fn a_message_is_a_link_and_a_call_is_a_state() {
    let (_, paje) = replayed(
        "tracing/smpi/display-sizes:yes smpi/trace-call-location:yes",
        "0 send 1 7 3 1\n1 recv -555 -444 9 1",
    );
    assert_eq!(
        events(&paje, &["15", "16"]),
        ["15 0.000000 3 0 PTP 1 1_2_7_1 12", "16 0.000008 3 0 PTP 2 1_2_7_1"]
    );
    assert!(paje.contains("5 7 2 PMPI_Send \"0 0 1\"\n12 0.000000 2 1 7 3 \"trace\" 1\n"), "{paje}");
}

#[test]
fn a_deadlock_leaves_no_state_or_link_open() {
    let (outcome, paje) = replayed("", "0 send 1 7 100000\n1 sleep 2\n1 recv 0 8 1");
    assert_eq!(outcome.findings.len(), 2);
    assert_eq!(events(&paje, &["12"]).len(), events(&paje, &["13"]).len());
    assert_eq!(
        events(&paje, &["16", "7"]),
        ["16 2.000000 3 0 PTP 1 1_2_7_1", "7 2.000000 1 1", "7 2.000000 1 2"]
    );
}

#[test]
fn computation_sleep_and_the_messages_of_collectives_show_on_request() {
    let trace = "0 compute 1e9\n0 sleep 1\n0 barrier\n1 barrier";
    let shown =
        |settings| ["computing", "sleeping", "PTP"].map(|word| replayed(settings, trace).1.contains(word));
    assert_eq!(shown(""), [false; 3]);
    assert_eq!(
        shown("tracing/smpi/computing:yes tracing/smpi/sleeping:yes tracing/smpi/internals:yes"),
        [true; 3]
    );
}

#[test]
fn a_failed_write_is_an_error() {
    struct Full;
    impl TraceOutput for Full {
        fn write_line(&self, _: Option<u32>, _: &str) -> io::Result<()> {
            Err(io::ErrorKind::StorageFull.into())
        }
    }
    assert!(matches!(Sim::new().trace_to(&Full).run(async |_| Ok(())), Err(SimError::Output(_))));
}

#[test]
fn a_replay_is_recorded_line_by_line() {
    let (_, recorded) =
        replayed(RECORD, "0 init double\n0 Irecv 0 7 3\n0 test 0 0 7\n0 send 0 7 3\n0 waitAll");
    assert_eq!(recorded, "0 init\n0 irecv 0 7 3 0\n0 test 0 0 7\n0 send 0 7 3 0\n0 waitall\n0 finalize\n");
}

#[test]
fn point_to_point_calls_replay_to_the_same_time() {
    check_recording(async |rank| {
        let (comm, right, left) = (rank.world(), (rank.index() + 1) % 4, (rank.index() + 3) % 4);
        let (outgoing, incoming) = (rank.array(&[1.0f64; 9000]), rank.array(&[0.0f64; 9000]));
        rank.compute(1e5 * rank.index() as f64).await;
        rank.sendrecv((outgoing.buf().slice(..9), right, 1), (incoming.buf(), ANY_SOURCE, 1), comm).await?;
        let mut persistent = rank.send_init(SendMode::Synchronous, outgoing.buf(), right, 2, comm)?;
        for _ in 0..2 {
            rank.start(persistent)?;
            rank.probe(left, 2, comm).await?;
            let mut receive = rank.irecv(incoming.buf(), left, 2, comm)?;
            while rank.test(&mut receive).await?.is_none() {}
            rank.wait(&mut persistent).await?;
        }
        rank.request_free(persistent)
    });
}

#[test]
fn collectives_replay_to_the_same_time_on_any_communicator() {
    let trace = check_recording(async |rank| {
        let data = rank.array(&[1i32; 400]);
        let pair = rank.comm_split(rank.world(), Some(rank.index() as u32 % 2), 0).await?.unwrap();
        for comm in [rank.world(), pair] {
            rank.allreduce(Buf::IN_PLACE, data.buf(), Op::SUM, comm).await?;
            rank.alltoall(Buf::IN_PLACE, data.buf().typed(100, Datatype::I32), comm).await?;
        }
        rank.wait(&mut rank.ibcast(data.buf(), 3, rank.world())?).await?;
        rank.comm_free(pair)
    });
    assert_eq!(trace.matches("allreduce 400 0 1\n").count(), 4, "{trace}");
}

#[test]
fn a_call_that_no_line_expresses_is_named() {
    let (outcome, _) = traced(RECORD, |sim| {
        sim.run(async |rank| {
            let mut request = rank.irecv(Buf::NULL, 0, 0, rank.world())?;
            rank.cancel(request)?;
            rank.wait(&mut request).await.map(drop)
        })
    });
    assert!(outcome.notes[0].ends_with("no line expresses MPI_Cancel"), "{:?}", outcome.notes);
}
