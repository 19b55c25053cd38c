//! Algorithms for alltoallv.

use super::bursts;
use crate::collective::Algorithm;

pub(crate) const ALL: &[Algorithm] =
    &[Algorithm::alltoallv("default", |call, arguments| Box::pin(bursts::alltoallv(call, arguments)))];
