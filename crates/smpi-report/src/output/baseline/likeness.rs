//! Which findings of two reports are alike: the same call in the same code, wherever its lines have moved.

use std::collections::BTreeMap;

use super::Member;
use crate::finding::file_name;
use crate::output::lookup::source_text;
use crate::{Finding, Frame, Label, Report};

/// The path in the checkout, the functions of the stack and the source line, where the report has them.
type Details = [Option<String>; 3];

/// The findings that are alike, the old ones and the new ones.
pub(super) fn groups<'a>(sides: [(&[Member<'a>], &Report); 2]) -> Vec<[Vec<Member<'a>>; 2]> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for (side, (members, report)) in sides.into_iter().enumerate() {
        for &member in members {
            let Finding { check, kind, call, place, .. } = member.finding;
            let family = (member.case, check, kind, call, file_name(&place.file));
            families.entry(family).or_default().push((side, member, details(member.finding, report)));
        }
    }
    families.into_values().flat_map(split_by_details).collect()
}

/// A detail counts only if all have it, since either report may lack sources, stacks or a checkout.
fn split_by_details(family: Vec<(usize, Member<'_>, Details)>) -> impl Iterator<Item = [Vec<Member<'_>>; 2]> {
    let is_shared = [0, 1, 2].map(|detail| family.iter().all(|(.., details)| details[detail].is_some()));
    let mut groups = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (side, member, mut details) in family {
        let details = [0, 1, 2].map(|detail| details[detail].take().filter(|_| is_shared[detail]));
        groups.entry(details).or_default()[side].push(member);
    }
    groups.into_values()
}

pub(in crate::output) fn details(finding: &Finding, report: &Report) -> Details {
    let inside = finding.notes.iter().filter(|note| note.label == Label::Inside);
    let inside = inside.filter_map(|note| Some(file_name(&note.place.as_ref()?.file)));
    let functions: Vec<_> = inside.chain(functions(finding.own_frames())).collect();
    [
        report.checkout_paths.get(&finding.place.file).cloned(),
        (!functions.is_empty()).then(|| functions.join("\n")),
        source_text(finding, report).map(|line| line.split_whitespace().collect()),
    ]
}

/// The functions of `frames`, as if none of them recursed.
pub(super) fn functions<'a>(frames: impl Iterator<Item = &'a Frame>) -> Vec<&'a str> {
    let mut functions = Vec::new();
    for function in frames.map(Frame::steady_name) {
        match functions.iter().position(|&inner| inner == function) {
            Some(inner) => functions.truncate(inner + 1),
            None => functions.push(function),
        }
    }
    functions
}
