//! Suppressions: a TOML file of narrow descriptions, each with its reason.

mod write;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;
use wildmatch::WildMatch;

pub(super) use self::write::render;
use super::lookup::source_text;
use super::{input, topic};
use crate::excuse::SuppressionUse;
use crate::merge::join;
use crate::{Check, Finding, InputError, Job, Kind, Label, Note, Place, Report};

const MOST_MEBIBYTES: u64 = 1;

/// One entry. A finding must match all that it gives.
pub(super) struct Suppression {
    place: Place,
    reason: String,
    check: Option<Check>,
    kind: Option<Kind>,
    function: Option<WildMatch>,
    file: Option<WildMatch>,
    module: Option<WildMatch>,
    call: Option<WildMatch>,
    /// Without spaces.
    source: Option<String>,
    at_most: Option<u64>,
}

/// What the entries that match a finding make of it.
pub(super) enum Ruling<'a> {
    Excused {
        reason: &'a str,
    },
    /// With the note that says why.
    Refused(Note),
}

/// The case and the job of a finding, where it has them.
type Run<'a> = (Option<&'a str>, Option<&'a Job>);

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
    call: Option<String>,
    source: Option<String>,
    at_most: Option<Spanned<i64>>,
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
        let Entry { reason, check, kind, function, file, module, call, source, at_most } = entry.into_inner();
        let Some(reason) = reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty())
        else {
            return Err(refuse(span, "this suppression needs a `reason`"));
        };
        let patterns =
            [function, file, module, call].map(|pattern| pattern.map(|text| text.trim().to_owned()));
        if patterns.iter().chain([&source]).flatten().any(String::is_empty) {
            return Err(refuse(
                span,
                "this suppression has an empty `function`, `file`, `module`, `call` or `source`",
            ));
        }
        if kind.is_none() && patterns.iter().flatten().all(|pattern| pattern.chars().all(|c| c == '*')) {
            return Err(refuse(
                span,
                "this suppression matches everything; give a `kind`, `function`, `file`, `module` or `call`",
            ));
        }
        if let Some(bound) = at_most.as_ref().filter(|bound| *bound.get_ref() < 1) {
            return Err(refuse(bound.span(), "`at_most` must be 1 or more"));
        }
        let check =
            check.map(|word| topic::check(word.get_ref()).map_err(|cause| refuse(word.span(), &cause)));
        let kind = kind.map(|word| topic::kind(word.get_ref()).map_err(|cause| refuse(word.span(), &cause)));
        let [function, file, module, call] =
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
            call,
            source: source.as_deref().map(without_spaces),
            at_most: at_most.map(|bound| bound.into_inner().unsigned_abs()),
        })
    };
    document.suppress.into_iter().map(suppression).collect()
}

/// The ruling on each of `report.listed()`, and the use of each entry. `report` is split by job.
///
/// In turn, each entry takes the findings that it matches and that no earlier one has excused.
pub(super) fn rule<'a>(
    suppressions: &'a [Suppression],
    report: &Report,
) -> (Vec<Option<Ruling<'a>>>, Vec<SuppressionUse>) {
    let listed: Vec<_> = report.listed().collect();
    let mut rulings = Vec::from_iter(listed.iter().map(|_| None));
    let mut uses = Vec::new();
    for suppression in suppressions {
        let is_open = |at: usize| !matches!(rulings[at], Some(Ruling::Excused { .. }));
        let matching =
            (0..listed.len()).filter(|&at| is_open(at) && suppression.matches(listed[at].1, report));
        let matching: Vec<_> = matching.collect();
        let live = most_live(matching.iter().map(|&at| listed[at]));
        let mut excused = Vec::new();
        for at in matching {
            let (case, finding) = listed[at];
            let refusal = suppression.refusal(finding, live[&(case, finding.job())]);
            excused.extend(refusal.is_none().then(|| finding.clone()));
            rulings[at] = Some(match refusal {
                Some(text) => {
                    Ruling::Refused(Note::new(Label::Suppression, Some(suppression.place.clone()), text))
                }
                None => Ruling::Excused { reason: &suppression.reason },
            });
        }
        let matched = join(excused, &report.checkout_paths).len();
        uses.push(SuppressionUse {
            place: suppression.place.clone(),
            reason: suppression.reason.clone(),
            matched,
        });
    }
    (rulings, uses)
}

