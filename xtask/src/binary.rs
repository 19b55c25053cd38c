//! Builds and runs the programs that tasks need.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::workspace_root;

/// Builds the `smpi` command with the cargo `profile`, and returns its path.
pub fn build_smpi(profile: &str) -> Result<PathBuf> {
    // With an example, features resolve as they did for this task, so its libraries serve again.
    let example = (profile == "dev").then_some("--example=xtask");
    build(cargo().args(["build", "--bin=smpi", "--profile", profile]).args(example), "smpi")
}

/// The cargo that built this task, in the workspace.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace_root());
    cargo
}

/// Runs a cargo command that builds the executable `target`, and returns its path.
pub fn build(cargo: &mut Command, target: &str) -> Result<PathBuf> {
    let cargo = cargo.args(["--message-format", "json-render-diagnostics"]).stderr(Stdio::inherit());
    let output = cargo.output().context("cannot run cargo")?;
    ensure!(output.status.success(), "{target} does not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut built = messages.flatten().filter(|message| message["target"]["name"] == target);
    built.find_map(|it| it["executable"].as_str().map(PathBuf::from)).context("cargo names no executable")
}

/// What `command` prints. If it fails, that is in the error.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{program} ended with {}\n{printed}{errors}", output.status);
    Ok(printed.into_owned())
}
