//! The list of lines that no case has to run. An entry names its line by file and text, so that the line may move.

use std::fs;

use anyhow::{Context, Result, bail};

use super::Line;
use crate::{CORE_SOURCE, workspace_root};

pub(super) const EXCUSES: &str = "harness/unreached.txt";

/// The entries that no line has taken yet.
pub(super) struct Excuses(Vec<Excuse>);

/// The reason why one line is never run.
pub(super) struct Excuse {
    pub(super) file: String,
    pub(super) text: String,
    reason: String,
    /// Its line in the list.
    pub(super) listed_at: usize,
}

impl Excuses {
    pub(super) fn read() -> Result<Excuses> {
        let list = fs::read_to_string(workspace_root().join(EXCUSES));
        Excuses::parse(&list.with_context(|| format!("cannot read {EXCUSES}"))?)
    }

    fn parse(list: &str) -> Result<Excuses> {
        let (mut excuses, mut reason) = (Vec::new(), "");
        for (listed_at, line) in (1..).zip(list.trim_start_matches('\u{feff}').lines().map(str::trim)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if let Some(next) = line.strip_prefix("because") {
                reason = next.trim();
                continue;
            }
            let Some((file, text)) = line.split_once(':').filter(|(file, _)| file.ends_with(".rs")) else {
                bail!("{EXCUSES}:{listed_at}: expected `because REASON` or `FILE.rs: TEXT OF THE LINE`");
            };
            if reason.is_empty() {
                bail!("{EXCUSES}:{listed_at}: no `because REASON` comes before this line");
            }
            let file = format!("{CORE_SOURCE}/{file}");
            excuses.push(Excuse { file, text: text.trim().to_owned(), reason: reason.to_owned(), listed_at });
        }
        Ok(Excuses(excuses))
    }

    /// The reason for `line`. An entry serves once, so a new line with the same text needs its own.
    pub(super) fn take(&mut self, line: &Line) -> Option<String> {
        let position = self.0.iter().position(|it| it.file == line.file && it.text == line.text)?;
        Some(self.0.remove(position).reason)
    }

    pub(super) fn unused(self) -> Vec<Excuse> {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_excuses_one_line_wherever_it_is_and_is_stale_otherwise() {
        let list = "\u{feff}# Note\r\nbecause it cannot be\r\n\tmpi.rs: a::b();\r\n\r\n  replay.rs: c();\r\n";
        let mut excuses = Excuses::parse(list).unwrap();
        let mut reason_for = |file: &str, number| {
            let file = format!("{CORE_SOURCE}/{file}");
            excuses.take(&Line { file, number, text: "a::b();".into(), is_run: false })
        };
        assert_eq!(reason_for("replay.rs", 1), None);
        assert_eq!(reason_for("mpi.rs", 70).as_deref(), Some("it cannot be"));
        assert_eq!(reason_for("mpi.rs", 71), None);
        assert_eq!(Vec::from_iter(excuses.unused().iter().map(|excuse| excuse.listed_at)), [5]);
    }

    #[test]
    fn an_entry_needs_a_file_and_a_reason() {
        for (list, cause) in [("\nmpi.rs: a();", ":2: no `because"), ("because so\na::b();", ":2: expected")]
        {
            let error = Excuses::parse(list).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
