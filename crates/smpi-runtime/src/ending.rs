//! Why a job has ended before its last run did.

use nix::sys::signal::Signal;
use smpi_leakcheck::Contents;
use smpi_report::{Check, Finding, Label, Note};

use crate::catalogue::Run;
use crate::finding;
use crate::job::Job;
use crate::library::{Family, Library};

pub(crate) enum Ending {
    /// The library does not have this, such as a function.
    Lacks(String),
    /// The algorithm is not made for the call.
    Declined,
    Fault(Fault, Box<Finding>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    WrongResult,
    Error,
    Crash,
    Hang,
}

impl Ending {
    /// None if the job has ended by its own will. `run` is the one that began last.
    pub(crate) fn of(library: &Library, job: &Job, run: &Run) -> Option<Ending> {
        let first = |name| job.all(name).min_by_key(|event| event.rank);
        let fault = |fault, finding| Some(Ending::Fault(fault, Box::new(finding)));
        let collective = run.call().map(|call| call.function());
        if let Some(wrong) = first("wrong") {
            let [word, found, expected] = [1, 2, 3].map(|field| wrong.number(field));
            let difference = Contents::difference(word as isize, found as u32, expected as u32);
            let message = format!("in the {} buffer, {difference}", wrong.text(0));
            return fault(Fault::WrongResult, finding(Check::Result, message, &collective?, [wrong.rank]));
        }
        if let Some(unmet) = first("unmet") {
            let message = format!("`{}` does not hold", unmet.text(0));
            return fault(Fault::WrongResult, finding(Check::Result, message, unmet.text(1), [unmet.rank]));
        }
        if job.is_done() {
            return None;
        }
        // The ranks that come later may only suffer from the first.
        let (error, crash) = (job.all("error").next(), job.all("crash").next());
        if let Some(error) = error {
            let message = format!("a correct call fails: {}", error.text(1).trim());
            return fault(Fault::Error, finding(Check::Result, message, error.text(0), []));
        }

        let in_call = job.status.calls().next().map(|(_, call)| call);
        let named = crash.map(|it| it.text(0)).filter(|it| !it.is_empty());
        let call = named.or(in_call).or(collective.as_deref()).unwrap_or_default();
        let printed = job.printed();
        let is_simulated = library.family == Family::SimGrid;
        if job.has_hung || is_simulated && printed.contains("Deadlock detected") {
            let ranks = job.status.calls().filter(|it| it.1 == call).map(|it| it.0);
            return fault(
                Fault::Hang,
                finding(Check::Deadlock, "the call never returns".into(), call, ranks),
            );
        }
        if let Some(refusal) = refusal_in(&printed).filter(|_| is_simulated) {
            return Some(refusal);
        }
        let message = match crash.and_then(|it| Signal::try_from(it.number(1) as i32).ok()) {
            Some(signal) => format!("the call crashes with {signal}"),
            None => "the call ends the job".into(),
        };
        let mut finding = finding(Check::Result, message, call, []);
        finding
            .notes
            .extend(job.first_printed().into_iter().map(|line| Note::new(Label::Printed, None, line)));
        fault(Fault::Crash, finding)
    }
}

/// SimGrid aborts where others return an error. This tells from its last words whether it only refused.
fn refusal_in(printed: &str) -> Option<Ending> {
    match printed.rsplit_once("Not yet implemented: P") {
        Some((_, rest)) => Some(Ending::Lacks(rest.split('.').next()?.to_owned())),
        None if printed.contains("diskless host") => Some(Ending::Lacks("a disk".into())),
        None => printed.contains("can't be used").then_some(Ending::Declined),
    }
}
