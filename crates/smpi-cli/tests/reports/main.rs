//! The report flags that every command shares: baselines, suppressions and the file formats.

mod baselines;
mod command;
mod formats;
mod released;
mod samples;
mod suites;
mod suppressions;

use std::fs;
use std::process::ExitCode;

use clap::Parser;
use serde_json::Value;
use smpi_leakcheck::Report;
use smpi_report::output::Output;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    output: Output,
}

struct Delivered {
    status: u8,
    text: String,
    json: Value,
}

/// Delivers `report` as a command would. `input` is a flag and the text of its file.
fn deliver(report: &Value, input: Option<(&str, &str)>, flags: &[&str]) -> Result<Delivered, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let mut words = vec!["smpi".to_owned(), "--json".to_owned(), path("out.json")];
    if let Some((flag, text)) = input {
        fs::write(path("input"), text).unwrap();
        words.extend([flag.to_owned(), path("input")]);
    }
    words.extend(flags.iter().map(ToString::to_string));
    let first_line = |error: clap::Error| error.to_string().lines().next().unwrap().replace(&path(""), "");
    let Arguments { output } = Arguments::try_parse_from(words).map_err(first_line)?;

    let (report, mut text) = (serde_json::from_value::<Report>(report.clone()).unwrap(), Vec::new());
    let status = output.deliver(&report, &mut text).unwrap();
    Ok(Delivered {
        status: (0..4).find(|&number| ExitCode::from(number) == status).unwrap(),
        text: String::from_utf8(text).unwrap().replace(&path(""), ""),
        json: serde_json::from_slice(&fs::read(path("out.json")).unwrap()).unwrap(),
    })
}

impl Delivered {
    /// The lines of the findings in one list of the JSON.
    fn lines(&self, list: &str) -> Vec<u64> {
        self.json[list].as_array().into_iter().flatten().map(|it| it["line"].as_u64().unwrap()).collect()
    }
}
