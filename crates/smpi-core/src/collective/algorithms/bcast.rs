//! Algorithms for bcast.

use crate::collective::schedules::trees;
use crate::collective::{Algorithm, Bcast, CollectiveCall};

pub(crate) const ALL: &[Algorithm] = &[
    Algorithm::bcast("default", |call, arguments| Box::pin(binomial_tree(call, arguments))),
    Algorithm::bcast("binomial_tree", |call, arguments| Box::pin(binomial_tree(call, arguments))),
];

async fn binomial_tree(call: &CollectiveCall<'_>, Bcast { data, root }: Bcast) {
    trees::binomial_down(&call.rooted_at(root), data).await;
}