/// For each run, the most objects of these findings together that one rank may have had live at once.
fn most_live<'a>(listed: impl Iterator<Item = (Option<&'a str>, &'a Finding)>) -> BTreeMap<Run<'a>, u64> {
    // A job that ran twice has each of its findings twice.
    let mut peaks = BTreeMap::<_, u64>::new();
    for (case, finding) in listed {
        let ranks = if finding.ranks.is_empty() { &[0][..] } else { &finding.ranks };
        let peak = peaks.entry(((case, finding.job()), finding.identity(), ranks)).or_default();
        *peak = finding.amount().most_live.max(*peak);
    }
    let mut by_rank = BTreeMap::<_, BTreeMap<u32, u64>>::new();
    for ((run, _, ranks), peak) in peaks {
        for &rank in ranks {
            let live = by_rank.entry(run).or_default().entry(rank).or_default();
            *live = live.saturating_add(peak);
        }
    }
    by_rank.into_iter().map(|(run, ranks)| (run, ranks.into_values().max().unwrap_or(0))).collect()
}

impl Suppression {
    fn matches(&self, finding: &Finding, report: &Report) -> bool {
        // With a call, an entry describes the calling line, and not its callers.
        let frames = || finding.stack.iter().filter(|&it| self.call.is_none() || finding.frame() == Some(it));
        let mut functions = frames().map(|frame| &frame.function).chain([&finding.call]);
        let mut files = frames().map(|frame| &frame.place.file).chain([&finding.place.file]);
        let in_checkout = |file| report.checkout_paths.get(file).map_or("", String::as_str);
        let is_source =
            |wanted: &String| source_text(finding, report).is_none_or(|it| without_spaces(it) == *wanted);
        topic::is_excusable(finding)
            && topic::covers(self.check, self.kind, finding)
            && self.call.as_ref().is_none_or(|pattern| matches_function(pattern, &finding.call))
            && self
                .function
                .as_ref()
                .is_none_or(|pattern| functions.any(|name| matches_function(pattern, name)))
            && self.file.as_ref().is_none_or(|pattern| {
                files.any(|file| matches_path(pattern, file) || pattern.matches(in_checkout(file)))
            })
            && self
                .module
                .as_ref()
                .is_none_or(|pattern| finding.stack.iter().any(|frame| matches_path(pattern, &frame.module)))
            && self.source.as_ref().is_none_or(is_source)
    }

    /// Why it does not excuse `finding`, when all that it matches in that run comes to `live`.
    fn refusal(&self, finding: &Finding, live: u64) -> Option<String> {
        match self.at_most {
            Some(bound) if live > bound => {
                Some(format!("allows {bound} at once on a rank, but matches {live}"))
            }
            None if self.check != Some(Check::Growth) && finding.amount().piles_up => {
                Some("matches, but these pile up; to allow that, give it `at_most`".to_owned())
            }
            _ => None,
        }
    }
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

/// A C++ function may be named without its parameters.
fn matches_function(pattern: &WildMatch, name: &str) -> bool {
    pattern.matches(name) || name.match_indices('(').any(|(offset, _)| pattern.matches(&name[..offset]))
}

/// Leading folders may be left out, as they differ between checkouts.
fn matches_path(pattern: &WildMatch, path: &str) -> bool {
    pattern.matches(path) || path.match_indices('/').any(|(offset, _)| pattern.matches(&path[offset + 1..]))
}
