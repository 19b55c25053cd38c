//! What a report says of findings that do not fail it.

use crate::{Finding, Place};
use serde::{Deserialize, Serialize};

/// A finding away from its list, with the name of its case if it has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listed {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) case: Option<String>,
    #[serde(flatten)]
    pub(crate) finding: Finding,
}

/// A finding that is there, but does not count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Excused {
    pub(crate) by: Excuse,
    pub(crate) reason: String,
    #[serde(flatten)]
    pub(crate) listed: Listed,
}

/// The flag that excused a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Excuse {
    Baseline,
    Suppression,
    Ignore,
}

/// An entry of a suppressions file, and how many findings it matched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SuppressionUse {
    #[serde(flatten)]
    pub(crate) place: Place,
    pub(crate) reason: String,
    pub(crate) matched: usize,
}
