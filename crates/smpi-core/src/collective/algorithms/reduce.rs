//! Algorithms for reduce.

use super::bursts;
use crate::collective::Algorithm;

pub(crate) const ALL: &[Algorithm] =
    &[Algorithm::reduce("default", |call, arguments| Box::pin(bursts::reduce(call, arguments)))];
