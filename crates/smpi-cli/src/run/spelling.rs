//! Lets clap read smpirun's flags, which are long but have one dash.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, Command, Parser};

use super::launcher::{PAIR, UNSUPPORTED};

/// Parses `words`, with `-flag` for `--flag`. The first word that is no flag starts the program's own, if any.
///
/// As under smpirun, `--cfg=` and `--log=` count even after the program. Clap's errors and help end the process.
pub fn parse<T: Parser>(words: Vec<OsString>) -> Result<T> {
    Ok(T::parse_from(regular::<T>(words)?))
}

/// The command's name, each flag as `--name` or `--name=value`, then `--` and the program.
pub fn regular<T: Parser>(words: Vec<OsString>) -> Result<Vec<OsString>> {
    let mut command = T::command();
    command.build();
    let mut regular = vec![OsString::from(command.get_name())];
    let mut words = words.into_iter().peekable();
    let takes_program = command.get_positionals().any(|word| matches!(word.get_action(), ArgAction::Append));
    let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    while let Some(word) = words.next_if(|word| is_flag(word) || !takes_program) {
        if !is_flag(&word) {
            regular.push(word);
            continue;
        }
        let Some(word) = word.to_str() else { bail!("the option `{}` is not UTF-8", word.display()) };
        if word == "--" {
            break;
        }
        let (typed, value) =
            word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value.into())));
        let flag = find(&command, typed)?;
        let mut spelled = OsString::from(format!("--{}", flag.get_long().unwrap_or_default()));
        // Joined to its flag, a value may start with a dash.
        if let Some(value) = value.or_else(|| words.next_if(|_| flag.get_action().takes_values())) {
            let is_half = flag.get_value_names().is_some_and(|names| names[0] == PAIR)
                && !value.as_encoded_bytes().contains(&b'=');
            spelled.extend(["=".into(), value]);
            spelled.extend(words.next_if(|_| is_half).into_iter().flat_map(|second| ["=".into(), second]));
        }
        regular.push(spelled);
    }
    let is_ours = |word: &OsString| {
        [b"--cfg=", b"--log="].iter().any(|flag| word.as_encoded_bytes().starts_with(*flag))
    };
    let (ours, programs): (Vec<_>, Vec<_>) = words.partition(is_ours);
    Ok(regular.into_iter().chain(ours).chain(["--".into()]).chain(programs).collect())
}

fn find<'c>(command: &'c Command, typed: &str) -> Result<&'c Arg> {
    let wanted = match typed.trim_start_matches('-') {
        "h" => "help",
        "v" | "V" => "version",
        name => name,
    };
    let names = || {
        command.get_arguments().flat_map(|flag| {
            flag.get_long()
                .into_iter()
                .chain(flag.get_all_aliases().into_iter().flatten())
                .map(move |name| (name, flag))
        })
    };
    if let Some((_, flag)) = names().find(|(name, _)| *name == wanted) {
        return Ok(flag);
    }
    if let Some((_, advice)) = UNSUPPORTED.iter().find(|(names, _)| names.contains(&wanted)) {
        bail!("`{typed}` is not supported; {advice}");
    }
    let dashes = if typed.starts_with("--") { "--" } else { "-" };
    let nearest = names()
        .filter(|(_, flag)| !flag.is_hide_set())
        .map(|(name, _)| (strsim::osa_distance(&wanted.to_lowercase(), name), name))
        .min();
    match nearest.filter(|(distance, name)| 2 * distance <= name.len()) {
        Some((_, name)) => bail!("unknown option `{}`; did you mean `{dashes}{name}`?", typed.escape_debug()),
        None => bail!("unknown option `{}`; `{command} --help` lists them", typed.escape_debug()),
    }
}
