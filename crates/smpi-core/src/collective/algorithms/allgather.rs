//! Algorithms for allgather.

use super::bursts;
use crate::collective::Algorithm;

pub(crate) const ALL: &[Algorithm] =
    &[Algorithm::allgather("default", |call, arguments| Box::pin(bursts::allgather(call, arguments)))];
