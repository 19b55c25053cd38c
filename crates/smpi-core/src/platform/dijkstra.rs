//! The paths with the fewest links in a `Dijkstra` zone, with ties broken as SimGrid breaks them.
//!
//! Most members are dead ends, such as a host under a switch. Only the others, the junctions, are tabled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::zones::{Edge, Neighbours};

const NO_JUNCTION: u16 = u16::MAX;

#[derive(Debug)]
pub(super) struct DijkstraPaths {
    /// By member.
    roles: Vec<Role>,
    /// The member of each junction, in the order in which the routes first name them. That order breaks ties.
    junctions: Vec<u32>,
    /// For each source and destination among the junctions, the one just before the destination.
    previous: Vec<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Unconnected,
    /// Its only neighbour is this member, a junction.
    DeadEnd(u32),
    Junction(u32),
}

impl DijkstraPaths {
    /// `edges` are in the order of the file. `reserve` may refuse a table for so many junctions, and must if they
    /// do not fit in 16 bits.
    pub fn new(
        members: u32,
        edges: &[Edge],
        reserve: impl FnOnce(u32) -> Result<(), String>,
    ) -> Result<Self, String> {
        let neighbours = Neighbours::of_members(members, edges);
        let mut roles = vec![Role::Unconnected; members as usize];
        let mut junctions = Vec::new();
        for member in edges.iter().flat_map(|edge| [edge.from, edge.to]) {
            if roles[member as usize] != Role::Unconnected {
                continue;
            }
            roles[member as usize] = match neighbours[member as usize] {
                Neighbours::One(only) if neighbours[only as usize] == Neighbours::Several => {
                    Role::DeadEnd(only)
                }
                _ => {
                    junctions.push(member);
                    Role::Junction(junctions.len() as u32 - 1)
                }
            };
        }
        reserve(junctions.len() as u32)?;

        let mut exits = vec![Vec::new(); junctions.len()];
        for edge in edges {
            if let (Role::Junction(from), Role::Junction(to)) =
                (roles[edge.from as usize], roles[edge.to as usize])
            {
                exits[from as usize].push((to as usize, u64::from(edge.links)));
            }
        }
        let previous = (0..junctions.len()).flat_map(|source| tree_from(source, &exits)).collect();
        Ok(DijkstraPaths { roles, junctions, previous })
    }

    /// The member before `to` on the path from `from`. A dead end's route may still lack that direction.
    pub fn previous(&self, from: u32, to: u32) -> Option<u32> {
        match (self.roles[from as usize], self.roles[to as usize]) {
            _ if from == to => Some(from),
            (Role::Unconnected, _) | (_, Role::Unconnected) => None,
            (_, Role::DeadEnd(junction)) => Some(junction),
            (Role::DeadEnd(junction), _) if junction == to => Some(from),
            (Role::DeadEnd(junction), _) => self.previous(junction, to),
            (Role::Junction(from), Role::Junction(to)) => {
                let previous = self.previous[from as usize * self.junctions.len() + to as usize];
                self.junctions.get(usize::from(previous)).copied()
            }
        }
    }
}

/// The junction before each on its path from `source`. `exits` holds, by junction, each next one and its cost.
fn tree_from(source: usize, exits: &[Vec<(usize, u64)>]) -> Vec<u16> {
    let mut previous = vec![NO_JUNCTION; exits.len()];
    let mut costs = vec![u64::MAX; exits.len()];
    costs[source] = 0;
    let mut frontier = BinaryHeap::from([Reverse((0, source))]);
    while let Some(Reverse((cost, here))) = frontier.pop() {
        if cost > costs[here] {
            continue;
        }
        for &(next, links) in &exits[here] {
            if cost + links < costs[next] {
                costs[next] = cost + links;
                previous[next] = here as u16;
                frontier.push(Reverse((cost + links, next)));
            }
        }
    }
    previous
}
