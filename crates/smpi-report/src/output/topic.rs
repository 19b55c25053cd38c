//! The kinds and checks that a user may name, to switch them off or suppress them.

use std::fmt;
use std::str::FromStr;

use crate::{Cause, Check, Finding, Kind};

/// A deadlock or a wrong result is never excused.
const EXCUSABLE: [Check; 4] = [Check::Leak, Check::Heap, Check::Growth, Check::Misuse];

#[derive(Clone, Copy)]
pub(super) enum Topic {
    Kind(Kind),
    Check(Check),
}

pub(super) fn is_excusable(finding: &Finding) -> bool {
    EXCUSABLE.contains(&finding.check)
}

/// The maintainers of an MPI need a gate while a crash or a wrong result of theirs is still open.
pub(super) fn fits_baseline(finding: &Finding) -> bool {
    is_excusable(finding) || finding.cause == Cause::InsideMpi
}

/// Whoever puts up with a leak has not agreed to a double free, so misuse has to be named.
pub(super) fn covers(check: Option<Check>, kind: Option<Kind>, finding: &Finding) -> bool {
    check.map_or(finding.check != Check::Misuse, |check| check == finding.check)
        && kind.is_none_or(|kind| kind == finding.kind)
}

pub(super) fn kind(word: &str) -> Result<Kind, String> {
    named(word, Kind::ALL).ok_or_else(|| format!("unknown kind `{word}`; the kinds are {}", list(Kind::ALL)))
}

pub(super) fn check(word: &str) -> Result<Check, String> {
    named(word, &EXCUSABLE)
        .ok_or_else(|| format!("`{word}` is no check that can be excused; those are {}", list(&EXCUSABLE)))
}

impl Topic {
    pub(super) fn covers(self, finding: &Finding) -> bool {
        match self {
            Topic::Kind(kind) => covers(None, Some(kind), finding),
            Topic::Check(check) => covers(Some(check), None, finding),
        }
    }
}

impl FromStr for Topic {
    type Err = String;

    fn from_str(word: &str) -> Result<Topic, String> {
        let topic = named(word, Kind::ALL).map(Topic::Kind).or(named(word, &EXCUSABLE).map(Topic::Check));
        topic
            .ok_or_else(|| format!("expected a kind ({}) or a check ({})", list(Kind::ALL), list(&EXCUSABLE)))
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Topic::Kind(kind) => kind.fmt(f),
            Topic::Check(check) => check.fmt(f),
        }
    }
}

fn named<T: Copy + ToString>(word: &str, all: &[T]) -> Option<T> {
    all.iter().copied().find(|item| item.to_string().eq_ignore_ascii_case(word.trim()))
}

fn list(all: &[impl ToString]) -> String {
    all.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
