//! Finds LLVM's coverage tools. Only those of rustc's own major version can read its counters.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::binary::output_of;

pub(super) struct Tools {
    pub(super) cov: PathBuf,
    pub(super) profdata: PathBuf,
}

impl Tools {
    pub(super) fn find() -> Result<Tools> {
        let rustc = |arguments: &[&str]| output_of(Command::new("rustc").args(arguments));
        let about = rustc(&["-vV"])?;
        let major = major_version(&about).context("`rustc -vV` gives no LLVM version")?;
        let rustup_folder = Path::new(rustc(&["--print", "target-libdir"])?.trim()).with_file_name("bin");
        let find = |name: &str| {
            let mut tried = String::new();
            for tool in [rustup_folder.join(name), format!("{name}-{major}").into(), name.into()] {
                // llvm-profdata takes `--version` only after a subcommand in some releases.
                let subcommand = (name == "llvm-profdata").then_some("merge");
                let about = output_of(Command::new(&tool).args(subcommand).arg("--version"));
                let verdict = match about.as_deref().map(major_version) {
                    Ok(Some(found)) if found == major => return Ok(tool),
                    Ok(Some(found)) => format!("is of LLVM {found}"),
                    Ok(None) => "gives no version".to_owned(),
                    Err(error) => error.root_cause().to_string(),
                };
                tried += &format!("\n  {}: {verdict}", tool.display());
            }
            bail!(
                "cannot find {name} of LLVM {major}, which rustc uses; tried{tried}\n\
                 run `rustup component add llvm-tools`, or put conda-forge's `llvm-tools={major}` on the PATH"
            )
        };
        Ok(Tools { cov: find("llvm-cov")?, profdata: find("llvm-profdata")? })
    }
}

/// From `LLVM version: 22.1.2`, as rustc writes it, or the same without the colon.
fn major_version(about: &str) -> Option<u32> {
    about.split_once("LLVM version")?.1.trim_start_matches([':', ' ']).split('.').next()?.parse().ok()
}
