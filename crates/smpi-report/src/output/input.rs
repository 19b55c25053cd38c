//! Reads a report, a baseline or the text of a suppressions file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;

use crate::report::FORMAT;
use crate::text::Plain;
use crate::{InputError, Report};

const MOST_MEBIBYTES_OF_REPORT: u64 = 512;

/// Opens a file that `--json` or `--write-baseline` wrote.
pub fn read_report(path: &Path) -> Result<Report, InputError> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object with a `format`")]
    struct Version {
        format: u64,
    }
    let text = read(path, MOST_MEBIBYTES_OF_REPORT)?;
    let refuse = |cause: serde_json::Error| {
        let text = cause.to_string().replace(&format!(" at line {} column", cause.line()), " at column");
        error(path, Some(cause.line()), &format!("not a report as --json writes it: {text}"))
    };
    let Version { format } = serde_json::from_str(&text).map_err(refuse)?;
    if !(1..=u64::from(FORMAT)).contains(&format) {
        let advice = if format == 0 { "" } else { "; a newer smpi wrote it, so upgrade or make it again" };
        let cause = format!("the report has format {format}, but this smpi reads format {FORMAT}{advice}");
        return Err(error(path, None, &cause));
    }
    serde_json::from_str(&text).map_err(refuse)
}

pub(super) fn read(path: &Path, most_mebibytes: u64) -> Result<String, InputError> {
    let limit = most_mebibytes << 20;
    let too_large = || io::Error::other(format!("it is larger than {most_mebibytes} MiB"));
    let read = || {
        let file = File::open(path)?;
        if file.metadata()?.len() > limit {
            return Err(too_large());
        }
        let text = io::read_to_string(file.take(limit + 1))?;
        if text.len() as u64 > limit { Err(too_large()) } else { Ok(text) }
    };
    let text = read().map_err(|cause| error(path, None, &format!("cannot read it: {cause}")))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The `cause` may quote the file.
pub(super) fn error(path: &Path, line: Option<usize>, cause: &str) -> InputError {
    let line = line.filter(|&line| line > 0).map(|line| line as u64);
    InputError::new(path.display().to_string(), line, Plain(cause).to_string())
}
