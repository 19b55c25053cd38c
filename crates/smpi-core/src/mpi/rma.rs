//! Windows: each rank's side of one, its memory, and the queries. The constructors, fence and free are collective.

mod epoch;
mod lock;
mod operation;
mod transit;

use std::collections::VecDeque;

use epoch::{AccessEpoch, Exposure, Fence};
pub use lock::Lock;
pub use operation::Remote;
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use transit::Transit;

use super::caching::Cache;
use super::memory::Block;
use super::{
    Buf, Comm, Datatype, Error, Group, GroupState, Hints, Info, PROC_NULL, Rank, Result, Subject, World,
};
use crate::Kind;
use crate::ledger::{Holder, ObjectId, Ref};

/// The standard's hints for a window, with their defaults. None changes what the simulator does.
const HINTS: [(&str, &str); 6] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    ("alloc_shared_noncontig", "false"),
];

/// `MPI_Win`. The memory model is the unified one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Win(pub(crate) Ref);

impl Win {
    /// `MPI_WIN_NULL`.
    pub const NULL: Win = Win(Ref::NULL);
}

/// The constructor of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flavor {
    /// `MPI_Win_create`.
    Create,
    /// `MPI_Win_allocate`.
    Allocate,
    /// `MPI_Win_allocate_shared`.
    Shared,
    /// `MPI_Win_create_dynamic`.
    Dynamic,
}

/// What one rank exposes in a window: the predefined attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exposed {
    /// `MPI_WIN_BASE` and `MPI_WIN_SIZE`, as bytes.
    pub memory: Buf,
    /// `MPI_WIN_DISP_UNIT`.
    pub unit: usize,
    /// `MPI_WIN_CREATE_FLAVOR`.
    pub flavor: Flavor,
}

impl Exposed {
    pub(crate) fn new(memory: Buf, unit: usize, flavor: Flavor) -> Exposed {
        Exposed { memory: memory.typed(memory.bytes(), Datatype::BYTE), unit, flavor }
    }
}

pub(crate) type WinState = Box<Window>;

/// One rank's side of a window. Ranks here are those of its communicator.
pub(crate) struct Window {
    /// A communicator of its own, for its collectives and requests.
    pub(crate) comm: Comm,
    context: u32,
    rank: usize,
    size: usize,
    exposed: Exposed,
    /// The memory, if the window allocated it.
    block: Option<Ref>,
    /// A dynamic window's memory, by displacement.
    attached: Vec<(i64, Buf)>,
    pub(super) cache: Option<Box<Cache>>,

    fence: Fence,
    access: AccessEpoch,
    exposure: Option<Exposure>,
    /// The targets whose post has come, ahead of this rank's start.
    posted: FxHashSet<usize>,
    /// The origins that hold a lock on this side.
    lockers: FxHashMap<usize, Lock>,

    /// By target, what has yet to take effect there, in the order in which it will.
    unapplied: FxHashMap<usize, VecDeque<ObjectId>>,
    /// By target, the number of transits that have not ended.
    incomplete: FxHashMap<usize, usize>,
    /// The first error of an operation since the last synchronization.
    error: Option<Error>,
    /// Tasks to wake at the next change of any of this.
    watchers: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Windows {
    /// By context and rank.
    sides: FxHashMap<(u32, usize), ObjectId>,
    /// By task, what it waits for.
    pub(super) waits: FxHashMap<u32, String>,
}

impl Rank {
    /// The predefined attributes of this rank's side of the window.
    #[track_caller]
    pub fn win_exposed(&self, win: Win) -> Result<Exposed> {
        self.call(&"MPI_Win_get_attr", win, |world| Ok(world.window(win)?.exposed))
    }

    /// `MPI_Win_shared_query`. [`PROC_NULL`] names the lowest rank that has any memory.
    #[track_caller]
    pub fn win_shared_query(&self, win: Win, rank: usize) -> Result<Exposed> {
        self.call(&"MPI_Win_shared_query", win, |world| {
            let size = world.window_of_flavor(win, Flavor::Shared)?.size;
            let mut exposed = |rank| world.side(win, rank).map(|side| side.exposed);
            let mut has_memory = |&rank: &usize| exposed(rank).is_ok_and(|theirs| theirs.memory.bytes() > 0);
            let rank = if rank == PROC_NULL { (0..size).find(&mut has_memory).unwrap_or(0) } else { rank };
            exposed(rank)
        })
    }

    /// `MPI_Win_attach`. Origins reach `memory` at displacement `address`, which in C is its own address.
    #[track_caller]
    pub fn win_attach(&self, win: Win, memory: Buf, address: i64) -> Result<()> {
        self.call(&"MPI_Win_attach", win, |world| {
            let attached = &mut world.window_of_flavor(win, Flavor::Dynamic)?.attached;
            let end = |start: i64, memory: Buf| start.saturating_add_unsigned(memory.bytes() as u64);
            if attached
                .iter()
                .any(|&(start, other)| start < end(address, memory) && address < end(start, other))
            {
                return Err(Error::RmaAttach);
            }
            attached.push((address, memory));
            Ok(())
        })
    }

    /// `MPI_Win_detach`.
    #[track_caller]
    pub fn win_detach(&self, win: Win, address: i64) -> Result<()> {
        self.call(&"MPI_Win_detach", win, |world| {
            let attached = &mut world.window_of_flavor(win, Flavor::Dynamic)?.attached;
            attached.swap_remove(attached.iter().position(|region| region.0 == address).ok_or(Error::Base)?);
            Ok(())
        })
    }

