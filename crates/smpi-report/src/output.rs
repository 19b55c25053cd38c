//! Where a report goes: past baselines and suppressions, to the terminal, files and the exit status.

mod baseline;
mod checkout;
mod comparison;
mod destination;
mod flags;
mod html;
mod input;
mod junit;
mod lookup;
mod markdown;
mod nearby;
mod paths;
mod sarif;
mod sources;
mod suppressions;
mod topic;
mod triage;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anstream::AutoStream;
use anstream::stream::{AsLockedWrite, RawStream};
use anyhow::{Result, bail};

pub use self::comparison::{Comparison, Ranking};
pub use self::destination::Destination;
pub use self::input::read_report;
pub use self::paths::Paths;
use self::triage::Triage;
use crate::Report;

/// The report flags of a command, to be flattened into its arguments.
///
/// Parsing them reads their files and tries their paths, so a mistake shows before the run.
#[derive(Default)]
pub struct Output {
    files: Vec<(Format, Destination)>,
    paths: Paths,
    triage: Triage,
}

/// Where the text goes. It gets colours if it is a terminal, unless `NO_COLOR` is set.
pub trait Stream: RawStream + AsLockedWrite {}

impl<S: RawStream + AsLockedWrite> Stream for S {}

#[derive(Clone, Copy)]
enum Format {
    Json,
    Html,
    Junit,
    Sarif,
    Markdown,
    Baseline,
    Suppressions,
}

impl Output {
    /// Whether none of its flags was given.
    pub fn is_plain(&self) -> bool {
        let Triage { is_strict, ignored, suppressions, baseline } = &self.triage;
        self.files.is_empty()
            && !is_strict
            && ignored.is_empty()
            && suppressions.is_empty()
            && baseline.is_none()
    }

    /// Whether misuse is switched off, so that nothing need look for it.
    pub fn ignores_misuse(&self) -> bool {
        self.triage.ignored.iter().any(|topic| matches!(topic, topic::Topic::Check(crate::Check::Misuse)))
    }

    /// Whether a format goes to standard output, so that nothing else may.
    pub fn takes_standard_output(&self) -> bool {
        self.files.iter().any(|(_, to)| *to == Destination::StandardOutput)
    }

    /// The files that the flags read and write. A command adds its own, before it starts.
    pub fn paths(&self) -> Paths {
        self.paths.clone()
    }

    /// Writes the files, and the text to `stream`: standard error where a user's program owns standard output.
    pub fn deliver(&self, report: &Report, stream: impl Stream) -> Result<ExitCode> {
        let mut report = report.clone();
        self.triage.reopen(&mut report);
        if !self.is_plain() {
            // A report from another machine knows its own files best.
            let findings = || report.listed().map(|(_, finding)| finding).chain(&report.remarks);
            let (paths, lines) = (checkout::paths(findings()), sources::missing_lines(findings()));
            report.checkout_paths = paths.into_iter().chain(report.checkout_paths).collect();
            report.source_lines = lines.into_iter().chain(report.source_lines).collect();
        }
        let kept = self.baseline_to_keep(&report);
        report.notes.extend(kept.map(|file| {
            format!(
                "{file} is left as it was, since this run stopped early or left out some of its cases or jobs"
            )
        }));
        self.triage.apply(&mut report);

        // One file that cannot be written must not cost the others, or the text.
        let files = self.files.iter().filter(|(_, to)| kept.is_none_or(|file| !to.replaces(Path::new(file))));
        let write = |(format, to): &(Format, Destination)| format.write(&report, to).err();
        let errors: Vec<_> = files.filter_map(write).map(|error| format!("{error:#}")).collect();
        let text = format!("{:#}", nearby::with_short_paths(&report));
        if self.takes_standard_output() {
            print_to(anstream::stderr(), &text)?;
        } else {
            print_to(AutoStream::auto(stream), &text)?;
        }
        if !errors.is_empty() {
            bail!("{}", errors.join("; "));
        }
        Ok(report.verdict.exit_status().into())
    }

    /// The baseline's file, if `report` is to replace it but would lose some of what it holds.
    fn baseline_to_keep(&self, report: &Report) -> Option<&str> {
        let baseline = self.triage.baseline.as_ref()?;
        let is_renewed = self.files.iter().any(|(_, to)| to.replaces(Path::new(&baseline.file)));
        (is_renewed && !baseline.is_covered_by(report)).then_some(&baseline.file)
    }
}

impl Format {
    fn write(self, report: &Report, to: &Destination) -> Result<()> {
        match self {
            Format::Baseline => to.write(&baseline::render(report)),
            Format::Suppressions => to.write(&suppressions::render(report)),
            Format::Json => to.write(&report.to_json()),
            Format::Html => to.write(&html::render(report)),
            Format::Junit => to.write(&junit::render(&nearby::with_short_paths(report))),
            Format::Sarif => to.write_with(|out| sarif::write(report, out)),
            Format::Markdown => to.write(&markdown::render(&nearby::with_short_paths(report))),
        }
    }
}

/// Writes `text`. A reader that has had enough, such as `head`, is no error.
pub fn print_to(mut stream: impl Write, text: &str) -> io::Result<()> {
    forgive_closed_pipe(stream.write_all(text.as_bytes()).and_then(|()| stream.flush()))
}

fn forgive_closed_pipe(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
