//! A report as text: for each finding a headline, then labelled places.

use std::fmt::{self, Display, Formatter};

use crate::Label;
use crate::{Check, Failure, Finding, Frame, Kind, Note, Owner, Place, Share};
use anstyle::{AnsiColor, Style};

use crate::advice::help;
use crate::cases::Cases;
use crate::summary::{accounts, reservations, summary};
use crate::{Report, Verdict};

/// How much is shown in full. One fault in a trace fails every rank's file.
const MOST_FINDINGS: usize = 50;
const MOST_FRAMES: usize = 10;
const MOST_JOBS: usize = 5;
const MOST_RANK_RANGES: usize = 8;

const BAD: Style = AnsiColor::Red.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const LABEL: Style = AnsiColor::Cyan.on_default();
const STRONG: Style = Style::new().bold();

/// A finding or a failure, as the text report shows it.
pub(crate) struct Text<'a, T>(pub(crate) &'a T);

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.other_notes().try_for_each(|note| writeln!(f, "note: {}", Plain(note)))?;
        write_findings(f, &self.findings, self.failure.as_ref())?;
        Cases(&self.cases).fmt(f)?;
        for (label, text) in accounts(self) {
            let style = styled(f, LABEL);
            writeln!(f, "{style}{label}:{style:#} {}", Plain(&text))?;
        }
        let style = styled(f, if self.verdict == Verdict::Clean { GOOD } else { BAD });
        writeln!(f, "{style}smpi: {}{style:#}{}", summary(self), Plain(&reservations(self)))
    }
}

impl Report {
    /// Its findings as the text shows them, with no verdict.
    pub fn text_of_findings(&self) -> String {
        self.findings.iter().take(MOST_FINDINGS).map(|finding| Text(finding).to_string()).collect()
    }
}

/// Only the alternate form, `{:#}`, has colours.
pub(crate) fn styled(f: &Formatter<'_>, style: Style) -> Style {
    if f.alternate() { style } else { Style::new() }
}

pub(crate) fn write_findings(
    f: &mut Formatter<'_>,
    findings: &[Finding],
    failure: Option<&Failure>,
) -> fmt::Result {
    findings.iter().take(MOST_FINDINGS).try_for_each(|finding| Text(finding).fmt(f))?;
    if findings.len() > MOST_FINDINGS {
        writeln!(f, "... and {} more; --json lists them all\n", findings.len() - MOST_FINDINGS)?;
    }
    failure.map_or(Ok(()), |failure| Text(failure).fmt(f))
}

impl Display for Text<'_, Failure> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (Failure { rank, place, message, .. }, bad) = (self.0, styled(f, BAD));
        writeln!(f, "{bad}failed:{bad:#} rank {rank}: {}", Plain(message))?;
        write_line(f, "at", Some(place), "")?;
        writeln!(f)
    }
}

impl Display for Text<'_, Finding> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (finding, bad, strong) = (self.0, styled(f, BAD), styled(f, STRONG));
        writeln!(f, "{bad}{}:{bad:#} {strong}{}{strong:#}", finding.check, Plain(&headline(finding)))?;
        let is_creation = matches!(finding.check, Check::Leak | Check::Growth | Check::Heap);
        let label = if is_creation && finding.owner == Owner::Program { "created" } else { "at" };
        write_line(f, label, Some(&finding.place), &finding.call)?;
        let (source, notes) = finding
            .notes
            .split_at(finding.notes.iter().take_while(|note| note.label == Label::Source).count());
        source.iter().try_for_each(|note| write_line(f, note.label.as_str(), None, &note.text))?;
        write_stack(f, finding)?;
        for Note { label, place, text, .. } in notes {
            write_line(f, label.as_str(), place.as_ref(), text)?;
        }
        for (label, text) in job_lines(finding) {
            write_line(f, label, None, &text)?;
        }
        write_line(f, "help", None, help(finding).unwrap_or(""))?;
        writeln!(f)
    }
}

/// A label and a line for the first few jobs of `finding`, and for the command that repeats the smallest.
pub(crate) fn job_lines(finding: &Finding) -> Vec<(&'static str, String)> {
    let describe = |Share { job, amount, stack }: &Share| {
        let caller = stack.iter().find(|frame| finding.stack.iter().all(|shown| shown.place != frame.place));
        let caller = caller.map_or(String::new(), |frame| format!(", from {}", frame.place));
        ("job", format!("{job}: {}{caller}", amount.count))
    };
    let mut lines: Vec<_> = finding.jobs.iter().take(MOST_JOBS).map(describe).collect();
    if finding.jobs.len() > MOST_JOBS {
        lines.push(("job", format!("and {} more", finding.jobs.len() - MOST_JOBS)));
    }
    lines.extend(finding.rerun.clone().map(|command| ("rerun", command)));
    lines
}

