//! Who is said to hold a reference, in states that only a faulty runtime gets into.

use std::panic::Location;

use crate::ledger::{Faults, Holder, Ledger, ObjectId, Origin, Ref};
use crate::{Check, Finding, Kind, Label, Owner};

fn ledger() -> Ledger<()> {
    Ledger::new(Origin::here(0, &"MPI_Test"))
}

fn create(ledger: &mut Ledger<()>, kind: Kind, holder: Holder) -> (Ref, Holder) {
    let id: ObjectId = ledger.reserve();
    (ledger.create(id, kind, (), holder), Holder::Object(id, kind))
}

#[track_caller]
fn check(ledger: &Ledger<()>, kind: Kind, holder: &str) {
    let mut faults = Faults::default();
    ledger.audit(Check::Leak, |(), fault| fault, &mut faults);
    let findings = faults.into_findings(&|_| "trace".to_owned());
    let [finding @ Finding { owner: Owner::Runtime, count: 1, .. }] = &findings[..] else {
        panic!("{findings:#?}")
    };
    assert_eq!((finding.kind, finding.note(&Label::HeldBy).unwrap().text.as_str()), (kind, holder));
    assert_eq!(finding.note(&Label::Inside).unwrap().place.as_ref().unwrap().file, file!());
}

#[test]
fn a_predefined_holder_is_no_cycle() {
    let mut ledger = ledger();
    let (_, datatype) = create(&mut ledger, Kind::Datatype, Holder::Permanent);
    let (_, keyval) = create(&mut ledger, Kind::Keyval, datatype);
    create(&mut ledger, Kind::Info, keyval);
    check(&ledger, Kind::Keyval, "a predefined datatype, which kept it past MPI_Finalize");
}

#[test]
fn a_holder_that_was_not_destroyed_is_no_cycle() {
    let mut ledger = ledger();
    let (handle, comm) = create(&mut ledger, Kind::Comm, Holder::Program);
    create(&mut ledger, Kind::Group, comm);
    ledger.give_back(handle, Kind::Comm, Location::caller());
    check(&ledger, Kind::Group, "a comm, which was not destroyed when its last reference was released");
}

#[test]
fn a_cycle_is_reported_once_and_what_hangs_from_it_is_not() {
    let mut ledger = ledger();
    let (handle, comm) = create(&mut ledger, Kind::Comm, Holder::Program);
    create(&mut ledger, Kind::Group, comm);
    ledger.acquire(handle, comm, Location::caller());
    ledger.give_back(handle, Kind::Comm, Location::caller());
    check(&ledger, Kind::Comm, "a comm, in a reference cycle");
}

#[test]
fn a_request_that_outlives_a_replay_is_not_the_fault_of_the_trace() {
    let mut ledger = ledger();
    ledger.origin.site = crate::ledger::Site::Trace { file: 0, line: 3 };
    create(&mut ledger, Kind::Request, Holder::Program);
    check(&ledger, Kind::Request, "the replay, which lost it from the rank's open requests");
}
