//! A release that the runtime leaves out must not be reported as a call that the program left out.

use smpi_core::{Finding, Kind, Label, Outcome, Owner, Place, Sim, Trace};

fn run(skipped: Option<Place>) -> Outcome {
    let outcome = Sim::new().probe_release_sites(skipped).run(async |rank| {
        let comm = rank.comm_dup(rank.world()).await?;
        rank.wait(&mut rank.ibarrier(comm)?).await?;
        rank.comm_free(comm)
    });
    outcome.unwrap()
}

#[test]
fn a_handle_that_the_program_gave_back_points_at_the_runtime() {
    let points_at_runtime =
        |it: &Finding| it.owner == Owner::Runtime || it.notes.iter().any(|note| note.label == "freed");
    let mut calls = Vec::new();
    for site in run(None).release_sites {
        let findings = run(Some(site.clone())).findings;
        assert!(findings.iter().all(points_at_runtime), "{site}: {findings:#?}");
        calls.extend(findings.into_iter().map(|finding| finding.call));
    }
    assert!(calls.contains(&"MPI_Ibarrier".to_owned()) && calls.contains(&"MPI_Comm_dup".to_owned()));
}

/// The findings of leaving out each release in turn.
fn findings_of(run: impl Fn(Sim) -> Outcome) -> Vec<Finding> {
    let skipping = |site| run(Sim::new().probe_release_sites(site));
    skipping(None).release_sites.into_iter().flat_map(|site| skipping(Some(site)).findings).collect()
}

fn inside(finding: &Finding) -> &str {
    let place = finding.note(&Label::Inside).and_then(|note| note.place.as_ref());
    &place.unwrap_or_else(|| panic!("no `inside` line: {finding:#?}")).file
}

#[test]
fn what_a_call_makes_after_its_collective_does_not_name_the_algorithm() {
    let findings = findings_of(|sim| {
        let outcome = sim.ranks(3).run(async |rank| {
            rank.send(smpi_core::Buf::NULL, smpi_core::PROC_NULL, 0, rank.world()).await?;
            rank.comm_free(rank.comm_split(rank.world(), Some(0), 0).await?.unwrap())
        });
        outcome.unwrap()
    });
    let of_runtime = || findings.iter().filter(|it| it.owner == Owner::Runtime);
    assert!(of_runtime().all(|finding| inside(finding) != file!()));
    let group = of_runtime().find(|it| it.kind == Kind::Group && it.call == "MPI_Comm_split").unwrap();
    assert!(inside(group).ends_with("mpi/comm.rs"), "{group:#?}");
}

#[test]
fn a_sound_trace_is_never_blamed() {
    let text = "0 isend 1 0 8\n0 wait 0 1 0\n0 barrier\n0 send 1 1 8\n1 irecv 0 0 8\n1 waitall\n1 barrier\n1 recv 0 1 8";
    let trace = Trace::from_text("trace", text).unwrap();
    let findings = findings_of(|sim| sim.replay(&trace).unwrap());
    let mut requests = findings.iter().filter(|it| it.kind == Kind::Request).peekable();
    assert!(requests.peek().is_some());
    for finding in requests {
        assert_eq!(finding.owner, Owner::Runtime, "{finding:#?}");
        assert!(!inside(finding).ends_with("replay.rs"), "{finding:#?}");
    }
}
