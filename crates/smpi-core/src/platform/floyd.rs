//! The paths with the fewest links in a `Floyd` zone, with ties broken as SimGrid breaks them.

use super::zones::{Edge, Neighbours};

/// Half the range, so that adding two never overflows.
const UNREACHABLE: u32 = u32::MAX / 2;
const NO_MEMBER: u16 = u16::MAX;

#[derive(Debug)]
pub(super) struct FloydPaths {
    members: usize,
    /// For each source and destination, the member just before the destination.
    previous: Vec<u16>,
}

impl FloydPaths {
    /// `members` must fit in 16 bits.
    pub fn new(members: u32, edges: &[Edge]) -> Self {
        let neighbours = Neighbours::of_members(members, edges);
        let members = members as usize;
        let mut costs = vec![UNREACHABLE; members * members];
        let mut previous = vec![NO_MEMBER; members * members];
        for &Edge { from, to, links } in edges {
            costs[from as usize * members + to as usize] = links;
            previous[from as usize * members + to as usize] = from as u16;
        }
        let has_long_loop = edges.iter().any(|edge| edge.from == edge.to && edge.links > 2);
        // A dead end can only shorten a member's long route to itself, and most members are dead ends.
        for via in (0..members).filter(|&via| has_long_loop || neighbours[via] == Neighbours::Several) {
            let row = via * members..(via + 1) * members;
            let (onward_costs, onward_previous) = (costs[row.clone()].to_vec(), previous[row].to_vec());
            for (costs, previous) in costs.chunks_mut(members).zip(previous.chunks_mut(members)) {
                let to_via = costs[via];
                if to_via == UNREACHABLE {
                    continue;
                }
                let onward = onward_costs.iter().zip(&onward_previous);
                for ((cost, previous), (onward_cost, onward_previous)) in
                    costs.iter_mut().zip(previous).zip(onward)
                {
                    let shorter = to_via + onward_cost < *cost;
                    *previous = if shorter { *onward_previous } else { *previous };
                    *cost = (to_via + onward_cost).min(*cost);
                }
            }
        }
        FloydPaths { members, previous }
    }

    /// The member before `to` on the path from `from`, if there is a path.
    pub fn previous(&self, from: u32, to: u32) -> Option<u32> {
        let previous = self.previous[from as usize * self.members + to as usize];
        (previous != NO_MEMBER).then_some(previous.into())
    }
}
