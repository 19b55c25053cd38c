//! `smpi cc`, `smpi c++` and `smpi prefix`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::{env, io, iter};

use anyhow::{Context, Result};
use smpi_program::{Language, Toolchain};

use crate::output::print_to;

/// Flags that ask for the command instead of running it. Build systems learn the paths this way.
const SHOW: [&str; 5] = ["-show", "-compile_info", "-compile-info", "-link_info", "-link-info"];

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// The compiler's arguments; -show prints the command instead
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn toolchain() -> Result<Toolchain> {
    Ok(Toolchain::prepare(&env::current_exe()?)?)
}

pub fn run(language: Language, Arguments { words }: Arguments) -> Result<ExitCode> {
    let (shows, words): (Vec<_>, Vec<_>) =
        words.into_iter().partition(|word| SHOW.iter().any(|flag| word == flag));
    let mut command = toolchain()?.compiler(language, &words);
    if shows.is_empty() {
        let error = command.exec();
        return Err(error)
            .with_context(|| format!("cannot run the compiler `{}`", command.get_program().display()));
    }
    let words =
        iter::once(command.get_program()).chain(command.get_args()).map(|word| word.to_string_lossy());
    let line: Vec<_> = words.map(|word| quoted(&word)).collect::<Result<_>>()?;
    print_to(io::stdout(), &(line.join(" ") + "\n"))?;
    Ok(ExitCode::SUCCESS)
}

pub fn print_prefix() -> Result<ExitCode> {
    print_to(io::stdout(), &format!("{}\n", toolchain()?.prefix().display()))?;
    Ok(ExitCode::SUCCESS)
}

/// Quotes no more than it must, since most of those who read the line only split it at spaces.
fn quoted(word: &str) -> Result<String> {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_+=,./:@".contains(c));
    Ok(if is_plain { word.to_owned() } else { shlex::try_quote(word)?.into_owned() })
}
