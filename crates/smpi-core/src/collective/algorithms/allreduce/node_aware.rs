//! Allreduces that combine within each host first, so that only its leader uses the network.

use crate::collective::schedules::doubling::{self, Operands};
use crate::collective::schedules::halving::{self, Order};
use crate::collective::schedules::streams::Segments;
use crate::collective::schedules::{rings, trees};
use crate::collective::toolkit::blocks::Split;
use crate::collective::{Allreduce, Bcast, Blocks, CollectiveCall, Reduce};

pub(super) const PIPELINE_ELEMENTS: usize = 4096;

/// The middle of a sandwich.
#[derive(Clone, Copy)]
pub(super) enum AmongLeaders {
    Trees,
    Doubling,
    Rings,
    Halving,
}

/// Up a binomial tree in each group, an allreduce among the leaders, and down again. It holds one incoming vector.
pub(super) async fn sandwich(
    call: &CollectiveCall<'_>,
    Allreduce { send, receive, op }: Allreduce,
    middle: AmongLeaders,
) {
    call.copy(send, receive);
    trees::binomial_up(&call.group(), op, receive).await;
    if let Some(leaders) = &call.group_leaders() {
        let cut = Blocks::split(receive, leaders.size(), Split::RemainderLast);
        match middle {
            AmongLeaders::Trees => {
                trees::binomial_up(leaders, op, receive).await;
                trees::binomial_down(leaders, receive).await;
            }
            AmongLeaders::Doubling => doubling::allreduce(leaders, op, receive).await,
            AmongLeaders::Rings => {
                rings::ring_reduce(leaders, op, &cut).await;
                rings::ring(leaders, &cut, 0).await;
            }
            AmongLeaders::Halving => {
                halving::halve(leaders, &Operands::new(call, op, receive), &cut, Order::Near).await;
                halving::regrow(leaders, &cut).await;
            }
        }
    }
    trees::binomial_down(&call.group(), receive).await;
}

/// The four trees of a sandwich are the stages of a pipeline. It holds one incoming segment.
pub(super) async fn pipeline(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    call.copy(send, receive);
    let segments = Segments { whole: receive, length: PIPELINE_ELEMENTS };
    let (group, leaders) = (Some(call.group()), call.group_leaders());
    for tick in 0..segments.count() + 3 {
        for (stage, view) in [&group, &leaders, &leaders, &group].into_iter().enumerate() {
            let index = tick.checked_sub(stage).filter(|&index| index < segments.count());
            match view.as_ref().zip(index) {
                Some((view, index)) if stage < 2 => trees::binomial_up(view, op, segments.get(index)).await,
                Some((view, index)) => trees::binomial_down(view, segments.get(index)).await,
                None => {}
            }
        }
    }
}

/// An allreduce in each host, another among the leaders, and a bcast from each. It holds the host's result.
pub(super) async fn two_level(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    if send.count() > 0 {
        call.hosts().await.within.allreduce_by("mpich", Allreduce { send, receive, op }).await;
        across_hosts(call, Allreduce { send, receive, op }, "rdb").await;
    }
}

/// As `two_level`, starting with the configured reduce.
pub(crate) async fn two_level_by_reduce(
    call: &CollectiveCall<'_>,
    arguments: Allreduce,
    among_leaders: &str,
) {
    let Allreduce { send, receive, op } = arguments;
    call.hosts().await.within.reduce(Reduce { send, receive, op, root: 0 }).await;
    across_hosts(call, arguments, among_leaders).await;
}

/// Goes on from where each leader has its host's result in `receive`.
async fn across_hosts(
    call: &CollectiveCall<'_>,
    Allreduce { receive, op, .. }: Allreduce,
    among_leaders: &str,
) {
    let hosts = call.hosts().await;
    if let Some(leaders) = hosts.leaders.filter(|leaders| leaders.size() > 1) {
        leaders
            .allreduce_by(among_leaders, Allreduce { send: call.temporary_copy(receive), receive, op })
            .await;
    }
    hosts.within.bcast(Bcast { data: receive, root: 0 }).await;
}
