//! `cargo xtask cases`: compares our findings with the markers in a folder of C and C++ programs.
//!
//! A program's first line is `/* np: N */`. `/* LEAK kind xN */` and `/* GROWTH kind */` mark creating lines, and a
//! program with markers is clean when built with `-DFIXED`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use smpi_core::Check;
use smpi_leakcheck::Report;
use tempfile::TempDir;

use crate::binary::build_smpi;
use crate::real_mpi::ON_THIS_MACHINE;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of programs
    folder: PathBuf,
    /// Run them only on this MPI
    #[arg(long)]
    on: Option<Mpi>,
    /// Build them with -DSTEPS=N
    #[arg(long, value_name = "N")]
    steps: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Mpi {
    Simulator,
    Mpich,
    Openmpi,
}

/// Counts by check, line and kind. Growth has no count.
type Counts = BTreeMap<(Check, u32, String), u64>;

pub fn run(Arguments { folder, on, steps }: &Arguments) -> Result<ExitCode> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut sources = entries.map(|entry| Ok(entry?.path().canonicalize()?)).collect::<Result<Vec<_>>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c" || extension == "cpp"));
    sources.sort();
    ensure!(!sources.is_empty(), "{} has no C or C++ program", folder.display());
    let smpi = build_smpi("dev")?;

    let mut are_all_right = true;
    for &mpi in Mpi::value_variants().iter().filter(|&&mpi| on.is_none_or(|only| only == mpi)) {
        // Right and all runs, of those that must be silent and of those with markers.
        let mut scores = [(0, 0); 2];
        for source in &sources {
            let text = fs::read_to_string(source)?;
            let ranks = text.strip_prefix("/* np: ").and_then(|rest| rest.split_whitespace().next());
            let ranks =
                ranks.with_context(|| format!("{} does not start with `/* np: N */`", source.display()))?;
            let marked = markers(&text);
            let fixed = (!marked.is_empty()).then(|| (Some("-DFIXED".to_owned()), Counts::new()));
            for (flag, expected) in [(None, marked)].into_iter().chain(fixed) {
                let flags =
                    Vec::from_iter(flag.into_iter().chain(steps.map(|steps| format!("-DSTEPS={steps}"))));
                let outcome =
                    mpi.report(&smpi, source, &flags, ranks).and_then(|it| compare(&it, source, &expected));
                if let Err(error) = &outcome {
                    println!("{mpi:?}: {} {}: {error:#}", source.display(), flags.join(" "));
                }
                let (right, all) = &mut scores[usize::from(!expected.is_empty())];
                (*right, *all) = (*right + u32::from(outcome.is_ok()), *all + 1);
                are_all_right &= outcome.is_ok();
            }
        }
        let [(silent, clean), (exact, marked)] = scores;
        println!("{mpi:?}: {exact} of {marked} marked programs exact, {silent} of {clean} clean runs silent");
    }
    Ok(if are_all_right { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn markers(source: &str) -> Counts {
    let marker = |(line, text): (u32, &str)| match Vec::from_iter(text.rsplit_once("/* ")?.1.split(' '))[..] {
        ["LEAK", kind, count, ..] => {
            Some(((Check::Leak, line, kind.to_owned()), count.strip_prefix('x')?.parse().ok()?))
        }
        ["GROWTH", kind, ..] => Some(((Check::Growth, line, kind.to_owned()), 0)),
        _ => None,
    };
    (1..).zip(source.lines()).filter_map(marker).collect()
}

fn compare(report: &Report, source: &Path, expected: &Counts) -> Result<()> {
    let mut found = Counts::new();
    for finding in &report.findings {
        let count = if finding.check == Check::Growth { 0 } else { finding.count };
        *found.entry((finding.check, finding.place.line, finding.kind.to_string())).or_default() += count;
    }
    let is_in_source = report.findings.iter().all(|finding| Path::new(&finding.place.file) == source);
    ensure!(
        found == *expected && is_in_source && report.failure.is_none(),
        "expected {expected:?}, but got\n{report}"
    );
    Ok(())
}

impl Mpi {
    fn report(self, smpi: &Path, source: &Path, flags: &[String], ranks: &str) -> Result<Report> {
        let folder = TempDir::new()?;
        let is_c = source.extension().is_some_and(|extension| extension == "c");
        let (mut build, mut run) = (Command::new(smpi), Command::new(smpi));
        if self == Mpi::Simulator {
            build.arg(if is_c { "cc" } else { "c++" });
            run.args(["run", "--json", "report.json", "-np", ranks, "./app"]);
        } else {
            let tool = |name: &str| format!("{name}.{self:?}").to_lowercase();
            build = Command::new(tool(if is_c { "mpicc" } else { "mpicxx" }));
            run.args(["watch", "--json", "report.json", "--", &tool("mpiexec"), "-n", ranks, "./app"]);
        }
        let built = build.args(["-g", "-o", "app"]).args(flags).arg(source).current_dir(&folder).output();
        let built = built.with_context(|| format!("cannot run {}", build.get_program().display()))?;
        ensure!(built.status.success(), "it does not build:\n{}", String::from_utf8_lossy(&built.stderr));

        let ended = run.envs(ON_THIS_MACHINE).current_dir(&folder).stdin(Stdio::null()).output()?;
        let json = fs::read(folder.path().join("report.json"))
            .with_context(|| format!("there is no report:\n{}", String::from_utf8_lossy(&ended.stderr)))?;
        let report: Report = serde_json::from_slice(&json)?;
        ensure!(
            ended.status.code() == Some(report.verdict.exit_status().into()),
            "it ended with {}",
            ended.status
        );
        Ok(report)
    }
}
