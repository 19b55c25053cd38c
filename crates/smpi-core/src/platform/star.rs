//! The routes of a zone with `Cluster` routing: up the source's link, along the backbone, and down the destination's.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::LinkId;
use super::links::Cables;

#[derive(Debug, Default)]
pub(super) struct Star {
    pub backbone: Option<LinkId>,
    /// In the order of their members.
    pub cabinets: Vec<Cabinet>,
    /// By member, the links up and down that its `<host_link>` names.
    pub host_links: FxHashMap<u32, [LinkId; 2]>,
    /// By member, its declared route to itself.
    pub loopbacks: FxHashMap<u32, SmallVec<[LinkId; 4]>>,
}

/// Consecutive members, with a cable each.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cabinet {
    pub first_member: u32,
    pub hosts: u32,
    pub cables: Cables,
}

impl Star {
    /// Appends the route between two members, with each link once. A member with no links sits at the centre.
    pub fn route(&self, from: u32, to: u32, links: &mut Vec<LinkId>) {
        let start = links.len();
        let mut cross = |link| {
            if !links[start..].contains(&link) {
                links.push(link);
            }
        };
        if from == to
            && let Some(loopback) = self.loopbacks.get(&from)
        {
            return loopback.iter().copied().for_each(cross);
        }
        if let Some([up, _]) = self.links_of(from) {
            [up].into_iter().chain(self.backbone).for_each(&mut cross);
        }
        if let Some([_, down]) = self.links_of(to) {
            self.backbone.into_iter().chain([down]).for_each(&mut cross);
        }
    }

    /// The links up and down.
    pub fn links_of(&self, member: u32) -> Option<[LinkId; 2]> {
        let earlier =
            &self.cabinets[..self.cabinets.partition_point(|cabinet| cabinet.first_member <= member)];
        match earlier.last() {
            Some(&Cabinet { first_member, hosts, cables }) if member - first_member < hosts => {
                Some([cables.up(member - first_member), cables.down(member - first_member)])
            }
            _ => self.host_links.get(&member).copied(),
        }
    }
}
