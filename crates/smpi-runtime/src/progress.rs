//! How far one case has come, and what it has shown.

use smpi_leakcheck::Options;
use smpi_report::{CaseReport, Finding, Label, Note, Verdict, counted};

use crate::catalogue::{Case, Run, Work};
use crate::ending::{Ending, Fault};
use crate::plans::Plans;

/// Each costs the start of a job. A case that has ended this many of one size goes on with the next size.
const MOST_ENDINGS_OF_SIZE: usize = 3;
const MOST_CRASHES: usize = 9;
const MOST_HANGS: usize = 2;
const MOST_FINDINGS: usize = 12;
/// A case that has ended a job with one of these goes on without it, since most runs that have it would do the same.
const ODD_DATATYPES: [&str; 3] = ["negative-bound", "mixed-types", "empty-type"];

pub(crate) struct Progress<'a> {
    pub(crate) case: &'a Case,
    /// Its position among all that are checked.
    number: usize,
    /// Each with the position of its run. A leak has no fault.
    found: Vec<(usize, Option<Fault>, Finding)>,
    has_begun: Vec<bool>,
    /// The size of each job that it has ended, and how.
    endings: Vec<(usize, Option<Fault>)>,
    has_used_up: bool,
    avoided: Vec<&'static str>,
    /// What the library lacks to run it.
    lacks: Option<String>,
    /// A fault in a shared job, which has not come again yet.
    suspicion: Option<String>,
}

impl<'a> Progress<'a> {
    pub(crate) fn new(number: usize, case: &'a Case) -> Progress<'a> {
        Progress {
            case,
            number,
            found: Vec::new(),
            has_begun: vec![false; case.runs.len()],
            endings: Vec::new(),
            has_used_up: false,
            avoided: Vec::new(),
            lacks: None,
            suspicion: None,
        }
    }

    fn odd_datatype(&self, run: usize) -> Option<&'static str> {
        self.case.runs[run].call()?.plan.choices().into_iter().find(|choice| ODD_DATATYPES.contains(choice))
    }

    /// Whether it still takes this run.
    pub(crate) fn takes(&self, run: usize) -> bool {
        let ranks = self.case.runs[run].ranks;
        let count = |faults: &[Fault]| {
            self.endings.iter().filter(|it| faults.iter().any(|&fault| it.1 == Some(fault))).count()
        };
        self.lacks.is_none()
            && !self.has_used_up
            && self.odd_datatype(run).is_none_or(|datatype| !self.avoided.contains(&datatype))
            && self.found.len() < MOST_FINDINGS
            && self.endings.iter().filter(|it| it.0 == ranks).count() < MOST_ENDINGS_OF_SIZE
            && !self.endings.contains(&(ranks, Some(Fault::Hang)))
            && count(&[Fault::Crash, Fault::Error]) < MOST_CRASHES
            && count(&[Fault::Hang]) < MOST_HANGS
    }

    pub(crate) fn has_failed(&self) -> bool {
        !self.found.is_empty()
    }

    /// Returns whether that is news.
    pub(crate) fn begin(&mut self, run: usize) -> bool {
        !std::mem::replace(&mut self.has_begun[run], true)
    }

    pub(crate) fn left_out(&self, ranks: usize) -> usize {
        self.case
            .runs
            .iter()
            .zip(&self.has_begun)
            .filter(|(run, has_begun)| run.ranks == ranks && !**has_begun)
            .count()
    }

    /// The driver's `struct run`. After one wrong result, the case goes on only to look for other faults.
    pub(crate) fn line_for(&self, run: usize, plans: &Plans) -> String {
        let Run { effort, work, .. } = &self.case.runs[run];
        let (cycle, plan, mut choices) = match work {
            Work::Collective(call) => (0, plans.offset(*call), call.choices().join(",")),
            Work::LifeCycle(number, _) => (*number, 0, String::new()),
        };
        choices += if self.case.algorithm.is_some() { ",forced" } else { "" };
        let variable = self.case.algorithm.as_ref().and_then(|it| it.variable.as_ref());
        let (variable, value) = variable.map_or(("-", 0), |(name, value)| (name, *value));
        let compares = u8::from(self.found.iter().all(|it| it.1 != Some(Fault::WrongResult)));
        let (number, quiet, period) = (self.number, effort.quiet_cycles, effort.longest_period);
        format!("{number} {cycle} {quiet} {period} {compares} {plan} ,{choices}, {variable} {value}\n")
    }

