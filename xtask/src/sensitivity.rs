//! `cargo xtask sensitivity`: proves that the harness would go red, by skipping each release in the core.
//!
//! The sites come from the source, not from the runs, since a site that no case reaches would otherwise be unseen.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::json;
use smpi_core::Place;
use smpi_harness::progress_bar;
use smpi_leakcheck::{Case, Options, Verdict};
use walkdir::WalkDir;

use crate::CORE_SOURCE;

/// How every release is written.
const RELEASE: &str = ".release(";

#[derive(clap::Args)]
pub struct Arguments {
    /// Write the sites as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

struct Site {
    kind: String,
    is_reached: bool,
    caught_by: Option<String>,
}

pub fn run(Arguments { json }: &Arguments) -> Result<ExitCode> {
    let mut sites = sites_in_source()?;
    let mut cases = smpi_harness::cases();
    // Their programs are faulty already, so they could fail for the wrong reason.
    cases.retain(|case| !case.name().starts_with("planted/"));
    // Small scenarios first: they say more about a site than a sweep does, and cost less.
    cases.sort_by_cached_key(|case| case.run_names(Default::default()).len());
    let progress = progress_bar(sites.len());
    for case in &cases {
        let open = sites.values().filter(|site| site.caught_by.is_none()).count();
        if open == 0 {
            break;
        }
        progress.set_position((sites.len() - open) as u64);
        progress.set_message(case.name().to_owned());
        try_sites_of(case, &mut sites)?;
    }
    progress.finish_and_clear();

    let width = sites.keys().map(|place| place.to_string().len()).max().unwrap_or(0);
    for (place, site) in &sites {
        let missed =
            if site.is_reached { "MISSED: no case fails without it" } else { "MISSED: no case reaches it" };
        println!(
            "{:width$}  {:10}  {}",
            place.to_string(),
            site.kind,
            site.caught_by.as_deref().unwrap_or(missed)
        );
    }
    let caught = sites.values().filter(|site| site.caught_by.is_some()).count();
    println!("\n{caught} of {} release sites are caught", sites.len());
    if let Some(path) = json {
        let rows = sites.iter().map(|(place, site)| {
            json!({"file": place.file, "line": place.line, "kind": site.kind, "caught_by": site.caught_by})
        });
        let report = json!({"format": 1, "sites": rows.collect::<Vec<_>>()});
        fs::write(path, format!("{report:#}\n"))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(if caught == sites.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Runs `case` whole, then once more without each uncaught release that it reached.
fn try_sites_of(case: &Case, sites: &mut BTreeMap<Place, Site>) -> Result<()> {
    let mut options = Options::default();
    options.lists_release_sites = true;
    let whole = case.check(&options);
    if whole.report.verdict != Verdict::Clean {
        bail!("a case fails with no release skipped, so its failing would prove nothing\n\n{}", whole.report);
    }
    for (place, run) in whole.release_sites {
        let site = sites
            .get_mut(&place)
            .with_context(|| format!("{place} releases, but is not written `{RELEASE}`"))?;
        site.is_reached = true;
        if site.caught_by.is_none() {
            (options.skipped_release, options.only_run) = (Some(place), Some(run));
            site.caught_by =
                (case.check(&options).report.verdict != Verdict::Clean).then(|| case.name().to_owned());
        }
    }
    Ok(())
}

fn sites_in_source() -> Result<BTreeMap<Place, Site>> {
    let root = crate::workspace_root();
    let mut sites = BTreeMap::new();
    for entry in WalkDir::new(root.join(CORE_SOURCE)) {
        let path = entry?.into_path();
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let file = path.strip_prefix(root)?.display().to_string();
        for (number, line) in (1..).zip(fs::read_to_string(&path)?.lines()) {
            let place = Place::new(&file, number);
            let arguments = match line.split(RELEASE).collect::<Vec<_>>()[..] {
                _ if line.trim_start().starts_with("//") => continue,
                [_] => continue,
                [_, arguments] => arguments,
                _ => bail!("{place} has several releases; give each a line"),
            };
            let kind =
                arguments.strip_prefix("Kind::").and_then(|rest| rest.split(',').next()).unwrap_or("any");
            sites.insert(place, Site { kind: kind.to_lowercase(), is_reached: false, caught_by: None });
        }
    }
    Ok(sites)
}
