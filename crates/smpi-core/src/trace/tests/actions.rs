//! What valid lines mean.

use super::*;

fn tagged(line: &str) -> Action {
    parse(line, Dialect::Tagged).unwrap()
}

fn collective(line: &str) -> Collective {
    let Action::Collective { collective, .. } = tagged(line) else { panic!("{line} is no collective") };
    collective
}

fn of(count: u64, code: i64) -> Elements {
    Elements { count, datatype: TypeCode::from_code(code).unwrap() }
}

fn list(counts: [u64; 3], code: i64) -> Box<Counts> {
    Box::new(Counts { counts: counts.to_vec(), datatype: TypeCode::from_code(code).unwrap() })
}

fn send(
    mode: SendMode,
    blocking: bool,
    peer: Peer,
    tag: u32,
    Elements { count, datatype }: Elements,
) -> Action {
    Action::Send { mode, blocking, peer, tag, count, datatype }
}

#[test]
fn every_action_parses_in_any_case_and_is_documented() {
    let manual = include_str!("../../../../../docs/traces.md");
    assert_eq!(action_names().count(), 31);
    for name in action_names().chain(recorded_action_names()) {
        assert_eq!(tagged(&example(name)), tagged(&example(name).to_uppercase()));
        let row = manual.lines().find(|row| row.starts_with("| `") && row.contains(&format!("`{name}`")));
        assert!(row.is_some_and(|row| row.contains(action_usage(name).unwrap())), "{name}");
    }
}

#[test]
fn sends_keep_their_mode_and_counts_have_64_bits() {
    use SendMode::*;
    let one = Peer::Rank(1);
    assert_eq!(tagged("send 1 7 3e9 0"), send(Standard, true, one, 7, of(3_000_000_000, 0)));
    assert_eq!(tagged("ISsend 1 7 2500.9"), send(Synchronous, false, one, 7, of(2500, 6)));
    assert_eq!(tagged("bsend -333 0 1 1"), send(Buffered, true, Peer::Null, 0, of(1, 1)));
    assert_eq!(tagged("Start 1 11 20 1"), send(Standard, false, one, 11, of(20, 6)));
    assert_eq!(
        tagged("isend -666 0 9223372036854775807"),
        send(Standard, false, Peer::Null, 0, of(i64::MAX as u64, 6))
    );
}

#[test]
fn receives_take_wildcards_and_an_unknown_size() {
    let receive = |blocking, tag, count, maybe_null: bool| Action::Receive {
        blocking,
        peer: Peer::Any,
        tag,
        count,
        datatype: TypeCode::BYTE,
        gap: maybe_null.then_some(Gap::NullOrAny),
    };
    assert_eq!(tagged("recv -555 -444 -1"), receive(true, Tag::Any, None, false));
    assert_eq!(tagged("recv -333 2 5"), receive(true, Tag::Exactly(2), Some(5), false));
    assert_eq!(tagged("irecv -333 2 5"), receive(false, Tag::Exactly(2), Some(5), true));
    let key = RequestKey::Message { source: Peer::Any, destination: Peer::Rank(0), tag: Tag::Any };
    assert_eq!(tagged("wait -333 0 -444"), Action::Wait(key));
    let (destination, source, send_type, receive_type) =
        (Peer::Rank(1), Peer::Rank(2), TypeCode::DOUBLE, TypeCode::BYTE);
    assert_eq!(
        tagged("sendRecv 5 1 40 2 0 6"),
        Action::SendReceive {
            destination,
            send_count: 5,
            send_type,
            source,
            receive_count: 40,
            receive_type
        }
    );
}

#[test]
fn collectives_read_their_fields_in_order() {
    use Collective::*;
    for (line, expected) in [
        ("bcast 9", Bcast { data: of(9, 6), root: 0 }),
        ("reduce 9 1e3 2 1", Reduce { data: of(9, 1), flops: 1e3, root: 2 }),
        ("exscan 9 4 0", Exscan { data: of(9, 0), flops: 4.0 }),
        ("reducescatter 0 2 3 4 5", ReduceScatter { receive: list([0, 2, 3], 5), flops: 4.0 }),
        ("gather 8 9 2 1", Gather { send: of(8, 1), receive: of(9, 6), root: 2 }),
        ("gather 1 1 0 0", Gather { send: of(1, 0), receive: of(1, 6), root: 0 }),
        ("scatter 0 5 1 -1 5", Scatter { send: of(0, -1), receive: of(5, 5), root: 1 }),
        ("alltoall 8 9 0 1", Alltoall { send: of(8, 0), receive: of(9, 1) }),
        ("gatherv 5 1 2 3 1 5 -1", Gatherv { send: of(5, 5), receive: list([1, 2, 3], -1), root: 1 }),
        ("scatterv 1 2 3 4 2", Scatterv { send: list([1, 2, 3], 6), receive: of(4, 6), root: 2 }),
        ("allgatherv 1 1 2 3 0 1 3", Allgatherv { send: of(1, 6), receive: list([1, 2, 3], 6) }),
        ("allgatherv 1 1 2 3 4 5 0 1 3", Allgatherv { send: of(1, 4), receive: list([1, 2, 3], 5) }),
        (
            "alltoallv 6 1 2 3 15 4 5 6 0 1",
            Alltoallv { send: list([1, 2, 3], 0), receive: list([4, 5, 6], 1) },
        ),
    ] {
        assert_eq!(collective(line), expected, "{line}");
    }
}

