//! Cases as text: the few that show a fault best, and the names of the rest.

use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};

use crate::snapshot_changes::ChangeTable;
use crate::text::{Plain, counted, styled, write_findings};
use crate::{CaseReport, Cause, Check, Kind, Label, Owner, Verdict};

/// One fault in the core fails hundreds of cases.
const MOST_FAILING_CASES: usize = 5;
const MOST_NAMES: usize = 12;

/// The failing ones among some cases.
pub(crate) struct Cases<'a>(pub(crate) &'a [CaseReport]);

impl Display for CaseReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = Plain(&self.name);
        match &self.failing_run {
            Some(run) => writeln!(f, "{name} fails; its smallest failing run is {}\n", Plain(run))?,
            None if self.snapshot_changed => {
                writeln!(f, "{name} passes its checks, but its snapshot changed\n")?;
                return write_diff(f, self.snapshot_diff.as_deref().unwrap_or_default());
            }
            None if self.verdict == Verdict::Clean => {
                return writeln!(f, "{name} is clean in {} runs", self.runs);
            }
            None => writeln!(f, "{name} cannot be checked\n")?,
        }
        write_findings(f, &self.findings, self.failure.as_ref())?;
        self.rerun.iter().try_for_each(|command| writeln!(f, "rerun it with: {}\n", Plain(command)))
    }
}

fn write_diff(f: &mut Formatter<'_>, diff: &str) -> fmt::Result {
    for line in diff.lines() {
        let color =
            [('-', AnsiColor::Red), ('+', AnsiColor::Green)].into_iter().find(|it| line.starts_with(it.0));
        let style = styled(f, color.map_or(Style::new(), |(_, color)| color.on_default()));
        writeln!(f, "{style}{}{style:#}", Plain(line))?;
    }
    writeln!(f)
}

impl Cases<'_> {
    /// What is shown in place of the cases, if many snapshots changed and nothing else is wrong.
    pub(crate) fn table(&self) -> Option<ChangeTable> {
        let is_in_table =
            |case: &CaseReport| case.verdict == Verdict::Clean || !case.snapshot_changes.is_empty();
        if !self.0.iter().all(is_in_table) {
            return None;
        }
        ChangeTable::of(self.0.iter().flat_map(|case| &case.snapshot_changes))
    }
}

impl Display for Cases<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(table) = self.table() {
            return table.fmt(f);
        }
        let mut failing: Vec<_> = self.0.iter().filter(|case| case.verdict != Verdict::Clean).collect();
        // The simplest view of a fault is in a case that meets it at once, with little else.
        let blames_runtime = |case: &CaseReport| case.findings.iter().any(|it| it.owner == Owner::Runtime);
        failing.sort_by_key(|case| {
            (case.snapshot_changed, !blames_runtime(case), case.findings.len(), case.runs)
        });
        let (mut shown, mut others) = (Vec::<&CaseReport>::new(), Vec::new());
        for &case in &failing {
            // Snapshots that change beside a fault only echo it.
            let is_echo = case.snapshot_changed && !failing[0].snapshot_changed;
            if shown.len() < MOST_FAILING_CASES
                && !is_echo
                && !shown.iter().any(|earlier| fail_alike(earlier, case))
            {
                shown.push(case);
            } else {
                others.push(case.name.as_str());
            }
        }
        shown.iter().try_for_each(|case| case.fmt(f))?;
        if !others.is_empty() {
            let more = if others.len() > MOST_NAMES { ", ..." } else { "" };
            let names = others[..others.len().min(MOST_NAMES)].join(", ");
            writeln!(f, "{} too: {}{more}\n", counted(others.len(), "other failing case"), Plain(&names))?;
        }
        Ok(())
    }
}

/// Whether two cases point at the same line of the runtime, or at the same allocating line.
fn fail_alike(a: &CaseReport, b: &CaseReport) -> bool {
    let cause = |case: &CaseReport| {
        let finding = case.findings.first()?;
        let place = match (finding.check, finding.owner) {
            (Check::Heap | Check::Growth, _) if finding.kind == Kind::Memory => finding.place.clone(),
            (_, Owner::Runtime) => finding.note(&Label::Inside).or(finding.notes.first())?.place.clone()?,
            _ => return None,
        };
        // Inside a real MPI there may be no line.
        let in_mpi =
            (finding.cause == Cause::InsideMpi).then(|| (finding.call.clone(), finding.stack.clone()));
        Some((finding.check, finding.kind, place, in_mpi))
    };
    cause(a).is_some() && cause(a) == cause(b)
}
