//! Algorithms for reduce_scatter.

use super::bursts;
use crate::collective::Algorithm;

pub(crate) const ALL: &[Algorithm] = &[Algorithm::reduce_scatter("default", |call, arguments| {
    Box::pin(bursts::reduce_scatter(call, arguments))
})];
