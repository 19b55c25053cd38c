//! Runs a random program, and tells the checks which leak to expect.

use std::cell::Cell;
use std::panic::Location;

use proptest::sample::Index;
use smpi_core::{
    Array, Buf, Check, Comm, Datatype, Errhandler, Group, Info, Keyval, Kind, Message, Op, Outcome, Place,
    Rank, Remote, Request, Result, SendMode, Sim, SimError, Win,
};
use smpi_leakcheck::Expect;

use crate::program::{Action, Pick, Program, Step};

const LARGE_BYTES: usize = 65536;
/// Types are not built on larger ones than this, or nesting would make them huge.
const LARGEST_CHILD: i64 = 256;
const WINDOW_WORDS: usize = 4096;

pub fn run(
    sim: Sim,
    program: &Program,
    forgotten: Option<Index>,
    expect: &Expect,
) -> Result<Outcome, SimError> {
    let sim = program.seed.into_iter().fold(sim.ranks(program.ranks), Sim::seed);
    let frees = Cell::new(0);
    let run = |forgotten| {
        sim.run(async |rank| {
            let mut state = State { rank, expect, live: Vec::new(), arrays: Vec::new(), frees: 0, forgotten };
            state.run(&program.steps).await?;
            frees.set(state.frees);
            Ok(())
        })
    };
    let whole = run(None)?;
    match forgotten {
        Some(index) if whole.is_clean() && frees.get() > 0 => run(Some(index.index(frees.get()))),
        _ => Ok(whole),
    }
}

#[derive(Clone, Copy)]
enum Handle {
    Datatype(Datatype),
    Comm(Comm),
    Group(Group),
    Op(Op),
    Info(Info),
    CommKeyval(Keyval),
    Errhandler(Errhandler),
    Memory(Buf),
    Window(Win),
    /// With a buffer that must hold only this value once it is complete.
    Request(Request, Option<(Buf, i32)>),
    Persistent(Request),
    Message(Message, Buf),
}

struct State<'a> {
    rank: &'a Rank,
    expect: &'a Expect,
    live: Vec<(Handle, Place)>,
    /// Kept to the end, since a forgotten request may still write to one.
    arrays: Vec<Array<i32>>,
    frees: usize,
    forgotten: Option<usize>,
}

/// The `pick`th of the live handles of one variant, or of `predefined` and those.
macro_rules! pick {
    ($state:expr, $variant:ident, $pick:expr, $predefined:expr) => {{
        let live = $state
            .live
            .iter()
            .filter_map(|(handle, _)| if let Handle::$variant(inner) = handle { Some(*inner) } else { None });
        let all: Vec<_> = Option::into_iter($predefined).chain(live).collect();
        all.get($pick % all.len().max(1)).copied()
    }};
}

