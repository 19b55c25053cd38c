//! More open requests than a rank searches in turn, each with a tag of its own.

use smpi_core::{Kind, Sim, Trace};
use smpi_leakcheck::{Case, Expect, Run};

const TAGS: u32 = 40;

pub(super) fn case() -> Case {
    let check = |sim: Sim, expect: &Expect| {
        let mut text = String::new();
        for tag in 0..TAGS {
            text += &format!("0 irecv 1 {tag} 8\n1 isend 0 {tag} 8\n");
        }
        // Rank 0 waits for all in a scattered order. Rank 1 waits for half, and its test takes the rest.
        for tag in (0..TAGS).map(|turn| turn * 7 % TAGS) {
            text += &format!("0 wait 1 0 {tag}\n");
            if tag % 2 == 0 {
                text += &format!("1 wait 1 0 {tag}\n");
            }
        }
        let outcome = sim.replay(&Trace::from_text("trace", text + "1 testall")?)?;
        expect.that(outcome.tally.of(Kind::Request).peak_live >= u64::from(TAGS), "all are open at once");
        Ok(outcome)
    };
    Case::new("replay/many_requests", move |_| vec![Run::new("ranks=2", check).in_snapshot(true)])
}
