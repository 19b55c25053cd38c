//! A job of several programs, as mpiexec takes it: `-n 1 master : -n 3 worker`.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use smpi_program::Part;

use super::launcher::PartOptions;
use super::{Options, spelling};

pub(super) struct Parts {
    pub(super) first: Part,
    pub(super) later: Vec<Part>,
    /// Those of all parts.
    pub(super) ranks: usize,
}

/// What may follow a `:`.
#[derive(Parser)]
#[command(name = "smpi run", disable_help_flag = true, args_override_self = true)]
struct Later {
    #[arg(long, aliases = ["n", "c"])]
    np: Option<String>,
    #[command(flatten)]
    options: PartOptions,
    command: Vec<OsString>,
}

/// Splits the program's words at each `:`.
pub(super) fn split(options: &Options, usual_ranks: usize) -> Result<Parts> {
    let mut parts = options.program.split(|word| word == ":");
    let first = options.part.part(&options.job, 0, parts.next().unwrap_or_default())?;
    let ranks = options.machine.ranks()?.or(options.part.slots()?);
    let (mut later, mut total) = (Vec::new(), ranks.unwrap_or(1));
    for words in parts {
        let regular = spelling::regular::<Later>(words.to_vec()).context(
            "only -n, -env, -x, -wdir and -host can follow a `:`, and the other options come first",
        )?;
        let part = Later::parse_from(regular);
        ensure!(!part.command.is_empty(), "a program must follow each `:`");
        let number = |text: String| {
            text.parse()
                .ok()
                .filter(|&count| count > 0)
                .with_context(|| format!("`{text}` is no number of ranks"))
        };
        let count = part.np.map(number).transpose()?.or(part.options.slots()?).unwrap_or(1);
        later.push(part.options.part(&options.job, total, &part.command)?);
        total = total.checked_add(count).context("the parts have too many ranks")?;
    }
    let ranks = if ranks.is_none() && later.is_empty() { usual_ranks } else { total as usize };
    Ok(Parts { first, later, ranks })
}
