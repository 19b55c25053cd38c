//! Algorithms for alltoall.

use super::bursts;
use crate::collective::Algorithm;

pub(crate) const ALL: &[Algorithm] =
    &[Algorithm::alltoall("default", |call, arguments| Box::pin(bursts::alltoall(call, arguments)))];
