//! Programs that end only because of choices that another MPI may make otherwise.

use smpi_core::{Cause, Check, Kind};
use smpi_leakcheck::Report;

use crate::{Folder, marked};

fn run_each<'a>(folder: &'a Folder, names: &'a str, status: i32) -> impl Iterator<Item = (&'a str, Report)> {
    folder.run("smpi cc -pthread \"$HERE/safety.c\" -o app", 0);
    names.split(' ').map(move |name| {
        let (json, _) = folder.run(&format!("smpi run -np 3 --json - ./app {name}"), status);
        (name, serde_json::from_str(&json).unwrap())
    })
}

pub fn what_counts_on_an_mpis_choices_is_named_in_one_run(folder: &Folder) {
    for (name, report) in run_each(folder, "ring self tags barrier bcast ibcast", 1) {
        let found = Vec::from_iter(report.findings.iter().map(|it| (it.check, it.cause, it.place.line)));
        assert_eq!(found, [(Check::Misuse, Cause::Unsafe, marked("safety.c", name))], "{report}");
        assert_eq!(report.findings[0].message.contains("collective"), name.ends_with("bcast"), "{report}");
    }
}

pub fn what_any_mpi_can_run_is_silent(folder: &Folder) {
    for (name, report) in
        run_each(folder, "chain later bsend test probe drain held relay turns ordered threads", 0)
    {
        // If its first message is buffered, the relayed one may overtake it.
        assert_eq!(report.remarks.is_empty(), name != "relay", "{name}: {report}");
    }
}

pub fn a_leak_or_a_backlog_gets_no_second_finding(folder: &Folder) {
    for ((_, report), check) in run_each(folder, "leak backlog", 1).zip([Check::Leak, Check::Growth]) {
        let found = Vec::from_iter(report.findings.iter().map(|it| (it.check, it.kind)));
        assert_eq!(found, [(check, Kind::Message)], "{report}");
    }
}

pub fn a_receive_that_could_match_another_sender_is_a_remark(folder: &Folder) {
    for (name, report) in run_each(folder, "race posted", 0) {
        let [remark] = &report.remarks[..] else { panic!("{name}: {report}") };
        assert_eq!((remark.cause, remark.place.line), (Cause::Race, marked("safety.c", name)));
        assert!(remark.notes.iter().any(|note| note.text.contains("--explore")), "{report}");
    }
}

pub fn a_store_into_a_pending_receive_buffer_is_found(folder: &Folder) {
    let report = folder.check("stores.c", "./app", 1);
    let mut found =
        Vec::from_iter(report.findings.iter().map(|it| (it.place.line, it.cause, it.ranks.len())));
    found.sort();
    let expected =
        ["receive", "collective", "get"].map(|word| (marked("stores.c", word), Cause::BusyBuffer, 2));
    assert_eq!(found, expected, "{report}");
    folder.check("stores.c", "--explore 8 ./app later", 0).assert_clean();
}
