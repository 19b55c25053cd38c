//! Choosing among algorithms: comparisons, names, and fallbacks for datatypes that the sweep does not have.

use smpi_core::collective::Collective;
use smpi_core::{Datatype, Op, Rank, Result, Sim};
use smpi_leakcheck::{Case, Expect, Run, Scenario};

pub(super) fn cases() -> Vec<Case> {
    let scenario = |name, settings| Scenario::new(name).ranks([2]).settings(settings);
    vec![
        Case::new("choice/compare", |_| Collective::ALL.iter().copied().map(compare).collect()),
        scenario("choice/interleaving_elements", "smpi/allreduce:rab1").case(interleaving_elements),
        scenario("choice/unequal_extents", "smpi/allgather:NTSLR").case(unequal_extents),
        scenario("choice/one_huge_element", "smpi/reduce:mvapich2").once().case(one_huge_element),
    ]
}

/// The trials are simulations of their own, which must leave the heap clean.
fn compare(collective: Collective) -> Run {
    let run = Run::new(collective.name(), move |sim, expect| {
        let entries = collective.algorithms();
        expect.equal(Sim::new().ranks(3).compare(collective, 5)?.len(), entries.len());
        expect.that(Sim::new().compare(collective, usize::MAX).is_err(), "too many bytes are refused");
        expect.that(Sim::new().ranks(5000).compare(collective, 8).is_err(), "too many ranks are refused");
        expect.that(entries.iter().all(|entry| !entry.pattern().is_empty()), "each entry is described");
        let unknown = collective.algorithm("best").err().map(|error| error.to_string());
        expect.that(unknown.is_some_and(|text| text.contains("it has default")), "the names are listed");
        sim.run(async |_| Ok(()))
    });
    run.in_snapshot(collective == Collective::Allreduce)
}

/// The two columns of a 2 by 2 matrix. A third would overlap the first.
async fn interleaving_elements(rank: &Rank, expect: &Expect) -> Result<()> {
    let strided = rank.type_vector(2, 1, 2, Datatype::I32)?;
    let column = rank.type_create_resized(strided, 0, 4)?;
    rank.type_commit(column)?;
    let (send, receive) = (rank.array(&[1, 2, 3, 4]), rank.array(&[0; 4]));
    rank.allreduce(send.buf().typed(2, column), receive.buf().typed(2, column), Op::SUM, rank.world())
        .await?;
    expect.equal(receive.to_vec(), [2, 4, 6, 8]);
    rank.type_free(strided).and(rank.type_free(column))
}

async fn unequal_extents(rank: &Rank, expect: &Expect) -> Result<()> {
    let spaced = rank.type_create_resized(Datatype::I32, 0, 8)?;
    rank.type_commit(spaced)?;
    let (own, all) = (rank.array(&[rank.index() as i32]), rank.array(&[-1; 4]));
    rank.allgather(own.buf(), all.buf().typed(1, spaced), rank.world()).await?;
    expect.equal(all.to_vec(), [0, -1, 1, -1]);
    rank.type_free(spaced)
}

/// Long enough to be halved, but an element cannot be cut.
async fn one_huge_element(rank: &Rank, expect: &Expect) -> Result<()> {
    const LENGTH: usize = 140_000;
    let huge = rank.type_contiguous(LENGTH, Datatype::I64)?;
    rank.type_commit(huge)?;
    let (send, receive) = (rank.array(&vec![1i64; LENGTH]), rank.array(&vec![0i64; LENGTH]));
    rank.reduce(send.buf().typed(1, huge), receive.buf().typed(1, huge), Op::SUM, 0, rank.world()).await?;
    expect.that(rank.index() > 0 || receive.to_vec() == vec![2; LENGTH], "the root has the sum");
    rank.type_free(huge)
}
