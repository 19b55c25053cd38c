//! Algorithms for allgatherv.

use super::bursts;
use crate::collective::Algorithm;

pub(crate) const ALL: &[Algorithm] =
    &[Algorithm::allgatherv("default", |call, arguments| Box::pin(bursts::allgather(call, arguments)))];
