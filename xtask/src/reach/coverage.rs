//! Builds the cases with LLVM's counters, runs them, and reads which lines ran.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, iter};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use smpi_harness::progress_bar;

use super::Line;
use super::llvm::Tools;
use crate::binary::{build, cargo, output_of};
use crate::{CORE_SOURCE, workspace_root};

/// The modules of the core that create and release objects.
const MODULES: [&str; 4] = ["collective", "mpi", "replay", "tracing"];

/// Every line of code in the modules, by file and number.
pub(super) fn measure(tools: &Tools) -> Result<Vec<Line>> {
    let wrapper = workspace_root().join("xtask/instrument.sh");
    let cases = build(
        cargo().args(["test", "--no-run", "--test=leakcheck"]).env("RUSTC_WORKSPACE_WRAPPER", wrapper),
        "leakcheck",
    )?;
    let folder = tempfile::tempdir()?;
    run_cases(&cases, folder.path())?;

    let counters = fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
    let merged = folder.path().join("merged");
    output_of(Command::new(&tools.profdata).args(["merge", "--sparse", "-o"]).arg(&merged).args(counters))?;
    let lcov = output_of(
        Command::new(&tools.cov)
            .args(["export", "--format=lcov", "--skip-functions", "--instr-profile"])
            .args([&merged, &cases]),
    )?;
    let lines = read_lcov(&lcov, workspace_root())?;
    for module in MODULES {
        let is_measured = lines.iter().any(|line| line.is_run && module_of(&line.file) == Some(module));
        ensure!(is_measured, "no line of `{module}` was counted; is the module still in {CORE_SOURCE}?");
    }
    Ok(lines)
}

/// A process for each case, since threads that share counters slow one another down.
fn run_cases(program: &Path, counters: &Path) -> Result<()> {
    let list = output_of(Command::new(program).arg("--list").env("LLVM_PROFILE_FILE", "/dev/null"))?;
    let cases = Vec::from_iter(list.lines().filter_map(|line| line.strip_suffix(": test")));
    let progress = progress_bar(cases.len());
    let result = cases.iter().par_bridge().try_for_each(|&case| {
        let mut command = Command::new(program);
        command.args(["--test-threads=1", "--exact", case]);
        // With `%m`, processes add their counts to one file.
        output_of(command.env("LLVM_PROFILE_FILE", counters.join("%m.profraw")))
            .with_context(|| format!("{case} fails, so the lines that it runs prove nothing"))?;
        progress.inc(1);
        Ok(())
    });
    progress.finish_and_clear();
    result
}

/// LCOV has `SF:path` for each file, then `DA:line,count` for each of its lines of code.
fn read_lcov(lcov: &str, root: &Path) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for record in lcov.split("end_of_record") {
        let Some(path) = record.lines().find_map(|line| line.strip_prefix("SF:")) else { continue };
        let Some(file) = Path::new(path).strip_prefix(root).ok().and_then(Path::to_str) else { continue };
        if module_of(file).is_none() {
            continue;
        }
        let source = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
        let constant = const_fn_lines(&source);
        let source: Vec<_> = iter::once("").chain(source.lines().map(str::trim)).collect();
        for (number, count) in record.lines().filter_map(|line| line.strip_prefix("DA:")?.split_once(',')) {
            let number = number.parse()?;
            let text: &&str = source.get(number).with_context(|| format!("{file} changed during the run"))?;
            // LLVM counts a lone brace for the `else` that an `if` does not have.
            if *text != "}" && !constant.contains(&number) {
                let (file, text) = (file.to_owned(), text.to_string());
                lines.push(Line { file, number, text, is_run: count != "0" });
            }
        }
    }
    Ok(lines)
}

/// A `const fn` may run only in the compiler, and can allocate nothing. It ends where rustfmt puts its brace.
fn const_fn_lines(source: &str) -> BTreeSet<usize> {
    let (mut lines, mut closing) = (BTreeSet::new(), None);
    for (number, line) in (1..).zip(source.lines()) {
        let code = line.trim_start();
        if code.contains("const fn ") && !code.starts_with("//") && !code.ends_with('}') {
            closing = Some(format!("{}}}", &line[..line.len() - code.len()]));
        }
        if let Some(brace) = &closing {
            lines.insert(number);
            if line.starts_with(brace) {
                closing = None;
            }
        }
    }
    lines
}

fn module_of(file: &str) -> Option<&'static str> {
    let name = file.strip_prefix(CORE_SOURCE)?.split(['/', '.']).nth(1)?;
    MODULES.into_iter().find(|&module| module == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_const_fn_ends_at_its_own_brace() {
        let source = "// const fn a\n  const fn b() {\n    if c {\n    }\n  }\n  fn d() {}\n";
        assert_eq!(Vec::from_iter(const_fn_lines(source)), [2, 3, 4, 5]);
    }

    #[test]
    fn only_code_in_the_modules_counts() {
        let root = tempfile::tempdir().unwrap();
        let core = root.path().join(CORE_SOURCE);
        fs::create_dir_all(&core).unwrap();
        fs::write(core.join("mpi.rs"), "if a {\r\n    b();\r\n}\r\n").unwrap();
        let record =
            |name| format!("SF:{}\nDA:1,7\nDA:2,0\nDA:3,0\nend_of_record\n", core.join(name).display());
        let lines = read_lcov(&(record("mpi.rs") + &record("mpix.rs")), root.path()).unwrap();
        let found: Vec<_> = lines.iter().map(|line| (line.number, line.text.as_str(), line.is_run)).collect();
        assert_eq!(found, [(1, "if a {", true), (2, "b();", false)]);
    }
}
