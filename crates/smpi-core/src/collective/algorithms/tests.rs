//! What the sweep of each algorithm does not see: notes, choices, costs, and rows for more ranks than it runs.

use crate::collective::{Blocks, Collective};
use crate::{Buf, Datatype, Kind, Op, Outcome, Rank, Result, Settings, Sim, Trace};

fn sim(ranks: usize, cfg: &str) -> Sim<'static> {
    let mut settings = Settings::default();
    settings.apply(cfg).unwrap();
    Sim::new().ranks(ranks).settings(settings)
}

fn clean(sim: &Sim, body: impl AsyncFn(&Rank) -> Result<()>) -> Outcome {
    let outcome = sim.run(body).unwrap();
    assert!(outcome.is_clean(), "{outcome:?}");
    outcome
}

/// `calls` allreduces of `count` doubles.
fn allreduces(sim: &Sim, count: usize, calls: usize) -> Outcome {
    clean(sim, async |rank| {
        let (send, receive) = (rank.array(&vec![1.0f64; count]), rank.array(&vec![0.0f64; count]));
        for _ in 0..calls {
            rank.allreduce(send.buf(), receive.buf(), Op::SUM, rank.world()).await?;
        }
        assert_eq!(receive.to_vec(), vec![rank.size() as f64; count]);
        Ok(())
    })
}

#[test]
fn every_row_and_table_names_entries_that_exist() {
    // Working out thresholds looks up every alias, fallback, delegate and pick.
    for algorithm in Collective::ALL.iter().flat_map(|collective| collective.algorithms()) {
        for (ranks, per_host) in (0..14).flat_map(|bit| [1, 2, 4, 8, 16].map(|per_host| (1 << bit, per_host)))
        {
            assert!(algorithm.thresholds(ranks, per_host).is_sorted(), "{algorithm:?}");
        }
        assert!(!algorithm.pattern().is_empty(), "{algorithm:?}");
        let found = algorithm.collective().entry(algorithm.name());
        assert_eq!(found.pattern(), algorithm.pattern(), "two entries are called {algorithm:?}");
    }
}

#[test]
fn a_selector_has_the_thresholds_of_its_rows_and_of_its_picks() {
    let thresholds = Collective::Gather.algorithm("ompi").unwrap().thresholds(4, 1);
    assert_eq!(thresholds, [1024, 8192, 32768, 92160, 262_144]);
}

#[test]
fn a_fallback_is_noted_once_and_costs_what_the_other_entry_does() {
    let outcome = allreduces(&sim(3, "smpi/allreduce:rab1"), 10, 2);
    assert_eq!(
        outcome.notes,
        ["allreduce/rab1 fell back to rab_rdb, because it needs a power of two of ranks"]
    );
    assert_eq!(
        outcome.simulated_seconds,
        allreduces(&sim(3, "smpi/allreduce:rab_rdb"), 10, 2).simulated_seconds
    );
}

#[test]
fn left_over_elements_are_no_fallback() {
    assert_eq!(allreduces(&sim(3, "smpi/allreduce:lr"), 10, 1).notes, [""; 0]);
}

#[test]
fn automatic_costs_what_the_fastest_entry_does_and_names_it() {
    for count in [1, 20_000] {
        let time_of =
            |name: &str| allreduces(&sim(6, &format!("smpi/allreduce:{name}")), count, 1).simulated_seconds;
        let outcome = allreduces(&sim(6, "smpi/allreduce:automatic"), count, 1);
        let chosen =
            outcome.notes.iter().find_map(|note| note.strip_prefix("allreduce/automatic chose ")).unwrap();
        assert_eq!(outcome.simulated_seconds, time_of(chosen));
        for other in Collective::Allreduce.algorithms() {
            assert!(outcome.simulated_seconds <= time_of(other.name()) + 1e-9, "{other:?} beats {chosen}");
        }
    }
}

#[test]
fn every_selector_serves_all_collectives_at_once() {
    for selector in ["ompi", "mpich", "mvapich2", "impi", "automatic"] {
        for count in [3, 3000] {
            let sim = sim(8, &format!("smpi/coll-selector:{selector}")).hosts(vec![0, 0, 1, 1, 2, 2, 3, 3]);
            assert!(allreduces(&sim, count, 2).traffic.messages > 0);
        }
    }
}

#[test]
fn discovery_is_paid_once_and_its_communicators_die_with_their_parent() {
    let sim = sim(4, "smpi/allreduce:smp_rdb").hosts(vec![0, 0, 1, 1]);
    let [once, twice] = [1, 2].map(|calls| allreduces(&sim, 1, calls));
    assert_eq!(twice.traffic.messages - once.traffic.messages, 6);
    assert!(once.traffic.messages > 6);
    // A host communicator for each rank, and one for each leader.
    let comms = twice.tally.of(Kind::Comm);
    assert_eq!((comms.created, comms.freed), (4 + 2, 4 + 2));
}

#[test]
fn reductions_that_pad_or_hold_several_operands_keep_interleaving_elements_apart() {
    for cfg in
        ["smpi/allreduce:rab1", "smpi/allreduce:rab2", "smpi/allreduce:redbcast smpi/reduce:scatter_gather"]
    {
        let _ = clean(&sim(4, cfg), async |rank| {
            // The two columns of a 2 by 2 matrix. A third would overlap the first.
            let strided = rank.type_vector(2, 1, 2, Datatype::I32)?;
            let column = rank.type_create_resized(strided, 0, 4)?;
            rank.type_commit(column)?;
            let (send, receive) = (rank.array(&[1, 2, 3, 4]), rank.array(&[0; 4]));
            let [from, to] = [&send, &receive].map(|array| array.buf().typed(2, column));
            rank.allreduce(from, to, Op::SUM, rank.world()).await?;
            assert_eq!(receive.to_vec(), [4, 8, 12, 16]);
            rank.wait(&mut rank.iallreduce(Buf::IN_PLACE, to, Op::SUM, rank.world())?).await?;
            assert_eq!(receive.to_vec(), [16, 32, 48, 64]);
            rank.type_free(strided).and(rank.type_free(column))
        });
    }
}

#[test]
fn ranks_may_place_the_blocks_of_an_allgatherv_differently() {
    for &algorithm in Collective::Allgatherv.algorithms() {
        let _ = clean(&Sim::new().ranks(4).algorithm(algorithm), async |rank| {
            let gap = rank.index() + 1;
            let (send, receive) = (rank.array(&[rank.index() as i32]), rank.array(&vec![-1; 4 * gap]));
            let blocks = Blocks::displaced(receive.buf(), (0..4).map(|block| (1, block * gap as i64)));
            rank.allgatherv(send.buf(), blocks, rank.world()).await?;
            let expected = (0..4 * gap).map(|index| if index % gap == 0 { (index / gap) as i32 } else { -1 });
            assert_eq!(receive.to_vec(), Vec::from_iter(expected), "{algorithm:?}");
            Ok(())
        });
    }
}

#[test]
fn a_trace_s_datatypes_count_as_predefined() {
    for cfg in ["smpi/allreduce:default", "smpi/allreduce:automatic"] {
        let lines = |rank| format!("{rank} init\n{rank} allreduce 100 0 0\n{rank} finalize\n");
        let trace = Trace::from_text("trace", (0..8).map(lines).collect::<String>()).unwrap();
        let (replayed, run) = (sim(8, cfg).replay(&trace).unwrap(), allreduces(&sim(8, cfg), 100, 1));
        assert_eq!((replayed.simulated_seconds, replayed.notes), (run.simulated_seconds, run.notes));
    }
}
