//! The paths with the fewest links in a `Floyd` zone, with ties broken as SimGrid breaks them.

/// The most members in one zone. The squares of all `Floyd` zones together stay within its square.
pub(super) const MAX_FLOYD_MEMBERS: u64 = 4096;

/// Half the range, so that adding two never overflows.
const UNREACHABLE: u32 = u32::MAX / 2;
const NO_MEMBER: u16 = u16::MAX;

#[derive(Debug)]
pub(super) struct ShortestPaths {
    members: usize,
    /// For each source and destination, the member just before the destination.
    previous: Vec<u16>,
}

impl ShortestPaths {
    /// `edges` gives the source, the destination and the number of links, at least 1, of each declared route.
    pub fn new(members: u32, edges: impl Iterator<Item = (u32, u32, usize)>) -> Self {
        let members = members as usize;
        let mut costs = vec![UNREACHABLE; members * members];
        let mut previous = vec![NO_MEMBER; members * members];
        let mut neighbours = vec![Neighbours::None; members];
        let mut has_long_loop = false;
        for (from, to, links) in edges {
            let (from, to) = (from as usize, to as usize);
            costs[from * members + to] = links as u32;
            previous[from * members + to] = from as u16;
            neighbours[from].add(to);
            neighbours[to].add(from);
            has_long_loop |= from == to && links > 2;
        }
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
        ShortestPaths { members, previous }
    }

    /// The member before `to` on the path from `from`, if there is a path.
    pub fn previous(&self, from: u32, to: u32) -> Option<u32> {
        let previous = self.previous[from as usize * self.members + to as usize];
        (previous != NO_MEMBER).then_some(previous.into())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Neighbours {
    None,
    One(usize),
    Several,
}

impl Neighbours {
    fn add(&mut self, member: usize) {
        let only = Neighbours::One(member);
        *self = if *self == Neighbours::None || *self == only { only } else { Neighbours::Several };
    }
}
