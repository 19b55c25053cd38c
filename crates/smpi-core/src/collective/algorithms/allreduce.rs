//! Algorithms for allreduce.

use super::bursts;
use crate::collective::Algorithm;

pub(crate) const ALL: &[Algorithm] =
    &[Algorithm::allreduce("default", |call, arguments| Box::pin(bursts::allreduce(call, arguments)))];
