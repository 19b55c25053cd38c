//! `--write-suppressions`: an entry for each finding, as narrow as moving lines allow.

use std::collections::BTreeMap;

use serde::Serialize;

use super::most_live;
use crate::finding::file_name;
use crate::output::lookup::source_text;
use crate::output::topic;
use crate::{Check, Finding, Kind, Report, headline};

const HEADING: &str = "# Written by --write-suppressions. Say in each `reason` why the finding may stay.\n";

#[derive(Serialize)]
struct Document<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    suppress: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    site: Site<'a>,
    at_most: u64,
    reason: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Site<'a> {
    file: Option<&'a str>,
    module: Option<String>,
    function: Option<&'a str>,
    call: Option<&'a str>,
    source: Option<&'a str>,
    check: Check,
    kind: Kind,
}

pub(in crate::output) fn render(report: &Report) -> String {
    let mut report = report.clone();
    report.split_by_job();
    let mut by_site = BTreeMap::<_, Vec<_>>::new();
    for (case, finding) in report.listed().filter(|(_, finding)| topic::is_excusable(finding)) {
        by_site.entry(site(finding, &report)).or_default().push((case, finding));
    }
    let entry = |(site, listed): (_, Vec<(_, &Finding)>)| Entry {
        site,
        at_most: most_live(listed.iter().copied()).into_values().max().unwrap_or(0).max(1),
        reason: format!("not yet reviewed: {}", headline(listed[0].1)),
    };
    let document = Document { suppress: by_site.into_iter().map(entry).collect() };
    format!("{HEADING}\n{}", toml::to_string(&document).expect("an entry has only plain data"))
}

fn site<'a>(finding: &'a Finding, report: &'a Report) -> Site<'a> {
    let given = |text: &'a str| Some(text.trim()).filter(|text| !text.is_empty());
    let file = &finding.place.file;
    let frame = finding.frame();
    Site {
        file: given(report.checkout_paths.get(file).map_or(file_name(file), String::as_str)),
        module: frame.filter(|_| file.is_empty()).map(|frame| format!("{}*", frame.module_name())),
        function: frame.filter(|frame| frame.has_name()).and_then(|frame| given(&frame.function)),
        call: given(&finding.call),
        source: source_text(finding, report).and_then(given),
        check: finding.check,
        kind: finding.kind,
    }
}
