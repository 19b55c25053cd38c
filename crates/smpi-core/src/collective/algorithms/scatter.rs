//! Algorithms for scatter.

use super::bursts;
use crate::collective::Algorithm;

pub(crate) const ALL: &[Algorithm] =
    &[Algorithm::scatter("default", |call, arguments| Box::pin(bursts::scatter(call, arguments)))];
