//! Suppressions: a TOML file of narrow descriptions, each with its reason.

use std::ops::Range;
use std::path::Path;

use crate::{Check, Finding, InputError, Kind, Place};
use serde::Deserialize;
use toml::Spanned;
use wildmatch::WildMatch;

use super::{input, topic};

const MOST_MEBIBYTES: u64 = 1;

/// One entry. A finding must match all that it gives.
pub(super) struct Suppression {
    pub(super) place: Place,
    pub(super) reason: String,
    check: Option<Check>,
    kind: Option<Kind>,
    function: Option<WildMatch>,
    file: Option<WildMatch>,
    module: Option<WildMatch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default)]
    suppress: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an entry headed [[suppress]]")]
struct Entry {
    reason: Option<String>,
    check: Option<Spanned<String>>,
    kind: Option<Spanned<String>>,
    function: Option<String>,
    file: Option<String>,
    module: Option<String>,
}

pub(super) fn read(path: &Path) -> Result<Vec<Suppression>, InputError> {
    let text = input::read(path, MOST_MEBIBYTES)?;
    let line_ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let line_of = |span: Range<usize>| 1 + line_ends.partition_point(|&end| end < span.start);
    let refuse = |span, cause: &str| input::error(path, Some(line_of(span)), cause);

    let document: Document = toml::from_str(&text).map_err(|error| {
        let cause = error.message().replace("expected a sequence", "expected entries headed [[suppress]]");
        input::error(path, error.span().map(line_of), &cause)
    })?;
    let suppression = |entry: Spanned<Entry>| {
        let span = entry.span();
        let Entry { reason, check, kind, function, file, module } = entry.into_inner();
        let Some(reason) = reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty())
        else {
            return Err(refuse(span, "this suppression needs a `reason`"));
        };
        let patterns = [function, file, module].map(|pattern| pattern.map(|text| text.trim().to_owned()));
        if patterns.iter().flatten().any(String::is_empty) {
            return Err(refuse(span, "this suppression has an empty `function`, `file` or `module`"));
        }
        if kind.is_none() && patterns.iter().flatten().all(|pattern| pattern.chars().all(|c| c == '*')) {
            return Err(refuse(
                span,
                "this suppression matches everything; give a `kind`, `function`, `file` or `module`",
            ));
        }
        let check =
            check.map(|word| topic::check(word.get_ref()).map_err(|cause| refuse(word.span(), &cause)));
        let kind = kind.map(|word| topic::kind(word.get_ref()).map_err(|cause| refuse(word.span(), &cause)));
        let [function, file, module] =
            patterns.map(|pattern| Some(WildMatch::new(pattern?.trim_start_matches("./"))));
        let place = Place::new(path.display().to_string(), line_of(span) as u32);
        Ok(Suppression {
            place,
            reason,
            check: check.transpose()?,
            kind: kind.transpose()?,
            function,
            file,
            module,
        })
    };
    document.suppress.into_iter().map(suppression).collect()
}

impl Suppression {
    pub(super) fn matches(&self, finding: &Finding) -> bool {
        let frames = || finding.stack.iter();
        let mut functions = frames().map(|frame| &frame.function).chain([&finding.call]);
        let mut files = frames().map(|frame| &frame.place.file).chain([&finding.place.file]);
        topic::covers(self.check, self.kind, finding)
            && self
                .function
                .as_ref()
                .is_none_or(|pattern| functions.any(|name| matches_function(pattern, name)))
            && self.file.as_ref().is_none_or(|pattern| files.any(|file| matches_path(pattern, file)))
            && self
                .module
                .as_ref()
                .is_none_or(|pattern| frames().any(|frame| matches_path(pattern, &frame.module)))
    }
}

/// A C++ function may be named without its parameters.
fn matches_function(pattern: &WildMatch, name: &str) -> bool {
    pattern.matches(name) || name.match_indices('(').any(|(offset, _)| pattern.matches(&name[..offset]))
}

/// Leading folders may be left out, as they differ between checkouts.
fn matches_path(pattern: &WildMatch, path: &str) -> bool {
    pattern.matches(path) || path.match_indices('/').any(|(offset, _)| pattern.matches(&path[offset + 1..]))
}