fn write_stack(f: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
    let describe = |Frame { function, module, place, .. }: &Frame| {
        if place.file.is_empty() { format!("{function} ({module})") } else { function.clone() }
    };
    let own = finding.identifying_frames();
    for (depth, frame) in own.iter().take(MOST_FRAMES).enumerate() {
        // The innermost line is the finding's own, and stands above. One inside an MPI has none.
        let is_above = depth == 0 && (frame.place.file.is_empty() || !finding.place.file.is_empty());
        let label = if depth == 0 { "in" } else { "from" };
        let place = (!is_above).then_some(&frame.place);
        if !is_above || describe(frame) != finding.call {
            write_line(f, label, place, &describe(frame))?;
        }
    }
    write_line(f, "from", None, if own.len() > MOST_FRAMES { "..." } else { "" })?;
    let innermost = finding.stack.first().filter(|_| finding.is_through_library());
    innermost.map_or(Ok(()), |frame| write_line(f, "made in", Some(&frame.place), &describe(frame)))
}

fn write_line(f: &mut Formatter<'_>, label: &str, place: Option<&Place>, text: &str) -> fmt::Result {
    let place = place.filter(|place| !place.file.is_empty()).map(Place::to_string);
    let parts: Vec<&str> =
        place.as_deref().into_iter().chain([text]).filter(|part| !part.is_empty()).collect();
    if parts.is_empty() {
        return Ok(());
    }
    let (label, style) = (Plain(label).to_string(), styled(f, LABEL));
    writeln!(f, "{style}{label:>11}{style:#}  {}", Plain(&parts.join("  ")))
}

/// What went wrong, how often and on which ranks.
pub fn headline(finding: &Finding) -> String {
    let Finding { kind, count, message, .. } = finding;
    let objects = counted(*count as usize, noun(*kind));
    let mut headline = match (finding.check, finding.owner) {
        _ if message.is_empty() => objects,
        (Check::Leak, Owner::Runtime) if *kind != Kind::Message => {
            format!("{} {message}", counted(*count as usize, &format!("{} reference", noun(*kind))))
        }
        (Check::Leak, _) => format!("{objects} {message}"),
        (Check::Misuse, _) if *count > 1 => format!("{}: {message}, {count} times", noun(*kind)),
        (Check::Misuse, _) => format!("{}: {message}", noun(*kind)),
        _ => message.clone(),
    };
    if finding.bytes > 0 && finding.check == Check::Leak {
        headline += &format!(", {}", counted(finding.bytes as usize, "byte"));
    }
    if !finding.ranks.is_empty() {
        headline += &format!(" ({})", ranks(&finding.ranks));
    }
    headline
}

/// What one object of `kind` is called.
pub fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Request => "request",
        Kind::Datatype => "datatype",
        Kind::Comm => "communicator",
        Kind::Group => "group",
        Kind::Op => "op",
        Kind::Win => "window",
        Kind::Info => "info object",
        Kind::Keyval => "keyval",
        Kind::Errhandler => "error handler",
        Kind::Message => "message",
        Kind::File => "file",
        Kind::Memory => "memory block",
        Kind::Session => "session",
        Kind::Tool => "MPI_T handle",
        Kind::Buffer => "buffer",
    }
}

/// Such as `ranks 0-3, 7`.
fn ranks(ranks: &[u32]) -> String {
    let mut ranges = ranks.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|range| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => range[0].to_string(),
    });
    let shown: Vec<_> = ranges.by_ref().take(MOST_RANK_RANGES).collect();
    let rest = ranges.next().map_or(String::new(), |_| format!(", ...; {} in all", ranks.len()));
    format!("rank{} {}{rest}", if ranks.len() == 1 { "" } else { "s" }, shown.join(", "))
}

/// Such as `1 request` or `2 requests`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Text that may be a user's, with escapes for what would drive a terminal, reorder a line or break XML.
pub(crate) struct Plain<'a>(pub(crate) &'a str);

impl Display for Plain<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            let is_odd =
                matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
            if is_odd || (c.is_control() && c != '\t') { c.escape_default().fmt(f) } else { c.fmt(f) }
        })
    }
}
