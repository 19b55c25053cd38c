//! The wait and test family: each call must collect every request once, and ignore null and inactive ones.

use smpi_core::{ANY_SOURCE, Buf, Rank, Request, Result, Status};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::ring::{Ring, SMALL_AND_LARGE, vectors_of};

#[derive(Clone, Copy, Debug)]
pub(super) enum Completion {
    Wait,
    WaitAll,
    WaitAny,
    WaitSome,
    Test,
    TestAll,
    TestAny,
    TestSome,
    GetStatus,
}

pub(super) fn cases() -> Vec<Case> {
    let case = |&call: &Completion| {
        let program =
            async move |rank: &Rank, expect: &Expect, count| exchange(rank, expect, call, count).await;
        let name = format!("{call:?}").to_lowercase();
        [Scenario::new(format!("p2p/{name}")), Scenario::new(format!("traced/{name}")).traced()]
            .map(|scenario| scenario.case_for_each(SMALL_AND_LARGE, program))
    };
    Completion::ALL.iter().flat_map(case).collect()
}

/// An exchange round the ring, with a wildcard receive, a null slot and an inactive request.
pub(super) async fn exchange(rank: &Rank, expect: &Expect, call: Completion, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(count);
    let inactive = rank.recv_init(Buf::NULL, ring.left, 1, ring.comm)?;
    let receive = rank.irecv(ring.buf(&incoming), ANY_SOURCE, 0, ring.comm)?;
    let mut requests =
        [Request::NULL, receive, inactive, rank.isend(ring.buf(&outgoing), ring.right, 0, ring.comm)?];
    ring.free()?;

    let statuses = call.complete_all(rank, &mut requests).await?;
    let received: Vec<_> = statuses.iter().filter(|status| status.source != ANY_SOURCE).collect();
    expect.equal(
        received.iter().map(|status| (status.source, status.bytes)).collect::<Vec<_>>(),
        [(ring.left, 8 * count)],
    );
    expect.equal(requests, [Request::NULL, Request::NULL, inactive, Request::NULL]);
    expect.that(incoming.to_vec() == vectors_of(ring.left, count), "the message arrives");
    rank.request_free(inactive)
}

impl Completion {
    pub(super) const ALL: &[Completion] = {
        use Completion::*;
        &[Wait, WaitAll, WaitAny, WaitSome, Test, TestAll, TestAny, TestSome, GetStatus]
    };

    /// Repeats this call until no request is active, and returns the statuses that it gave.
    pub(super) async fn complete_all(self, rank: &Rank, requests: &mut [Request]) -> Result<Vec<Status>> {
        let mut statuses = Vec::new();
        match self {
            Completion::WaitAll => statuses = rank.wait_all(requests).await?,
            Completion::Wait | Completion::Test | Completion::GetStatus => {
                for request in requests {
                    statuses.push(self.complete_one(rank, request).await?);
                }
            }
            Completion::TestAll => loop {
                if let Some(all) = rank.test_all(requests).await? {
                    return Ok(all);
                }
            },
            Completion::WaitAny | Completion::WaitSome | Completion::TestAny | Completion::TestSome => loop {
                let batch = match self {
                    Completion::WaitAny => Some(Vec::from_iter(rank.wait_any(requests).await?)),
                    Completion::WaitSome => Some(rank.wait_some(requests).await?),
                    Completion::TestAny => rank.test_any(requests).await?.map(Vec::from_iter),
                    _ => rank.test_some(requests).await?,
                };
                match batch {
                    Some(batch) if batch.is_empty() => break,
                    batch => statuses.extend(batch.into_iter().flatten()),
                }
            },
        }
        Ok(statuses)
    }

    async fn complete_one(self, rank: &Rank, request: &mut Request) -> Result<Status> {
        loop {
            let status = match self {
                Completion::Test => rank.test(request).await?,
                Completion::GetStatus if rank.request_get_status(*request).await?.is_none() => None,
                _ => Some(rank.wait(request).await?),
            };
            if let Some(status) = status {
                return Ok(status);
            }
        }
    }
}
