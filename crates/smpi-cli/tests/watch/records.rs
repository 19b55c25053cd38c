//! What users have stored: records of every version, damaged at random, and a released baseline.

use std::fs;
use std::path::Path;

use smpi_probe::{Judge, Record, Sources};

use crate::job::Job;
use crate::{Test, tests};

/// These run under MPICH.
pub const TESTS: &[Test] = tests![
    a_damaged_record_gives_an_error_or_a_report_and_never_a_panic needs "g++",
    a_released_baseline_and_suppressions_excuse_what_they_did,
];

fn a_damaged_record_gives_an_error_or_a_report_and_never_a_panic(job: &Job) {
    let mut folders = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/records")];
    for (source, scenario) in [
        ("piles.cpp", "backlog"),
        ("piles.cpp", "reachable_list"),
        ("lost.cpp", "cycle"),
        ("misuse.cpp", "fields_swapped"),
        ("misuse.cpp", "puts_that_meet"),
    ] {
        job.copy("scenario.h")
            .copy(source)
            .succeed(&format!("mpicxx.MPI -g -pthread {source} -o {scenario}.app"));
        job.run(&format!("smpi watch --out {scenario} -- mpiexec.MPI -n 2 ./{scenario}.app {scenario}"));
        folders.push(job.path(scenario));
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut judge = Judge::new(&Sources::default());
    for folder in folders {
        let mut paths = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        paths.retain(|path| path.extension().is_some_and(|it| it == "rank"));
        let ranks = Vec::from_iter(paths.iter().map(|path| fs::read(path).unwrap()));
        let (mut refused, mut judged) = (0, 0);
        for _ in 0..1500 {
            for whole in &ranks {
                match Record::parse(&damaged(whole, &mut random)) {
                    Ok(record) => {
                        judge.add(&record);
                        judged += 1;
                    }
                    Err(_) => refused += 1,
                }
            }
            let report = judge.finish().into_report(None);
            assert!(report.to_string().contains("smpi: "));
        }
        assert!(refused > 100 && judged > 100, "{}: {refused} refused, {judged} judged", folder.display());
    }
}

fn damaged(whole: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    let used_words = whole.iter().rposition(|&byte| byte != 0).unwrap() / 8;
    for _ in 0..1 << random.u32(..6) {
        let (word, _) = bytes[8 * random.usize(..used_words)..].split_first_chunk_mut().unwrap();
        let was = u64::from_le_bytes(*word);
        let values = [0, 1, was ^ 1 << random.u32(..64), u64::MAX, u64::from(u32::MAX), random.u64(..1000)];
        *word = values[random.usize(..values.len())].to_le_bytes();
    }
    if random.u8(..20) == 0 {
        bytes.truncate(random.usize(..8 * used_words));
    }
    bytes
}

fn a_released_baseline_and_suppressions_excuse_what_they_did(job: &Job) {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    // The solver is a dependency, so its findings have moved to the lines that call it.
    for name in ["app/app.c", "solver/solver.c", "app/report.json", "app/suppressions.toml"] {
        fs::create_dir_all(job.path(name).with_file_name(".git")).unwrap();
        fs::copy(released.join(name.split_once('/').unwrap().1), job.path(name)).unwrap();
    }
    let solver = job.path("solver").display().to_string();
    job.succeed(&format!("mpicc.MPI -g -shared -fPIC {solver}/solver.c -o {solver}/libsolver.so"));
    job.succeed(&format!("mpicc.MPI -g app/app.c -o app/app {solver}/libsolver.so"));
    let status = |flags: &str, words: &str| {
        let ended = job.run(&format!("smpi watch {flags} -- mpiexec.MPI -n 2 app/app {words}"));
        println!("{flags} {words}: {}", ended.stderr);
        ended.status.unwrap()
    };
    assert_eq!([status("", ""), status("--suppressions app/suppressions.toml", "")], [1, 0]);
    assert_eq!(["", "deeper", "restart"].map(|words| status("--baseline app/report.json", words)), [0, 1, 1]);
}