#[test]
fn fields_that_the_recorder_leaves_out_are_restored() {
    for (recorded, whole) in [
        ("gather 5 1 5 5", "gather 5 0 1 5 5"),
        ("gather 5 1 0 -1", "gather 5 0 1 0 -1"),
        ("scatter 0 1 5 5", "scatter 0 0 1 5 5"),
        ("allgather 0 5 5", "allgather 0 0 5 5"),
        ("reducescatter 0 0 0 0 0 5", "reducescatter 5 5 5 0 5"),
        ("reducescatter 0 0 0", "reducescatter 2 2 2 0 0"),
    ] {
        assert_eq!(collective(recorded), collective(whole), "{recorded}");
    }
}

#[test]
fn a_recorded_wait_names_its_non_blocking_collective() {
    let names = recorded_action_names().skip_while(|&name| name != "ibarrier");
    let tags = [779, 3335, 113, 4446, 889, 889, 890, 446, 224, 557, 1113, 2224, 335, 668, 1001];
    for (name, tag) in names.zip(tags) {
        let collective = collective(&example(&name[1..]));
        assert_eq!(tagged(&format!("wait -333 -333 -{tag}")), Action::Wait(collective.request_key()));
        assert_eq!(tagged(&example(name)), Action::Collective { blocking: false, collective });
    }
}

#[test]
fn the_tagless_dialect_has_tag_0_and_waits_for_the_newest_request() {
    let tagless = |line| parse(line, Dialect::Tagless).unwrap();
    assert_eq!(tagless("Isend 1 1e6 0"), tagged("isend 1 0 1000000 0"));
    assert_eq!(tagless("recv 1 10 9"), tagged("recv 1 0 10"));
    assert_eq!(tagless("wait"), Action::Wait(RequestKey::Newest));
    assert_eq!(tagless("test"), Action::Test(RequestKey::Newest));
}

#[test]
fn the_latest_init_of_any_rank_sets_the_default_datatype() {
    let trace = Trace::from_text("t", "0 bcast 1\n0 bcast 1\n0 init\n0 bcast 1\n1 init 1").unwrap();
    let bcasts = [tagged("bcast 1 0 6"), tagged("bcast 1 0 0"), Action::Init, tagged("bcast 1 0 6")];
    assert_eq!(actions(&trace, 2).unwrap()[0], bcasts);
}

#[test]
fn type_codes_have_sizes_and_names() {
    let describe =
        |code| TypeCode::from_code(code).map(|code| (code.name(), code.size(), code.matches_anything()));
    assert_eq!(describe(0), Some(("MPI_DOUBLE", 8, false)));
    assert_eq!(describe(6), Some(("MPI_BYTE", 1, true)));
    assert_eq!(describe(57), Some(("MPI_PACKED", 1, true)));
    assert_eq!(describe(59), Some(("MPI_COUNT", 8, false)));
    assert_eq!((describe(-2), describe(60)), (None, None));
}

#[test]
fn adjustments_divide_amounts_between_two_locations() {
    let text = "0 location a.c 1\n0 compute 8\n0 location b.c 2\n0 compute 8\n0 sleep 2\n\
                0 location b.c 2\n0 compute 8\n1 compute 8\n1 compute 8\n1 compute 8\n1 compute 8";
    let mut trace = Trace::from_text("t", text).unwrap();
    trace.adjust_computation("a.csv", "\u{feff}place,ratio\r\n\r\n\"a.c:1:b.c:2\", 4\r\n").unwrap();
    let mut all = actions(&trace, 2).unwrap();
    all[0].retain(|action| *action != Action::Nothing);
    assert_eq!(all[0], [compute(8.0), compute(2.0), Action::Sleep { seconds: 0.5 }, compute(8.0)]);
    assert_eq!(all[1], vec![compute(8.0); 4]);
}
