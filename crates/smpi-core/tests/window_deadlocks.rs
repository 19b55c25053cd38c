//! A deadlock on a window says whom each rank waits for.

use smpi_core::{Info, Lock, Rank, Result, Sim, Win};

/// The notes of the one finding of two ranks that each run `body` with the other's rank.
fn waits(body: impl AsyncFn(&Rank, usize, Win) -> Result<()>) -> Vec<String> {
    let program = async |rank: &Rank| {
        let win = rank.win_create_dynamic(Info::NULL, rank.world()).await?;
        body(rank, 1 - rank.index(), win).await
    };
    let findings = Sim::new().ranks(2).run(program).unwrap().findings;
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    finding.notes.iter().map(|note| note.text.clone()).collect()
}

#[test]
fn a_lock_names_its_holder() {
    let notes = waits(async |rank, other, win| {
        rank.win_lock(Lock::Exclusive, other, win).await?;
        rank.barrier(rank.world()).await?;
        rank.win_lock(Lock::Shared, rank.index(), win).await
    });
    assert_eq!(
        notes,
        [
            "rank 0 for the lock on rank 0, which rank 1 holds",
            "rank 1 for the lock on rank 1, which rank 0 holds"
        ]
    );
}

#[test]
fn a_start_names_the_target_that_has_not_posted() {
    let notes = waits(async |rank, other, win| {
        rank.win_start(rank.group_incl(rank.win_get_group(win)?, &[other])?, win).await
    });
    assert_eq!(notes, ["rank 0 for rank 1 to post", "rank 1 for rank 0 to post"]);
}

#[test]
fn a_wait_names_the_origin_that_has_not_completed() {
    let notes = waits(async |rank, other, win| {
        rank.win_post(rank.group_incl(rank.win_get_group(win)?, &[other])?, win)?;
        rank.win_wait(win).await
    });
    assert_eq!(notes, ["rank 0 for rank 1 to complete", "rank 1 for rank 0 to complete"]);
}
