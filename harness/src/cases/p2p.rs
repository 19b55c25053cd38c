//! Point-to-point communication.

use smpi_core::{Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

pub(super) fn cases() -> Vec<Case> {
    vec![Scenario::new("p2p/sendrecv").case_for_each([0, 1, 16383, 16384], sendrecv)]
}

async fn sendrecv(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let (left, right) = ((rank.index() + rank.size() - 1) % rank.size(), (rank.index() + 1) % rank.size());
    let (outgoing, incoming) = (rank.array(&vec![rank.index() as i32; count]), rank.array(&vec![-1; count]));
    let status = rank.sendrecv((outgoing.buf(), right, 7), (incoming.buf(), left, 7), rank.world()).await?;
    expect.equal((status.source, status.tag, status.bytes), (left, 7, 4 * count));
    expect.equal(incoming.to_vec(), vec![left as i32; count]);
    Ok(())
}
