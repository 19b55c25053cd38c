//! Algorithms for gather.

use super::bursts;
use crate::collective::Algorithm;

pub(crate) const ALL: &[Algorithm] =
    &[Algorithm::gather("default", |call, arguments| Box::pin(bursts::gather(call, arguments)))];
