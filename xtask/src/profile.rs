//! `cargo xtask profile`: a dhat profile of one case.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Error, Result, bail};
use smpi_harness::Selection;
use smpi_harness::trials::COMMAND;

const TOP_SITES: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// The case, such as coll/reduce/scatter_gather
    case: String,
    /// Profile this run, in place of the smallest failing one or those that the snapshot shows
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// Look for that run in the large grid
    #[arg(long)]
    full: bool,
}

pub fn run(Arguments { case, run, full }: Arguments) -> Result<ExitCode> {
    let selection = Selection { filter: Some(case), list: false, full, run };
    let cases = selection.cases().map_err(Error::msg)?;
    let [case] = &cases[..] else {
        bail!("{} cases match; `{COMMAND} --list` shows their names", cases.len())
    };
    // The runs of the snapshot may miss the fault, and dhat does not see a leak that the ledger sweeps up.
    let mut options = selection.options(COMMAND);
    let report = case.check(&options).report;
    if report.failing_run.is_some() {
        println!("{report}the profile is of that run\n");
        options.only_run = report.failing_run;
    }
    let profile = case.profile(&options)?;

    let folder = crate::workspace_root().join("target/dhat");
    let path = folder.join(format!("{}.json", case.name().replace('/', "-")));
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(&path, profile.json()))
        .with_context(|| format!("cannot write {}", path.display()))?;

    for (title, sites) in [("allocated", profile.top_sites()), ("never freed", profile.leaked_sites())] {
        if !sites.is_empty() {
            println!("{:>12} {:>8}  {title} at", "bytes", "blocks");
        }
        for site in sites.iter().take(TOP_SITES) {
            let frame = &site.frame;
            println!(
                "{:>12} {:>8}  {}:{}  {}",
                site.bytes, site.blocks, frame.file, frame.line, frame.function
            );
        }
    }
    println!("\nwrote {}\nopen it in DHAT's viewer, dh_view.html, which comes with valgrind", path.display());
    Ok(ExitCode::SUCCESS)
}
