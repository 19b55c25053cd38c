//! Trees over the ranks of a call, and whole messages going down or up them.

use std::ops::Range;

use smallvec::SmallVec;

use crate::collective::CollectiveCall;
use crate::{Buf, Op};

/// A shape of tree. All but `InOrder` are rooted at rank 0.
#[derive(Clone, Copy)]
pub(crate) enum Tree {
    /// Binomial, the smallest subtree first. Each subtree is a run of ranks.
    BinomialNear,
    /// Binomial, the largest subtree first.
    BinomialFar,
    /// Like `BinomialFar` in base four.
    FourNomial,
    /// The children of `r` are `2r + 1` and `2r + 2`.
    Heap,
    /// Binary, filled level by level. The odd ranks descend from rank 1, and the even ones from rank 2.
    LevelBinary,
    /// Binary and rooted at the last rank. Each subtree is a run that ends at its root, the higher one first.
    InOrder,
    /// This many chains of consecutive ranks hang from the root.
    Chains(usize),
}

/// A rank's place in a tree.
pub(crate) struct Node {
    pub(crate) parent: Option<usize>,
    /// In the order in which they are served.
    pub(crate) children: SmallVec<[usize; 3]>,
}

impl Tree {
    pub(crate) const CHAIN: Tree = Tree::Chains(1);

    pub(crate) fn node(self, call: &CollectiveCall) -> Node {
        self.node_of(call.rank(), call.size())
    }

    /// The place in this tree over the leaders of the groups, with another such tree inside each group.
    pub(crate) fn node_in_groups(self, call: &CollectiveCall) -> Node {
        let group_size = call.group_size();
        let (group, position) = (call.rank() / group_size, call.rank() % group_size);
        let within = self.node_of(position, group_size).map(|position| group * group_size + position);
        if position > 0 {
            return within;
        }
        let mut node = self.node_of(group, call.size() / group_size).map(|group| group * group_size);
        node.children.extend(within.children);
        node
    }

    fn node_of(self, rank: usize, size: usize) -> Node {
        let node = |parent: &dyn Fn() -> usize, children: &[usize]| Node {
            parent: (rank > 0).then(parent),
            children: children.iter().copied().filter(|&child| child < size).collect(),
        };
        match self {
            Tree::BinomialFar => nomial(rank, size, 1),
            Tree::BinomialNear => {
                let mut node = nomial(rank, size, 1);
                node.children.reverse();
                node
            }
            Tree::FourNomial => nomial(rank, size, 2),
            Tree::Heap => node(&|| (rank - 1) / 2, &[2 * rank + 1, 2 * rank + 2]),
            Tree::LevelBinary => {
                let width = 1 << (rank + 1).ilog2();
                let parent = || rank - if rank + 1 < width + width / 2 { width / 2 } else { width };
                node(&parent, &[rank + width, rank + 2 * width])
            }
            Tree::InOrder => in_order(rank, 0..size, None),
            Tree::Chains(chains) => {
                let chains = chains.min(size - 1).clamp(1, 32);
                let head = |chain: usize| 1 + chain * ((size - 1) / chains) + chain.min((size - 1) % chains);
                let heads: SmallVec<[usize; 32]> = (0..chains).map(head).collect();
                let parent = || if heads.contains(&rank) { 0 } else { rank - 1 };
                match rank {
                    0 => node(&parent, &heads),
                    _ if heads.contains(&(rank + 1)) => node(&parent, &[]),
                    _ => node(&parent, &[rank + 1]),
                }
            }
        }
    }
}

/// The tree in which a rank's parent is found by clearing its lowest digit, of `bits` bits, that is not zero.
fn nomial(rank: usize, size: usize, bits: u32) -> Node {
    let levels = if rank == 0 {
        size.next_power_of_two().ilog2().div_ceil(bits)
    } else {
        rank.trailing_zeros() / bits
    };
    let mut children = SmallVec::new();
    for level in (0..levels).rev() {
        children.extend(
            (1..1 << bits).map(|digit| rank + (digit << (level * bits))).filter(|&child| child < size),
        );
    }
    Node { parent: (rank > 0).then(|| rank & !((1 << ((levels + 1) * bits)) - 1)), children }
}

fn in_order(rank: usize, ranks: Range<usize>, parent: Option<usize>) -> Node {
    let (root, middle) = (ranks.end - 1, ranks.start + ranks.len() / 2);
    let subtrees = [middle..root, ranks.start..middle.min(root)];
    match subtrees.iter().find(|subtree| subtree.contains(&rank)) {
        Some(subtree) => in_order(rank, subtree.clone(), Some(root)),
        None => Node { parent, children: subtrees.into_iter().filter_map(Iterator::last).collect() },
    }
}

impl Node {
    fn map(self, renumber: impl Fn(usize) -> usize) -> Node {
        Node {
            parent: self.parent.map(&renumber),
            children: self.children.into_iter().map(renumber).collect(),
        }
    }
}

/// The ranks under `rank` in a binomial tree, itself included.
pub(crate) fn binomial_subtree(rank: usize, size: usize) -> Range<usize> {
    rank..if rank == 0 { size } else { size.min(rank + (1 << rank.trailing_zeros())) }
}

/// Receives `data` from the parent, then sends it to each child.
pub(crate) async fn down(call: &CollectiveCall<'_>, node: &Node, data: Buf) {
    if let Some(parent) = node.parent {
        call.recv(data, parent).await;
    }
    for &child in &node.children {
        call.send(data, child).await;
    }
}

/// Passes `data` down a binomial tree, the largest subtree first.
pub(crate) async fn binomial_down(call: &CollectiveCall<'_>, data: Buf) {
    down(call, &Tree::BinomialFar.node(call), data).await;
}

/// Combines the ranks' `partial` results up a binomial tree, in rank order. A leaf only reads its own.
///
/// Other ranks hold one incoming vector until they have sent.
pub(crate) async fn binomial_up(call: &CollectiveCall<'_>, op: Op, partial: Buf) {
    let node = Tree::BinomialNear.node(call);
    if !node.children.is_empty() {
        let incoming = call.alloc_scratch(partial);
        for &child in &node.children {
            call.recv(incoming, child).await;
            call.combine_higher(op, incoming, partial);
        }
        call.free_scratch(incoming);
    }
    if let Some(parent) = node.parent {
        call.send(partial, parent).await;
    }
}
