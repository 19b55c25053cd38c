//! Seeded properties of the reader.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

fn examples() -> impl Strategy<Value = String> {
    select(action_names().chain(recorded_action_names()).map(example).collect::<Vec<_>>())
}

/// Lines that start alike, and two that change what the others mean.
const LOOP_LINES: [&str; 9] = [
    "compute 7",
    "compute 71",
    "compute 7e3",
    "compute 7 # 8",
    "send 1 0 8",
    "send 1 0 80",
    "send 1 0 8 1",
    "init",
    "init double",
];

#[test]
fn the_lines_of_a_loop_are_guessed_from_its_third_turn_on() {
    let text: String =
        (0..100).map(|turn| format!("0 send 1 0 8\r\n0 barrier\n0 compute {turn}\n")).collect();
    let trace = open(text, Dialect::Tagged).unwrap();
    let mut reader = trace.reader(2).unwrap();
    for line in 0..290 {
        if reader.next_if_repeated(0).is_none() {
            assert!(line < 6 && reader.next(0).unwrap().is_some(), "line {line}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn formatting_does_not_change_the_actions(
        lines in vec((select(&[0, 2]), examples(), select(&[" ", "\t", "  \t"]), any::<bool>()), 1..60),
        mark in select(&["", "\u{feff}"]),
        comment in select(&["", " ", " # 0 send", "#é"]),
        ending in select(&["\n", "\r\n", "\r", "\n\n", "\r\n # note\r\n"]),
    ) {
        let clean: String = lines.iter().map(|(rank, line, ..)| format!("{rank} {line}\n")).collect();
        let untidy = lines.iter().map(|(rank, line, blank, shout)| {
            let line = if *shout { format!(" {rank} {line}").to_uppercase() } else { format!("{rank} {line}") };
            line.replace(' ', blank) + comment
        });
        let untidy = mark.to_owned() + &untidy.collect::<Vec<_>>().join(ending);
        let expected = actions(&Trace::from_text("t", clean)?, 3)?;
        prop_assert_eq!(&actions(&open(&untidy, Dialect::Tagged)?, 3)?, &expected);
        prop_assert_eq!(&actions(&Trace::from_text("t", untidy)?, 3)?, &expected);
    }

    #[test]
    fn any_interleaving_read_in_any_order_gives_each_rank_its_numbered_lines(
        runs in vec((0..4_u32, select(&[1, 1, 2, 40, 300])), 1..30),
        order in vec(0..4_u32, 0..300),
        in_memory: bool,
    ) {
        let owners: Vec<u32> = runs.iter().flat_map(|&(rank, length)| vec![rank; length]).collect();
        let text: String = (1..).zip(&owners).map(|(line, rank)| format!("{rank} compute {line}\r\n")).collect();
        let trace = if in_memory { Trace::from_text("t", text)? } else { open(text, Dialect::Tagged)? };
        let mut reader = trace.reader(4)?;
        let mut expected: Vec<_> = (0..4).map(|rank| (1..).zip(&owners).filter(move |line| *line.1 == rank)).collect();
        for rank in order.into_iter().chain(owners.iter().rev().copied()) {
            let line = expected[rank as usize].next();
            let line = line.map(|(number, _)| Line { file: 0, number, action: compute(f64::from(number)) });
            prop_assert_eq!(reader.next(rank)?, line);
        }
    }

    #[test]
    fn a_line_that_is_guessed_is_what_parsing_would_give(
        body in vec(prop_oneof![examples(), select(LOOP_LINES.to_vec()).prop_map(str::to_owned)], 1..50),
        changes in vec((any::<Index>(), select(LOOP_LINES.to_vec())), 0..8),
        ending in select(&["\n", "\r\n", "\r", " \n"]),
    ) {
        let mut lines = Vec::from_iter(body.iter().map(String::as_str).cycle().take(5 * body.len()));
        changes.into_iter().for_each(|(index, line)| *index.get_mut(&mut lines) = line);
        let trace = open(lines.iter().map(|line| format!("0 {line}{ending}")).collect::<String>(), Dialect::Tagged)?;
        let (mut parsing, mut guessing) = (trace.reader(3)?, trace.reader(3)?);
        for _ in 0..=lines.len() {
            let guessed = guessing.next_if_repeated(0).map(|(file, number, action)| Line { file, number, action: action.clone() });
            let line = if guessed.is_some() { guessed } else { guessing.next(0)? };
            prop_assert_eq!(line, parsing.next(0)?);
        }
    }

    #[test]
    fn mutated_bytes_give_actions_or_an_error_with_a_line(
        lines in vec(examples(), 2..6),
        mutations in vec((any::<Index>(), prop_oneof![any::<u8>(), select(b"0-9e. \r\n#".to_vec())]), 1..4),
        dialect in select(&[Dialect::Tagged, Dialect::Tagless]),
    ) {
        let mut bytes = lines.iter().map(|line| format!("0 {line}\n")).collect::<String>().into_bytes();
        for (index, byte) in mutations {
            *index.get_mut(&mut bytes) = byte;
        }
        if let Err(error) = open(bytes, dialect).and_then(|trace| trace.validate(3)) {
            prop_assert!(error.line.is_some_and(|line| (1..10).contains(&line)), "{error}");
        }
    }
}
