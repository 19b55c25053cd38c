//! Seeded properties of the reader.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

fn examples() -> impl Strategy<Value = String> {
    select(action_names().chain(recorded_action_names()).map(example).collect::<Vec<_>>())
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
