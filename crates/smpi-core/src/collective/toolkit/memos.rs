//! Facts that ranks pass to one another outside messages, in no simulated time.
//!
//! A run without payloads cannot read a header or a table out of a message. So an algorithm sends the bytes for the
//! time that they take, and the facts in a memo. A memo is freed when it is read.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use crate::collective::{CollectiveCall, Collectives};
use crate::mpi::Channel;

pub(crate) type Memos = BTreeMap<Address, Inbox>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    context: u32,
    tag: i32,
    /// A rank, or `None` for whichever came first.
    from: Option<usize>,
    /// A world rank.
    to: u32,
}

#[derive(Default)]
pub(crate) struct Inbox {
    unread: VecDeque<Rc<dyn Any>>,
    waiting_task: Option<u32>,
}

impl CollectiveCall<'_> {
    /// What `decide` gives on the first rank to get here. Every rank must call it; none waits.
    pub(crate) fn agree<T: Any>(&self, decide: impl FnOnce() -> T) -> Rc<T> {
        self.read(self.address(None, self.rank())).unwrap_or_else(|| {
            let decision = Rc::new(decide());
            self.others().for_each(|rank| self.leave(self.address(None, rank), decision.clone()));
            decision
        })
    }

    pub(crate) fn tell(&self, to: usize, memo: Rc<dyn Any>) {
        self.leave(self.address(Some(self.rank()), to), memo);
    }

    /// Waits for the next thing that `from` tells this rank.
    pub(crate) async fn listen<T: Any>(&self, from: usize) -> Rc<T> {
        let address = self.address(Some(from), self.rank());
        loop {
            if let Some(memo) = self.read(address) {
                return memo;
            }
            let task = self.process().state().block();
            self.memos(|memos| memos.entry(address).or_default().waiting_task = Some(task));
            self.process().suspend().await;
        }
    }

    fn leave(&self, address: Address, memo: Rc<dyn Any>) {
        let waiting_task = self.memos(|memos| {
            let inbox = memos.entry(address).or_default();
            inbox.unread.push_back(memo);
            inbox.waiting_task.take()
        });
        if let Some(task) = waiting_task {
            self.process().state().unblock(task);
        }
    }

    /// A memo of another type comes from ranks that disagree about the call, and counts as none.
    fn read<T: Any>(&self, address: Address) -> Option<Rc<T>> {
        self.memos(|memos| {
            let mut inbox = memos.remove(&address)?;
            let memo = inbox.unread.pop_front();
            if !inbox.unread.is_empty() {
                memos.insert(address, inbox);
            }
            memo?.downcast().ok()
        })
    }

    fn address(&self, from: Option<usize>, to: usize) -> Address {
        let (from, to) = (from.map(|from| self.rank_in_comm(from)), self.rank_in_comm(to));
        let mut world = self.process().state();
        let place = world.comm(self.comm).map(|comm| (comm.context(Channel::Collective), comm.peers.get(to)));
        let (context, to) = self.checked(place).unwrap_or_default();
        Address { context, tag: self.tag, from, to: to.unwrap_or(u32::MAX) }
    }

    fn memos<T>(&self, visit: impl FnOnce(&mut Memos) -> T) -> T {
        visit(&mut self.process().collectives::<Collectives>().memos.borrow_mut())
    }
}
