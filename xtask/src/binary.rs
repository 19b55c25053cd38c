//! Builds the `smpi` command, for the tasks that run it as a user would.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::workspace_root;

/// Builds it with the cargo `profile`, and returns its path.
pub fn build_smpi(profile: &str) -> Result<PathBuf> {
    let output = Command::new(env!("CARGO"))
        .args(["build", "--bin=smpi", "--message-format", "json-render-diagnostics", "--profile", profile])
        // With an example, features resolve as they did for this task, so its libraries serve again.
        .args((profile == "dev").then_some("--example=xtask"))
        .current_dir(workspace_root())
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "smpi does not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut built = messages.flatten().filter(|message| message["target"]["name"] == "smpi");
    built.find_map(|it| it["executable"].as_str().map(PathBuf::from)).context("cargo names no executable")
}
