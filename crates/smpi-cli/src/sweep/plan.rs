//! One run of a sweep: its command and variables, and how a user repeats it.

use std::ffi::OsString;
use std::{env, io, iter};

use smpi_report::{Finding, Job, Lengths};
use smpi_watch::quoted;

/// What is swept.
pub struct Subject {
    /// The program and its arguments, or under `smpi watch` the whole command.
    pub command: Vec<OsString>,
    /// On the simulator, the flags of `smpi run` that every run gets, and those that only a plain one does.
    pub flags: Option<(Vec<OsString>, Vec<OsString>)>,
    /// As `--own`.
    pub own: Vec<String>,
    /// As `--ignore misuse`.
    pub ignores_misuse: bool,
    /// Whether to send the first run's standard output to standard error.
    pub diverts_output: bool,
}

#[derive(Clone)]
pub(super) struct Plan {
    pub(super) ranks: Option<u32>,
    /// Under `--vary`, 0 for the short run and 1 for the long.
    pub(super) length: usize,
    pub(super) twist: Option<Twist>,
}

/// How a run differs from the plain one.
#[derive(Clone)]
pub(super) enum Twist {
    Seed(u64),
    Fault { key: String, turn: u64, site: Box<Finding> },
}

impl Plan {
    pub(super) fn plain(ranks: Option<u32>, length: usize) -> Plan {
        Plan { ranks, length, twist: None }
    }

    pub(super) fn variables(&self, vary: Option<&Lengths>) -> Vec<(String, String)> {
        let mut variables =
            Vec::from_iter(vary.map(|vary| (vary.name.clone(), vary.values[self.length].clone())));
        if let Some(Twist::Fault { key, turn, .. }) = &self.twist {
            variables.push(smpi_probe::sweep::fault(key, *turn));
        }
        variables
    }

    /// The command to watch.
    pub(super) fn command(&self, subject: &Subject, vary: Option<&Lengths>) -> io::Result<Vec<OsString>> {
        let start = match subject.flags {
            Some(_) => iter::once(env::current_exe()?.into()).chain(self.smpi_words(subject)).collect(),
            None => Vec::new(),
        };
        let dashes = subject.flags.is_some().then(|| "--".into());
        Ok(start.into_iter().chain(dashes).chain(self.program(subject, vary)).collect())
    }

    /// Tells `job` from the other runs of the same program, and gives it the command that repeats this one.
    pub(super) fn name(&self, mut job: Job, subject: &Subject, vary: Option<&Lengths>) -> Job {
        let mut settings =
            Vec::from_iter(self.variables(vary).iter().map(|(name, value)| format!("{name}={value}")));
        let mut test = Vec::from_iter(job.test.take().into_iter().chain(vary.and(settings.first().cloned())));
        let mut words = Vec::from_iter(iter::once("smpi".into()).chain(self.smpi_words(subject)));
        let mut program = self.program(subject, vary);
        if let Some(Twist::Fault { turn, site, .. }) = &self.twist {
            let caller = site.identifying_frames().first().map_or("", |frame| &frame.function);
            let again = if *turn > 1 { " the second time" } else { "" };
            test.push(format!("{} fails{again} in {caller}, line {}", site.call, site.place.line));
        } else if let Some(Lengths { name, values: [short, long], .. }) = vary {
            // Growth shows only beside the other length.
            words.push(format!("--vary={name}={short},{long}").into());
            (settings, program) = (Vec::new(), subject.command.clone());
        }
        words.extend(iter::once("--".into()).chain(program));
        settings.push(quoted(&words));
        job.test = (!test.is_empty()).then(|| test.join(", "));
        job.rerun = Some(settings.join(" "));
        job
    }

    fn smpi_words(&self, subject: &Subject) -> Vec<OsString> {
        let own = subject.own.iter().map(|pattern| format!("--own={pattern}").into());
        let Some((of_all, of_plain)) = &subject.flags else {
            return iter::once("watch".into()).chain(own).collect();
        };
        let mut words = vec!["run".into()];
        words.extend(self.ranks.into_iter().flat_map(|ranks| ["-np".into(), ranks.to_string().into()]));
        words.extend(of_all.iter().cloned().chain(own));
        match self.twist {
            None => words.extend(of_plain.iter().cloned()),
            Some(Twist::Seed(seed)) => words.push(format!("--seed={seed}").into()),
            Some(Twist::Fault { .. }) => {}
        }
        words
    }

    fn program(&self, subject: &Subject, vary: Option<&Lengths>) -> Vec<OsString> {
        let Some(Lengths { name, values, .. }) = vary else { return subject.command.clone() };
        let filled = |word: &OsString| match word.to_str() {
            Some(word) => word.replace(&format!("{{{name}}}"), &values[self.length]).into(),
            None => word.clone(),
        };
        subject.command.iter().map(filled).collect()
    }
}
