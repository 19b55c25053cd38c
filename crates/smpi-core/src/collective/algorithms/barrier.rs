//! Algorithms for barrier.

use super::bursts;
use crate::collective::Algorithm;

pub(crate) const ALL: &[Algorithm] =
    &[Algorithm::barrier("default", |call, arguments| Box::pin(bursts::barrier(call, arguments)))];
