//! Where a report goes: the terminal, files and the exit status. Every command that has one ends here.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use smpi_leakcheck::Report;

#[derive(clap::Args, Default, PartialEq)]
pub struct Output {
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
}

impl Output {
    /// Writes the files, and the text to `stream`: standard error where a user's program owns standard output.
    pub fn deliver(&self, report: &Report, stream: impl Write) -> Result<ExitCode> {
        print_to(stream, &report.to_string())?;
        if let Some(path) = &self.json {
            fs::write(path, report.to_json()).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(report.verdict.exit_status().into())
    }
}

/// Writes `text`. A reader that has had enough, such as `head`, is no error.
pub fn print_to(mut stream: impl Write, text: &str) -> io::Result<()> {
    stream
        .write_all(text.as_bytes())
        .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
