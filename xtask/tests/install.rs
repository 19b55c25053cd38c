//! `cargo install --git URL`, with no package name, must find the `smpi` command.
//!
//! Cargo looks at every manifest outside hidden folders, and refuses if two of them have binaries.

use std::process::Command;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[test]
fn cargo_picks_the_command_from_a_clone() {
    let folder = tempfile::tempdir().unwrap();
    let [clone, home, no_crates] = ["clone", "home", "no-crates"].map(|name| folder.path().join(name));
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(&clone).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        let output =
            git.args(["-c", "user.name=test", "-c", "user.email="]).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    for path in [&clone, &no_crates] {
        std::fs::create_dir(path).unwrap();
    }
    git(&["init"]);
    git(&["--work-tree", ROOT, "add", "--all"]);
    git(&["commit", "--message=The working tree"]);

    // With no crate to be had, cargo stops once it has picked the package: nothing is fetched or built.
    let output = Command::new(env!("CARGO"))
        .args(["install", "--color=never", "--git", &format!("file://{}", clone.display())])
        .args(["--config", "source.crates-io.replace-with='none'", "--config"])
        .arg(format!("source.none.directory='{}'", no_crates.display()))
        .env("CARGO_HOME", home)
        .env_remove("CARGO_TERM_QUIET")
        .current_dir(&folder)
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(printed.contains("Installing smpi-cli "), "{printed}");
}