    pub(crate) fn add_leaks(&mut self, run: usize, leaks: Vec<Finding>) {
        self.found.extend(leaks.into_iter().map(|leak| (run, None, leak)));
    }

    /// `leaks` have used something up, such as communicator ids, and would do so in each further run.
    pub(crate) fn add_fatal_leaks(&mut self, run: usize, mut leaks: Vec<Finding>, end: &Finding) {
        leaks[0].notes.push(Note::new(Label::Limit, None, format!("in the end, {}", end.message)));
        self.add_leaks(run, leaks);
        self.has_used_up = true;
    }

    /// Whether it has no finding like this yet. A spoilt heap crashes in any call.
    pub(crate) fn is_news(&self, fault: Fault, finding: &Finding) -> bool {
        !self
            .found
            .iter()
            .any(|it| it.1 == Some(fault) && (fault == Fault::Crash || it.2.call == finding.call))
    }

    pub(crate) fn suspect(&mut self, run: usize, finding: &Finding) {
        let (case, run) = (self.case.name(), &self.case.runs[run].name);
        self.suspicion = Some(format!(
            "{case} failed at {run} after other cases, but not at the start of a job: {}",
            finding.message
        ));
    }

    pub(crate) fn add_ending(&mut self, run: usize, ending: Ending) {
        let ranks = self.case.runs[run].ranks;
        match ending {
            Ending::Lacks(what) => self.lacks = Some(what),
            Ending::Declined => self.endings.push((ranks, None)),
            Ending::Fault(fault, finding) => {
                match self.odd_datatype(run) {
                    Some(datatype) if fault != Fault::WrongResult => self.avoided.push(datatype),
                    _ => self.endings.push((ranks, Some(fault))),
                }
                self.suspicion = None;
                if self.is_news(fault, &finding) {
                    self.found.push((run, Some(fault), *finding));
                }
            }
        }
    }

    pub(crate) fn findings(&self) -> impl Iterator<Item = (&'a Run, &Finding)> {
        self.found.iter().map(|(run, _, finding)| (&self.case.runs[*run], finding))
    }

    pub(crate) fn unchecked(&self) -> Option<String> {
        Some(format!("{}, for want of {}", self.case.name(), self.lacks.as_ref()?))
    }

    pub(crate) fn note(&self) -> Option<String> {
        self.suspicion.clone()
    }

    pub(crate) fn finish(mut self, options: &Options) -> CaseReport {
        let mut report = CaseReport::new(self.case.name());
        let left_out = self.has_begun.iter().filter(|&&has_begun| !has_begun).count();
        report.runs = (self.has_begun.len() - left_out) as _;
        self.found.sort_by_key(|it| it.0);
        let first = self.found.first().map(|it| &self.case.runs[it.0].name);
        for (run, _, mut finding) in self.found {
            let name = &self.case.runs[run].name;
            if Some(name) != first {
                finding.notes.push(Note::new(Label::Run, None, name));
                finding.rerun = options.rerun(&report.name, name);
            }
            report.findings.push(finding);
        }
        if let Some(last) = report.findings.last_mut().filter(|_| left_out > 0) {
            let text = format!("{} of this case had to be left out", counted(left_out, "run"));
            last.notes.push(Note::new(Label::Limit, None, text));
        }
        report.verdict = Verdict::of(&report.findings, None);
        report.rerun = first.and_then(|run| options.rerun(&report.name, run));
        report.failing_run = first.cloned();
        report
    }
}
