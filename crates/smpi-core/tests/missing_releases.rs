//! A release that the runtime leaves out must not be reported as a call that the program left out.

use smpi_core::{Finding, Outcome, Owner, Place, Sim};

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
