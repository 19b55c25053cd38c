//! Trees over the ranks of a call, rooted at rank 0.

use crate::Buf;
use crate::collective::CollectiveCall;

/// Passes `data` down a binomial tree, the largest subtree first.
pub(crate) async fn binomial_down(call: &CollectiveCall<'_>, data: Buf) {
    let rank = call.rank();
    let reach = if rank == 0 { call.size().next_power_of_two() } else { 1 << rank.trailing_zeros() };
    if rank != 0 {
        call.recv(data, rank - reach).await;
    }
    for child in
        (0..reach.trailing_zeros()).rev().map(|bit| rank + (1 << bit)).filter(|&child| child < call.size())
    {
        call.send(data, child).await;
    }
}
