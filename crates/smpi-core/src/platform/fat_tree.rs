//! Fat-tree clusters, where the destination picks the way up.
//!
//! A node at some level is the subtree of hosts that it serves, and which of that subtree's roots it is.

use super::LinkId;
use super::cluster::{ClusterFigures, counts, product};
use super::links::{Cables, Limiters, LinkTable};
use crate::input::quoted;

#[derive(Debug)]
pub(super) struct FatTree {
    stages: Vec<Stage>,
    /// One entry for each level, hosts first.
    levels: Vec<Level>,
}

pub(super) struct FatTreeShape(Vec<Fan>);

/// How one level is joined to the next.
#[derive(Clone, Copy, Debug)]
struct Fan {
    children: u32,
    parents: u32,
    parallel: u32,
}

#[derive(Debug)]
struct Stage {
    fan: Fan,
    cables: Cables,
}

#[derive(Debug)]
struct Level {
    hosts_per_subtree: u32,
    roots_per_subtree: u32,
    limiters: Limiters,
}

impl FatTreeShape {
    pub fn parse(text: &str) -> Result<Self, String> {
        let lists = text.splitn(5, ';').map(counts).collect::<Result<Vec<_>, _>>()?;
        match &lists[..] {
            [height, children, parents, parallel]
                if [children, parents, parallel].iter().all(|list| height[..] == [list.len() as u32]) =>
            {
                let fan =
                    |at: usize| Fan { children: children[at], parents: parents[at], parallel: parallel[at] };
                Ok(FatTreeShape((0..children.len()).map(fan).collect()))
            }
            _ => Err(format!(
                "{} is not LEVELS;CHILDREN;PARENTS;CABLES with one number a level in each list",
                quoted(text)
            )),
        }
    }

    pub fn hosts(&self) -> u64 {
        product(self.0.iter().map(|fan| fan.children))
    }
}

impl FatTree {
    pub fn new(
        shape: &FatTreeShape,
        figures: &ClusterFigures,
        table: &mut LinkTable,
    ) -> Result<Self, String> {
        let mut tree = FatTree { stages: Vec::new(), levels: Vec::new() };
        let (mut hosts_per_subtree, mut roots_per_subtree) = (1, 1);
        for level in 0..=shape.0.len() {
            let subtrees = figures.hosts / hosts_per_subtree;
            let limiters = Limiters::new(product([subtrees, roots_per_subtree]), figures.limiter, table)?;
            tree.levels.push(Level { hosts_per_subtree, roots_per_subtree, limiters });
            if let Some(&fan) = shape.0.get(level) {
                let cables = product([subtrees, roots_per_subtree, fan.parents, fan.parallel]);
                tree.stages.push(Stage { fan, cables: figures.add_cables(cables, 1, table)? });
                hosts_per_subtree *= fan.children;
                roots_per_subtree *= fan.parents;
            }
        }
        Ok(tree)
    }

    pub fn route(&self, from: u32, to: u32, links: &mut Vec<LinkId>) {
        let (mut height, mut root) = (0, 0);
        while height == 0 || self.levels[height].subtree(from) != self.levels[height].subtree(to) {
            let (level, stage) = (&self.levels[height], &self.stages[height]);
            let node = level.node(from, root);
            let port = to / level.roots_per_subtree % (stage.fan.parents * stage.fan.parallel);
            let (parent, cable) = (port % stage.fan.parents, port / stage.fan.parents);
            level.limiters.cross(node, links);
            links.push(stage.cables.up(stage.cable(node, parent, cable)));
            root += parent * level.roots_per_subtree;
            height += 1;
        }

        let mut last_port = None;
        for below in (0..height).rev() {
            let (level, stage, upper) = (&self.levels[below], &self.stages[below], &self.levels[below + 1]);
            let switch = upper.node(to, root);
            let Fan { children, parallel, .. } = stage.fan;
            let child = level.subtree(to) % children;
            // SimGrid goes on scanning ports from where it stopped in the switch above.
            let next_above = |port: u32| if port < child { 0 } else { (port - child) / children + 1 };
            let cable =
                last_port.map(next_above).filter(|&cable| cable < parallel).unwrap_or(from % parallel);
            last_port = Some(cable * children + child);
            let parent = root / level.roots_per_subtree;
            root %= level.roots_per_subtree;
            let node = level.node(to, root);
            links.push(stage.cables.down(stage.cable(node, parent, cable)));
            // After the cable, as in SimGrid, since the order decides how a flow's penalty rounds.
            upper.limiters.cross(switch, links);
        }
        self.levels[0].limiters.cross(to, links);
    }
}

impl Level {
    fn subtree(&self, host: u32) -> u32 {
        host / self.hosts_per_subtree
    }

    fn node(&self, host: u32, root: u32) -> u32 {
        self.subtree(host) * self.roots_per_subtree + root
    }
}

impl Stage {
    fn cable(&self, lower_node: u32, parent: u32, cable: u32) -> u32 {
        (lower_node * self.fan.parents + parent) * self.fan.parallel + cable
    }
}
