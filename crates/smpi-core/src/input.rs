//! The one error for bad input files.

use std::fmt;

/// A fault in a platform file, a hostfile or a trace. Prints as `file:line: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputError {
    /// The file, as the user named it.
    pub file: String,
    /// The line, counted from 1, unless the fault is in the file as a whole.
    pub line: Option<u64>,
    /// What is wrong.
    pub cause: String,
}

impl InputError {
    /// An error in `file`, at `line` if there is one.
    pub fn new(file: impl Into<String>, line: Option<u64>, cause: impl Into<String>) -> Self {
        Self { file: file.into(), line, cause: cause.into() }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}:{line}: {}", self.file, self.cause),
            None => write!(formatter, "{}: {}", self.file, self.cause),
        }
    }
}

impl std::error::Error for InputError {}

/// User text as a message shows it: in backquotes, with control characters escaped, and cut if long.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    let shown: String = text.chars().take(LONGEST).collect();
    let cut = if shown.len() < text.len() { "..." } else { "" };
    format!("`{}{cut}`", shown.escape_debug())
}

/// The end of a message about an unknown `word`: a question naming the nearest candidate, if one is near.
pub(crate) fn suggestion<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> String {
    // Edit distance is quadratic, and nobody mistypes at this length.
    const LONGEST: usize = 256;
    if word.len() > LONGEST {
        return String::new();
    }
    let word = word.to_ascii_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len() <= LONGEST)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.as_ref().to_ascii_lowercase()), candidate))
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, candidate)| 2 * distance <= word.len().max(candidate.as_ref().len()))
        .map_or_else(String::new, |(_, candidate)| format!("; did you mean {}?", quoted(candidate.as_ref())))
}
