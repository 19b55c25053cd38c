//! The report flags, and their checks.

use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::baseline::Baseline;
use super::topic::Topic;
use super::triage::Triage;
use super::{Format, Output, Paths, suppressions};

#[derive(Args)]
#[command(next_help_heading = "Report")]
struct Flags {
    /// Write the report as JSON (any FILE below may be `-`, for standard output)
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the report as SARIF 2.1
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Write a Markdown summary for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Fail on remarks too, such as memory that is still reachable at exit
    #[arg(long)]
    strict: bool,
    /// Fail only on findings that are new or larger than in this earlier JSON report
    #[arg(long, value_name = "REPORT", help_heading = "Known findings")]
    baseline: Option<PathBuf>,
    /// Write the findings as a small, sorted baseline, to commit
    #[arg(long, value_name = "FILE", help_heading = "Known findings")]
    write_baseline: Option<PathBuf>,
    /// Excuse the findings that this TOML file describes; may be repeated
    #[arg(long, value_name = "TOML", help_heading = "Known findings")]
    suppressions: Vec<PathBuf>,
    /// Write a suppression for each finding that is not excused, with its `at_most`
    #[arg(long, value_name = "FILE", help_heading = "Known findings")]
    write_suppressions: Option<PathBuf>,
    /// Switch off leaks and growth of these kinds, such as `memory,group`, or whole checks, such as `growth`
    #[arg(long, value_name = "KIND", value_delimiter = ',', help_heading = "Known findings")]
    ignore: Vec<Topic>,
}

impl Flags {
    fn open(self) -> Result<Output> {
        let Flags { json, html, junit, sarif, markdown, strict, baseline, suppressions, ignore, .. } = self;
        let mut triage = Triage { is_strict: strict, ignored: ignore, ..Triage::default() };
        triage.baseline = baseline.as_deref().map(Baseline::read).transpose()?;
        for path in &suppressions {
            triage.suppressions.extend(suppressions::read(path)?);
        }

        let mut paths = Paths::default();
        let mut files = Vec::new();
        paths.add_inputs(&suppressions)?;
        // A new report in place of the baseline is how a baseline is renewed.
        for (format, path) in [(Format::Json, json), (Format::Baseline, self.write_baseline)] {
            let Some(path) = path else { continue };
            files.push((format, paths.add_output(&path)?));
        }
        baseline.iter().for_each(|path| paths.add_renewable_input(path));
        for (format, path) in [
            (Format::Html, html),
            (Format::Junit, junit),
            (Format::Sarif, sarif),
            (Format::Markdown, markdown),
            (Format::Suppressions, self.write_suppressions),
        ] {
            let Some(path) = path else { continue };
            files.push((format, paths.add_output(&path)?));
        }
        Ok(Output { files, paths, triage })
    }
}

impl Args for Output {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command).next_help_heading(None)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Output::augment_args(command)
    }
}

impl FromArgMatches for Output {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Output, clap::Error> {
        let refusal = |error| clap::Error::raw(ErrorKind::ValueValidation, format!("{error:#}"));
        Flags::from_arg_matches(matches)?.open().map_err(refusal)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Output::from_arg_matches(matches).map(|output| *self = output)
    }
}
