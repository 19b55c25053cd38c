//! Reads the text of a baseline or a suppressions file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::InputError;

use crate::text::Plain;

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
