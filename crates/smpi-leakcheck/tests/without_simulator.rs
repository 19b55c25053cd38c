//! `HeapCheck` can be had without compiling the simulator. `.ci/run` runs its tests in such a build.

use std::process::Command;

fn dependencies(flags: &[&str]) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--offline", "--package", env!("CARGO_PKG_NAME"), "--edges", "no-dev"]).args(flags);
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn only_the_default_feature_brings_in_the_core() {
    assert!(dependencies(&[]).contains("smpi-core"));
    assert!(!dependencies(&["--no-default-features"]).contains("smpi-core"));
}
