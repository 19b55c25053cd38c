//! The objects beyond messages and collectives: a module for each kind, with its error paths.

mod attributes;
mod communicators;
mod datatypes;
mod epochs;
mod errhandlers;
mod finalize;
mod forgotten;
mod infos;
pub(super) mod intercommunicators;
mod one_sided;
mod requests;
mod topologies;
pub(super) mod windows;

use std::cell::RefCell;
use std::rc::Rc;

use smpi_core::{Comm, Group, Op, Rank, Result};
use smpi_leakcheck::Case;

pub(super) fn cases() -> Vec<Case> {
    let modules = [
        attributes::cases,
        communicators::cases,
        datatypes::cases,
        epochs::cases,
        errhandlers::cases,
        finalize::cases,
        forgotten::cases,
        infos::cases,
        intercommunicators::cases,
        one_sided::cases,
        requests::cases,
        topologies::cases,
        windows::cases,
    ];
    modules.into_iter().flat_map(|cases| cases()).collect()
}

/// What callbacks have seen, in order.
struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T> Log<T> {
    fn new() -> Log<T> {
        Log(Rc::default())
    }

    /// A function for a callback to own, which adds to the log.
    fn writer(&self) -> impl Fn(T) + use<T> {
        let entries = Rc::clone(&self.0);
        move |entry| entries.borrow_mut().push(entry)
    }

    /// What has been added since the last time.
    fn take(&self) -> Vec<T> {
        self.0.take()
    }
}

/// A group of some of the ranks of `comm`.
pub(super) fn group_of(rank: &Rank, comm: Comm, ranks: &[usize]) -> Result<Group> {
    let all = rank.comm_group(comm)?;
    let some = rank.group_incl(all, ranks);
    rank.group_free(all).and(some)
}

/// The world ranks in `group`, which is freed.
fn members_of(rank: &Rank, group: Group) -> Result<Vec<usize>> {
    let world = rank.comm_group(rank.world())?;
    let ranks: Vec<_> = (0..rank.group_size(group)?).collect();
    let members = rank.group_translate_ranks(group, &ranks, world)?;
    rank.group_free(group)?;
    rank.group_free(world)?;
    Ok(members.into_iter().flatten().collect())
}

/// The sum of `value` over `comm`, which shows that the communicator carries messages.
pub(super) async fn sum(rank: &Rank, value: usize, comm: Comm) -> Result<usize> {
    let total = rank.array(&[0u64]);
    rank.allreduce(rank.array(&[value as u64]).buf(), total.buf(), Op::SUM, comm).await?;
    Ok(total.to_vec()[0] as usize)
}