impl State<'_> {
    async fn run(&mut self, steps: &[Step]) -> Result<()> {
        for (tag, &step) in (0..).zip(steps) {
            Box::pin(self.step(step, tag)).await?;
        }
        while !self.live.is_empty() {
            self.free(self.frees * 7).await?;
        }
        self.rank.checkpoint().await;
        Ok(())
    }

    /// Records a handle that was created on the caller's line.
    #[track_caller]
    fn keep(&mut self, handle: Handle) {
        self.live.push((handle, Location::caller().into()));
    }

    /// A buffer whose words all hold `value`.
    fn filled(&mut self, datatype: Datatype, is_large: bool, value: i32) -> Buf {
        let count = if is_large { LARGE_BYTES.div_ceil(datatype.size()) } else { 2 };
        let array = self.rank.array(&vec![value; count * datatype.extent() as usize / 4]);
        let buf = array.buf().typed(count, datatype);
        self.arrays.push(array);
        buf
    }

    /// Counts words rather than follow the datatype, whose handle may be gone. Holes hold another value.
    #[track_caller]
    fn expect_filled(&self, buf: Buf, value: i32) -> Result<()> {
        let span = buf.typed(buf.count() * buf.datatype().extent() as usize / 4, Datatype::I32);
        let filled = self.rank.load::<i32>(span)?.into_iter().filter(|&word| word == value).count();
        self.expect.equal(4 * filled, buf.bytes());
        Ok(())
    }

    // Each creating call shares its line with its `keep`, which is how the expected line is known.
    #[rustfmt::skip]
    async fn step(&mut self, Step { action, comm, datatype, other, is_large }: Step, tag: i32) -> Result<()> {
        use Handle as H;
        let mpi = self.rank;
        let comm = pick!(self, Comm, comm, Some(mpi.world())).unwrap_or(Comm::NULL);
        let datatype = pick!(self, Datatype, datatype, Some(Datatype::I32)).unwrap_or(Datatype::NULL);
        let child = if datatype.extent() > LARGEST_CHILD { Datatype::I32 } else { datatype };
        let op = pick!(self, Op, other, Some(Op::SUM)).unwrap_or(Op::NULL);
        let (own, size) = (mpi.comm_rank(comm)?, mpi.comm_size(comm)?);
        let (left, right) = ((own + size - 1) % size, (own + 1) % size);
        let (mine, from_left, total) = (own as i32 + 1, left as i32 + 1, (size * (size + 1) / 2) as i32);
        let (outgoing, incoming) = (self.filled(datatype, is_large, mine), self.filled(datatype, is_large, 0));
        let committed = |datatype| mpi.type_commit(datatype).map(|()| H::Datatype(datatype));
        let some = |comm: Option<Comm>| H::Comm(comm.unwrap_or(Comm::NULL));
        match action {
            Action::Free if self.live.is_empty() => {}
            Action::Free => self.free(other).await?,

            Action::Vector => self.keep(committed(mpi.type_vector(2, 1, 2, child)?)?),
            Action::Struct => self.keep(committed(mpi.type_create_struct(&[(1, 0, Datatype::I32), (1, 8, child)])?)?),
            Action::TypeDup => self.keep(committed(mpi.type_dup(datatype)?)?),
            Action::TypeContents if datatype.is_predefined() => {}
            Action::TypeContents => {
                let (contents, place) = (mpi.type_get_contents(datatype)?, here());
                let derived = contents.datatypes.into_iter().filter(|child| !child.is_predefined());
                self.live.extend(derived.map(|child| (H::Datatype(child), place.clone())));
            }
            Action::TypeAttribute => {
                let keyval = mpi.type_create_keyval(async |_, _, _, value| Ok(Some(value)), async |_, _, _, _| Ok(()))?;
                mpi.type_set_attr(datatype, keyval, 1)?;
                if datatype.is_predefined() {
                    mpi.type_delete_attr(datatype, keyval)?;
                }
                mpi.type_free_keyval(keyval)?;
            }

            Action::CommDup => self.keep(H::Comm(mpi.comm_dup(comm).await?)),
            Action::CommIdup => {
                let ((dup, mut request), place) = (mpi.comm_idup(comm)?, here());
                mpi.wait(&mut request).await?;
                self.live.push((H::Comm(dup), place));
            }
            Action::CommSplit => self.keep(some(mpi.comm_split(comm, Some((own % (other % 3 + 1)) as u32), -mine).await?)),
            Action::CommCreate => {
                let group = mpi.comm_group(comm)?;
                self.keep(some(mpi.comm_create(comm, group).await?));
                mpi.group_free(group)?;
            }
            Action::Cart => self.keep(some(mpi.cart_create(comm, &[(size, true)]).await?)),
            Action::Intercomm if mpi.size() == 1 => {}
            Action::Intercomm => {
                let side = mpi.index() % 2;
                let half = mpi.comm_split(mpi.world(), Some(side as u32), 0).await?.unwrap_or(Comm::NULL);
                let inter = mpi.intercomm_create((half, 0), (mpi.world(), 1 - side), tag).await?;
                mpi.comm_free(half)?;
                self.keep(H::Group(mpi.comm_remote_group(inter)?));
                self.keep(H::Comm(mpi.intercomm_merge(inter, side == 1).await?));
                mpi.comm_free(inter)?;
            }
            Action::CommGroup => self.keep(H::Group(mpi.comm_group(comm)?)),
            Action::GroupReversed => if let Some(group) = pick!(self, Group, other, None) {
                let reversed: Vec<_> = (0..mpi.group_size(group)?).rev().collect();
                self.keep(H::Group(mpi.group_incl(group, &reversed)?));
            },

            Action::OpCreate => self.keep(H::Op(mpi.op_create(other % 2 == 0, add)?)),
            Action::InfoCreate => self.keep(H::Info(mpi.info_create()?)),
            Action::CommInfo => {
                if let Some(info) = pick!(self, Info, other, None) {
                    mpi.info_set(info, "key", "value")?;
                    mpi.comm_set_info(comm, info)?;
                }
                self.keep(H::Info(mpi.comm_get_info(comm)?));
            }
            Action::Keyval => {
                let copy = async move |_: &Rank, _, _, value| Ok(Some(value).filter(|_| other % 2 == 0));
                self.keep(H::CommKeyval(mpi.comm_create_keyval(copy, async |_, _, _, _| Ok(()))?));
            }
            Action::CommAttribute => if let Some(keyval) = pick!(self, CommKeyval, other, None) {
                mpi.comm_set_attr(comm, keyval, tag as u64)?;
                self.expect.equal(mpi.comm_get_attr(comm, keyval)?, Some(tag as u64));
            },
            Action::Errhandler => self.keep(H::Errhandler(mpi.comm_create_errhandler(|_, _, _| {})?)),
            Action::SetErrhandler => if let Some(errhandler) = pick!(self, Errhandler, other, None) {
                mpi.comm_set_errhandler(comm, errhandler)?;
            },
            Action::GetErrhandler => if let Some(errhandler) = pick!(self, Errhandler, other, None) {
                // A predefined handler is never a leak, so one of the program's own is set first.
                mpi.comm_set_errhandler(comm, errhandler)?;
                self.keep(H::Errhandler(mpi.comm_get_errhandler(comm)?));
            },
            Action::AllocMem => self.keep(H::Memory(mpi.alloc_mem(other + 1, Info::NULL)?)),

            Action::Exchange => {
                self.keep(H::Request(mpi.irecv(incoming, left, tag, comm)?, Some((incoming, from_left))));
                self.keep(H::Request(mpi.isend(outgoing, right, tag, comm)?, None));
            }
            Action::Persistent => {
                let (send, sent_at) = (mpi.send_init(SendMode::Standard, outgoing, right, tag, comm)?, here());
                let (receive, received_at) = (mpi.recv_init(incoming, left, tag, comm)?, here());
                for _ in 0..other % 3 {
                    mpi.start_all(&[send, receive])?;
                    mpi.wait_all(&mut [send, receive]).await?;
                    self.expect_filled(incoming, from_left)?;
                }
                self.live.extend([(H::Persistent(send), sent_at), (H::Persistent(receive), received_at)]);
            }
            Action::MatchedProbe => {
                mpi.request_free(mpi.isend(outgoing, right, tag, comm)?)?;
                let room = incoming.typed(incoming.bytes() / 4, Datatype::I32);
                self.keep(H::Message(mpi.mprobe(left, tag, comm).await?.0, room));
            }
            Action::Cancelled => {
                let (request, place) = (mpi.irecv(incoming, left, tag, comm)?, here());
                mpi.cancel(request)?;
                self.live.push((H::Request(request, None), place));
            }
            Action::Generalized => {
                let (request, place) = (mpi.grequest_start(|_, _| Ok(()), |_| Ok(()), |_, _| Ok(()))?, here());
                mpi.grequest_complete(request)?;
                self.live.push((H::Request(request, None), place));
            }
            Action::Bcast => {
                mpi.bcast(if right == 0 { outgoing } else { incoming }, size - 1, comm).await?;
                if right != 0 {
                    self.expect_filled(incoming, size as i32)?;
                }
            }
            Action::Allreduce => {
                mpi.allreduce(outgoing, incoming, op, comm).await?;
                self.expect_filled(incoming, total)?;
            }
            Action::Iallreduce => self.keep(H::Request(mpi.iallreduce(outgoing, incoming, op, comm)?, Some((incoming, total)))),

            Action::Window => self.keep(H::Window(mpi.win_allocate(4 * WINDOW_WORDS, 4, Info::NULL, comm).await?.1)),
            Action::Accumulate => if let Some(window) = pick!(self, Window, other, None) {
                let words = self.filled(child, false, 1);
                mpi.win_fence(window).await?;
                mpi.accumulate(words, Remote::new(0, 0, words.count(), child), Op::SUM, window)?;
                mpi.win_fence(window).await?;
            },
            Action::WindowGroup => if let Some(window) = pick!(self, Window, other, None) {
                self.keep(H::Group(mpi.win_get_group(window)?));
            },
        }
        Ok(())
    }

    /// Frees a live handle, unless this is the free to forget.
    async fn free(&mut self, pick: Pick) -> Result<()> {
        let (handle, place) = self.live.remove(pick % self.live.len());
        self.frees += 1;
        if self.forgotten == Some(self.frees - 1) {
            self.expect.finding_at(place, Check::Leak, handle.kind());
            return Ok(());
        }
        let mpi = self.rank;
        match handle {
            Handle::Datatype(datatype) => mpi.type_free(datatype),
            Handle::Comm(comm) => mpi.comm_free(comm),
            Handle::Group(group) => mpi.group_free(group),
            Handle::Op(op) => mpi.op_free(op),
            Handle::Info(info) => mpi.info_free(info),
            Handle::CommKeyval(keyval) => mpi.comm_free_keyval(keyval),
            Handle::Errhandler(errhandler) => mpi.errhandler_free(errhandler),
            Handle::Memory(memory) => mpi.free_mem(memory),
            Handle::Window(window) => mpi.win_free(window).await,
            Handle::Persistent(request) => mpi.request_free(request),
            Handle::Message(message, room) => mpi.mrecv(room, message).await.map(drop),
            Handle::Request(mut request, filled) => {
                mpi.wait(&mut request).await?;
                filled.map_or(Ok(()), |(memory, value)| self.expect_filled(memory, value))
            }
        }
    }
}

impl Handle {
    fn kind(self) -> Kind {
        match self {
            Handle::Datatype(_) => Kind::Datatype,
            Handle::Comm(_) => Kind::Comm,
            Handle::Group(_) => Kind::Group,
            Handle::Op(_) => Kind::Op,
            Handle::Info(_) => Kind::Info,
            Handle::CommKeyval(_) => Kind::Keyval,
            Handle::Errhandler(_) => Kind::Errhandler,
            Handle::Memory(_) => Kind::Memory,
            Handle::Window(_) => Kind::Win,
            Handle::Request(..) | Handle::Persistent(_) => Kind::Request,
            Handle::Message(..) => Kind::Message,
        }
    }
}

#[track_caller]
fn here() -> Place {
    Location::caller().into()
}

fn add(left: &[i32], right: &mut [i32]) {
    left.iter().zip(right).for_each(|(left, right)| *right += left);
}
