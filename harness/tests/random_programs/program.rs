//! What a random program is. Every rank runs the same steps.
//!
//! A step names handles by [`Pick`], which always means some live one. So any list of steps is a legal program,
//! and shrinking may drop any of them.

use std::fmt;

use proptest::prelude::*;
use proptest::strategy::Union;

/// A position among the live handles of some kind, modulo their number. 0 is a predefined one, if there is one.
pub type Pick = usize;

#[derive(Clone, Debug)]
pub struct Program {
    pub ranks: usize,
    pub seed: Option<u64>,
    /// What is live after the last is freed too.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub action: Action,
    /// The communicator and datatype, for an action that needs them.
    pub comm: Pick,
    pub datatype: Pick,
    /// Any other handle, or a choice.
    pub other: Pick,
    /// Whether messages are above the detached threshold.
    pub is_large: bool,
}

/// One line a step, also in proptest's listing of a failing program.
impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Step { action, comm, datatype, other, is_large } = self;
        write!(
            f,
            "{action:?}(comm {comm}, datatype {datatype}, other {other}{})",
            if *is_large { ", large" } else { "" }
        )
    }
}

macro_rules! actions {
    ($($name:ident),* $(,)?) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Action { Free, $($name),* }

        const CREATING: &[Action] = &[$(Action::$name),*];
    };
}

actions! {
    Vector, Struct, TypeDup, TypeContents, TypeAttribute,
    CommDup, CommIdup, CommSplit, CommCreate, Cart, Intercomm, CommGroup, GroupReversed,
    OpCreate, InfoCreate, CommInfo, Keyval, CommAttribute, Errhandler, SetErrhandler, GetErrhandler, AllocMem,
    Exchange, Persistent, MatchedProbe, Cancelled, Generalized, Bcast, Allreduce, Iallreduce,
    Window, Accumulate, WindowGroup,
}

pub fn programs() -> impl Strategy<Value = Program> {
    let action = Union::new_weighted(vec![
        (1, Just(Action::Free).boxed()),
        (2, prop::sample::select(CREATING).boxed()),
    ]);
    let step = (action, 0..8usize, 0..8usize, 0..32usize, prop::bool::weighted(0.05)).prop_map(
        |(action, comm, datatype, other, is_large)| Step { action, comm, datatype, other, is_large },
    );
    (1..=5usize, prop::option::of(0..16u64), prop::collection::vec(step, 0..60))
        .prop_map(|(ranks, seed, steps)| Program { ranks, seed, steps })
}