    /// `MPI_Win_get_group`. Each call returns a handle of its own, for [`Rank::group_free`].
    #[track_caller]
    pub fn win_get_group(&self, win: Win) -> Result<Group> {
        self.call(&"MPI_Win_get_group", win, |world| {
            let comm = world.window(win)?.comm;
            let group = world.comm(comm)?.group;
            world.acquire::<GroupState>(group, Holder::Program).map(Group)
        })
    }

    /// `MPI_Win_set_info`. Only the standard's hints are kept.
    #[track_caller]
    pub fn win_set_info(&self, win: Win, info: Info) -> Result<()> {
        self.call(&"MPI_Win_set_info", win, |world| {
            let given = world.hints_in(info)?;
            world.update_window_hints(win, &given)
        })
    }

    /// `MPI_Win_get_info`: a new info, for [`Rank::info_free`].
    #[track_caller]
    pub fn win_get_info(&self, win: Win) -> Result<Info> {
        self.call(&"MPI_Win_get_info", win, |world| {
            let (set, mut hints) = (world.hints_of(Subject::Win(win))?, Hints::default());
            HINTS.iter().for_each(|(key, default)| hints.set(key, set.get(key).unwrap_or(default)));
            Ok(world.create_info(hints))
        })
    }
}

impl World {
    pub(crate) fn window(&mut self, win: Win) -> Result<&mut Window> {
        self.get::<WinState>(win.0).map(|window| &mut **window)
    }

    /// The caller's side of a new window among the members of `parent`.
    pub(crate) fn create_window(
        &mut self,
        parent: Comm,
        context: u32,
        exposed: Exposed,
        hints: &Hints,
    ) -> Result<Win> {
        let state = self.comm(parent)?;
        let (group, rank, size) = (Group(state.group), state.rank, state.peers.len());
        let (handle, id) = self.create_holding(Holder::Program, |world, win| {
            Ok(Box::new(Window {
                comm: world.create_comm_on(context, group, rank, win)?,
                context,
                rank: rank as usize,
                size,
                exposed,
                block: None,
                attached: Vec::new(),
                cache: None,
                fence: Fence::Closed,
                access: AccessEpoch::None,
                exposure: None,
                posted: FxHashSet::default(),
                lockers: FxHashMap::default(),
                unapplied: FxHashMap::default(),
                incomplete: FxHashMap::default(),
                error: None,
                watchers: Vec::new(),
            }))
        })?;
        self.windows.sides.insert((context, rank as usize), id);
        self.update_window_hints(Win(handle), hints).map(|()| Win(handle))
    }

    /// Gives the window `bytes` of new memory.
    pub(crate) fn allocate_window_memory(&mut self, win: Win, bytes: usize) -> Result<Buf> {
        let memory = self.allocate_memory(bytes, self.cache_holder(Subject::Win(win)))?;
        let window = self.window(win)?;
        (window.block, window.exposed.memory) = (memory.block(), memory);
        Ok(memory)
    }

    /// Makes this side's memory the `bytes` at `offset` in what rank 0 has allocated for all.
    pub(crate) fn share_window_memory(&mut self, win: Win, offset: i64, bytes: usize) -> Result<Buf> {
        let whole = self.side(win, 0)?.block.ok_or(Error::NoMemory)?;
        let block = match self.window(win)?.block {
            Some(own) => own,
            None => self.acquire::<Block>(whole, self.cache_holder(Subject::Win(win)))?,
        };
        let window = self.window(win)?;
        (window.block, window.exposed.memory) =
            (Some(block), Buf::in_block(block, offset, bytes, Datatype::BYTE));
        Ok(window.exposed.memory)
    }

    /// No epoch is open by now, so none has a group to give back.
    pub(super) fn destroy_window(&mut self, window: Window) {
        self.windows.sides.remove(&(window.context, window.rank));
        self.release(Kind::Comm, window.comm.0);
        self.release(Kind::Memory, window.block);
        self.destroy_cache(window.cache);
    }

    fn update_window_hints(&mut self, win: Win, given: &Hints) -> Result<()> {
        let mut hints = self.hints_of(Subject::Win(win))?;
        for (key, value) in HINTS.iter().filter_map(|(key, _)| Some((key, given.get(key)?))) {
            hints.set(key, value);
        }
        self.give_hints(Subject::Win(win), hints)
    }

    fn window_of_flavor(&mut self, win: Win, flavor: Flavor) -> Result<&mut Window> {
        Some(self.window(win)?).filter(|window| window.exposed.flavor == flavor).ok_or(Error::RmaFlavor)
    }

    fn side_id(&mut self, win: Win, rank: usize) -> Result<ObjectId> {
        let context = self.window(win)?.context;
        self.windows.sides.get(&(context, rank)).copied().ok_or(Error::Rank)
    }

    /// The side of the window that `rank` has.
    fn side(&mut self, win: Win, rank: usize) -> Result<&mut Window> {
        let id = self.side_id(win, rank)?;
        self.side_by_id(id)
    }

    fn side_by_id(&mut self, id: ObjectId) -> Result<&mut Window> {
        self.state_mut::<WinState>(id).map(|window| &mut **window).ok_or(Error::Win)
    }

    /// The world rank of `rank`.
    fn member(&mut self, win: Win, rank: usize) -> Result<u32> {
        let comm = self.window(win)?.comm;
        self.comm(comm)?.peers.get(rank).ok_or(Error::Rank)
    }
}
