//! The invariants of `docs/architecture.md` that the sources and manifests show.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

fn crates() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates")
}

/// The crates of ours that `name` needs, at any depth and without optional ones.
fn needs(name: &str) -> BTreeSet<String> {
    let manifest: toml::Table =
        fs::read_to_string(crates().join(name).join("Cargo.toml")).unwrap().parse().unwrap();
    let all = manifest.get("dependencies").and_then(|it| it.as_table()).into_iter().flatten();
    let ours = all.filter(|(name, entry)| name.starts_with("smpi-") && entry.get("optional").is_none());
    ours.flat_map(|(name, _)| needs(name).into_iter().chain([name.clone()])).collect()
}

/// The lines of code in `folders` that `is_wrong`, apart from unit tests.
fn lines_in(folders: &[&str], is_wrong: impl Fn(&str) -> bool) -> Vec<String> {
    let mut wrong = Vec::new();
    for entry in folders.iter().flat_map(|folder| WalkDir::new(crates().join(folder))) {
        let path = entry.unwrap().into_path();
        let is_test = path.iter().any(|part| part == "tests" || part == "tests.rs");
        if path.extension().is_some_and(|it| it == "rs") && !is_test {
            let text = fs::read_to_string(&path).unwrap();
            if text.contains("\n#[test]") {
                continue;
            }
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines().map(str::trim);
            let found = code.filter(|line| !line.starts_with("//") && is_wrong(line));
            wrong.extend(found.map(|line| format!("{}: {line}", path.display())));
        }
    }
    wrong
}

#[test]
fn watching_and_the_heap_check_do_without_the_simulator() {
    assert!(needs("smpi-program").contains("smpi-core"));
    for name in ["smpi-watch", "smpi-leakcheck"] {
        assert!(needs(name).contains("smpi-report") && !needs(name).contains("smpi-core"), "{name}");
    }
}

#[test]
fn the_core_has_no_unsafe_code_statics_clock_or_files() {
    let words = ["unsafe ", "thread_local!", "std::fs", "std::env", "Instant", "SystemTime", "std::process"];
    let is_static = |line: &str| line.split(' ').take(2).any(|word| word == "static");
    assert_eq!(
        lines_in(&["smpi-core/src"], |line| is_static(line) || words.iter().any(|it| line.contains(it))),
        [""; 0]
    );
}

#[test]
fn no_code_branches_on_a_message_a_label_or_a_calls_name() {
    let uses = [" == \"", " != \"", ".contains(\"", ".starts_with(\"", ".ends_with(\""];
    let branches = |line: &str| {
        [".message", ".label", ".call"]
            .iter()
            .any(|field| uses.iter().any(|how| line.contains(&format!("{field}{how}"))))
    };
    assert_eq!(lines_in(&["."], branches), [""; 0]);
}

#[test]
fn nothing_public_is_hidden_from_the_documentation() {
    assert_eq!(lines_in(&[".", "../harness/src"], |line| line.contains("doc(hidden)")), [""; 0]);
}
