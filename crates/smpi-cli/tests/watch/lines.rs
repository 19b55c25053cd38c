//! Whose line a finding names: that of the user's code, wherever its debug information is.

use std::fs;

use smpi_core::{Check, Kind};
use tempfile::TempDir;

use crate::job::{Ended, Job};
use crate::{PYTHON, Test, tests};

/// These run under MPICH.
pub const TESTS: &[Test] = tests![
    a_plugin_of_the_users_has_its_own_lines,
    a_dependency_with_lines_does_not_move_the_finding_unless_it_is_claimed,
    debug_information_is_found_through_a_link,
];
pub const IN_PYTHON: &[Test] = tests![
    arrays_kept_in_a_list_are_growth_at_the_scripts_line needs "mpi4py",
    the_users_library_is_checked_under_python needs "mpi4py",
];

/// The file's name, the line and the call of each finding.
fn places(ended: &Ended) -> Vec<(String, u32, String)> {
    let name = |file: &str| file.rsplit('/').next().unwrap().to_owned();
    let findings = ended.report(1).findings.iter();
    let mut places =
        Vec::from_iter(findings.map(|it| (name(&it.place.file), it.place.line, it.call.clone())));
    places.sort();
    places
}

fn build_plugin(job: &Job) -> Vec<(String, u32, String)> {
    job.copy("plugin.c").succeed("cc -g -shared -fPIC plugin.c -o libplugin.so");
    job.marked("plugin.c", " LEAK ").iter().map(|it| ("plugin.c".into(), it.0, "malloc".into())).collect()
}

fn a_plugin_of_the_users_has_its_own_lines(job: &Job) {
    let leaks = build_plugin(job);
    assert_eq!(places(&job.build("plugin_user.c").watch("./app ./libplugin.so")), leaks);
}

fn a_dependency_with_lines_does_not_move_the_finding_unless_it_is_claimed(job: &Job) {
    let (leaks, elsewhere) = (build_plugin(job), TempDir::new().unwrap());
    // Each of the two is a checkout of its own.
    for top in [&job.path(""), elsewhere.path()] {
        fs::create_dir(top.join(".git")).unwrap();
    }
    let folder = elsewhere.path().display();
    job.succeed(&format!("cp plugin.c {folder}"));
    job.succeed(&format!("cc -g -shared -fPIC {folder}/plugin.c -o {folder}/libplugin.so"));
    job.build("plugin_user.c");
    let line = format!("-- mpiexec.MPI -n 2 ./app {folder}/libplugin.so");
    let found = places(&job.run(&format!("smpi watch --json report.json {line}")));
    assert!(found.iter().all(|it| it.0 == "plugin_user.c"), "{found:?}");
    assert_eq!((found[1].1, &*found[1].2), (job.marked("plugin_user.c", "CALLER")[0].0, "work"));
    for pattern in ["libplugin.so*".to_owned(), folder.to_string()] {
        assert_eq!(places(&job.run(&format!("smpi watch --json report.json --own {pattern} {line}"))), leaks);
    }
}

fn debug_information_is_found_through_a_link(job: &Job) {
    let before = places(&job.build("wrappers.c").watch("./app"));
    job.succeed("objcopy --only-keep-debug app app.debug");
    job.succeed("objcopy --strip-all --add-gnu-debuglink=app.debug app");
    assert!(before[0].1 > 0);
    assert_eq!(places(&job.watch("./app")), before);
}

fn arrays_kept_in_a_list_are_growth_at_the_scripts_line(job: &Job) {
    job.copy("piles.py").watch(&format!("{PYTHON} piles.py drop")).report(0).assert_clean();
    let ended = job.watch(&format!("{PYTHON} piles.py keep"));
    let found = Vec::from_iter(ended.report(1).findings.iter().map(|it| (it.check, it.kind, it.place.line)));
    assert_eq!(found, [(Check::Growth, Kind::Memory, job.marked("piles.py", "# GROWTH")[0].0)]);
}

fn the_users_library_is_checked_under_python(job: &Job) {
    let leaks = build_plugin(job);
    let found = places(&job.copy("piles.py").watch(&format!("{PYTHON} piles.py call")));
    // A stale pointer in the interpreter's heap may keep the constructor's one block.
    assert!(found == leaks || found == leaks[1..], "{found:?}");
}
