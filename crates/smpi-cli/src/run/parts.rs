//! A job of several programs, as mpiexec takes it: `-n 1 master : -n 3 worker`.

use std::ffi::OsString;

use anyhow::{Context, Result, bail};

const COUNT_FLAGS: [&str; 4] = ["-n", "-np", "--n", "--np"];

pub(super) struct Parts {
    pub(super) first: Vec<OsString>,
    /// The other commands, each with its first rank.
    pub(super) later: Vec<(u32, Vec<OsString>)>,
    /// Those of all parts.
    pub(super) ranks: usize,
}

/// Splits `words` at each `:`. `ranks` is the count of the first part, if one is given.
pub(super) fn split(words: &[OsString], ranks: Option<u32>, usual_ranks: usize) -> Result<Parts> {
    let mut parts = words.split(|word| word == ":");
    let first = parts.next().unwrap_or_default().to_vec();
    let (mut later, mut total) = (Vec::new(), ranks.unwrap_or(1));
    for part in parts {
        let (count, command) = match part {
            [flag, count, command @ ..] if COUNT_FLAGS.iter().any(|known| flag == known) => {
                let number =
                    count.to_str().and_then(|text| text.parse().ok()).filter(|&count: &u32| count > 0);
                (number.with_context(|| format!("`{}` is no number of ranks", count.display()))?, command)
            }
            _ => (1, part),
        };
        match command.first() {
            None => bail!("a program must follow each `:`"),
            Some(word) if word.as_encoded_bytes().starts_with(b"-") => {
                bail!(
                    "`{}` cannot follow a `:`; only -n can, and the other options come first",
                    word.display()
                )
            }
            Some(_) => later.push((total, command.to_vec())),
        }
        total = total.checked_add(count).context("the parts have too many ranks")?;
    }
    let ranks = if ranks.is_none() && later.is_empty() { usual_ranks } else { total as usize };
    Ok(Parts { first, later, ranks })
}
