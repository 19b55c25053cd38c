//! Collectives, in their three forms. An argument that does not matter on a rank may hold anything there.

use std::iter::zip;

use smpi_calls::chapter::Collectives as Call;
use smpi_calls::{Buffer, DisplacedBuffer, Form, SeparateBuffer, handle};
use smpi_core::collective::Blocks;
use smpi_core::front_end::FrontEnd;
use smpi_core::{Buf, Comm, Op, PROC_NULL, ROOT, Rank, Topology};

use super::meetings::{self, Part};
use super::ops;
use crate::caller::{Caller, Result, counted, is_in_place, peer_of};

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let rank = caller.rank;
    macro_rules! run {
        ($form:expr, $blocking:ident | $immediate:ident | $persistent:ident($($argument:expr),*)) => {
            match $form {
                Form::Blocking => Ok(Box::pin(rank.$blocking($($argument),*)).await?),
                Form::Immediate(request) => {
                    caller.create(request, rank.$immediate($($argument),*)?)?;
                    // It copies the rank's own block at once, which must not race with the program.
                    if caller.process.link.child().is_some() {
                        FrontEnd(rank).yield_now().await;
                    }
                    Ok(())
                }
                Form::Persistent(info, request) => {
                    caller.get(info)?;
                    caller.create(request, rank.$persistent($($argument),*)?)
                }
            }
        };
    }
    match call {
        Call::Barrier(args) => {
            let Member { comm, .. } = Member::of(caller, args.comm)?;
            if matches!(args.form, Form::Blocking) {
                return meetings::attend(caller, comm, Part::of_barrier(), Box::pin(rank.barrier(comm)))
                    .await;
            }
            run!(args.form, barrier | ibarrier | barrier_init(comm))
        }
        Call::Bcast(args) => {
            let tree = Rooted::of(caller, args.comm, args.root)?;
            let buf = buf_if(tree.is_root || tree.is_leaf, caller, args.buffer)?;
            run!(args.form, bcast | ibcast | bcast_init(buf, tree.root, tree.comm))
        }
        Call::Gather(args) => {
            let tree = Rooted::of(caller, args.comm, args.root)?;
            let send = buf_if(tree.is_leaf, caller, args.sendbuf)?;
            let receive = buf_if(tree.is_root, caller, args.recvbuf)?;
            run!(args.form, gather | igather | gather_init(send, receive, tree.root, tree.comm))
        }
        Call::Gatherv(args) => {
            let tree = Rooted::of(caller, args.comm, args.root)?;
            let send = buf_if(tree.is_leaf, caller, args.sendbuf)?;
            let receive = tree.blocks_at_root(caller, args.recvbuf)?;
            run!(args.form, gatherv | igatherv | gatherv_init(send, receive, tree.root, tree.comm))
        }
        Call::Scatter(args) => {
            let tree = Rooted::of(caller, args.comm, args.root)?;
            let send = buf_if(tree.is_root, caller, args.sendbuf)?;
            let receive = buf_if(tree.is_leaf, caller, args.recvbuf)?;
            run!(args.form, scatter | iscatter | scatter_init(send, receive, tree.root, tree.comm))
        }
        Call::Scatterv(args) => {
            let tree = Rooted::of(caller, args.comm, args.root)?;
            let send = tree.blocks_at_root(caller, args.sendbuf)?;
            let receive = buf_if(tree.is_leaf, caller, args.recvbuf)?;
            run!(args.form, scatterv | iscatterv | scatterv_init(send, receive, tree.root, tree.comm))
        }
        Call::Allgather(args) => {
            let Member { comm, .. } = Member::of(caller, args.comm)?;
            run!(
                args.form,
                allgather
                    | iallgather
                    | allgather_init(caller.buf(args.sendbuf)?, caller.buf(args.recvbuf)?, comm)
            )
        }
        Call::Allgatherv(args) => {
            let Member { comm, peers, .. } = Member::of(caller, args.comm)?;
            let send = caller.buf(args.sendbuf)?;
            run!(
                args.form,
                allgatherv
                    | iallgatherv
                    | allgatherv_init(send, displaced(caller, args.recvbuf, peers)?, comm)
            )
        }
        Call::Alltoall(args) => {
            let Member { comm, .. } = Member::of(caller, args.comm)?;
            run!(
                args.form,
                alltoall
                    | ialltoall
                    | alltoall_init(caller.buf(args.sendbuf)?, caller.buf(args.recvbuf)?, comm)
            )
        }
        Call::Alltoallv(args) => {
            let Member { comm, peers, .. } = Member::of(caller, args.comm)?;
            let send = displaced(caller, args.sendbuf, peers)?;
            let receive = displaced(caller, args.recvbuf, peers)?;
            run!(args.form, alltoallv | ialltoallv | alltoallv_init(send, receive, comm))
        }
        Call::Alltoallw(args) => {
            let Member { comm, peers, .. } = Member::of(caller, args.comm)?;
            let send = separate(caller, args.sendbuf, peers)?;
            let receive = separate(caller, args.recvbuf, peers)?;
            run!(args.form, alltoallw | ialltoallw | alltoallw_init(send, receive, comm))
        }
        Call::Reduce(args) => {
            let tree = Rooted::of(caller, args.comm, args.root)?;
            let (send, receive, op) = if tree.is_root || tree.is_leaf {
                operands(caller, args.sendbuf, args.recvbuf.address, args.op)?
            } else {
                (Buf::NULL, Buf::NULL, Op::SUM)
            };
            run!(args.form, reduce | ireduce | reduce_init(send, receive, op, tree.root, tree.comm))
        }
        Call::Allreduce(args) => {
            let Member { comm, .. } = Member::of(caller, args.comm)?;
            let (send, receive, op) = operands(caller, args.sendbuf, args.recvbuf.address, args.op)?;
            if matches!(args.form, Form::Blocking) {
                let part = Part::of_allreduce(caller, args.sendbuf, args.recvbuf.address, args.op);
                return meetings::attend(
                    caller,
                    comm,
                    part,
                    Box::pin(rank.allreduce(send, receive, op, comm)),
                )
                .await;
            }
            run!(args.form, allreduce | iallreduce | allreduce_init(send, receive, op, comm))
        }
        Call::ReduceScatter(args) => {
            let Member { comm, size, .. } = Member::of(caller, args.comm)?;
            let counts = caller.counts(args.recvbuf.counts, size)?;
            let uncounted =
                Buffer { address: args.sendbuf.address, count: 0, datatype: args.sendbuf.datatype };
            let (send, receive, op) = operands(caller, uncounted, args.recvbuf.address, args.op)?;
            run!(
                args.form,
                reduce_scatter | ireduce_scatter | reduce_scatter_init(send, receive, &counts, op, comm)
            )
        }
        Call::ReduceScatterBlock(args) => {
            let Member { comm, .. } = Member::of(caller, args.comm)?;
            let (send, receive, op) = operands(caller, args.sendbuf, args.recvbuf.address, args.op)?;
            run!(
                args.form,
                reduce_scatter_block
                    | ireduce_scatter_block
                    | reduce_scatter_block_init(send, receive, op, comm)
            )
        }
        Call::Scan(args) => {
            let Member { comm, .. } = Member::of(caller, args.comm)?;
            let (send, receive, op) = operands(caller, args.sendbuf, args.recvbuf.address, args.op)?;
            run!(args.form, scan | iscan | scan_init(send, receive, op, comm))
        }
        Call::Exscan(args) => {
            let Member { comm, .. } = Member::of(caller, args.comm)?;
            let (send, receive, op) = operands(caller, args.sendbuf, args.recvbuf.address, args.op)?;
            run!(args.form, exscan | iexscan | exscan_init(send, receive, op, comm))
        }
        Call::NeighborAllgather(args) => {
            let Neighborhood { comm, .. } = Neighborhood::of(caller, args.comm)?;
            let send = caller.buf(args.sendbuf)?;
            let receive = caller.buf(args.recvbuf)?;
            run!(
                args.form,
                neighbor_allgather | ineighbor_allgather | neighbor_allgather_init(send, receive, comm)
            )
        }
        Call::NeighborAllgatherv(args) => {
            let Neighborhood { comm, sources, .. } = Neighborhood::of(caller, args.comm)?;
            let send = caller.buf(args.sendbuf)?;
            let receive = displaced(caller, args.recvbuf, sources)?;
            run!(
                args.form,
                neighbor_allgatherv | ineighbor_allgatherv | neighbor_allgatherv_init(send, receive, comm)
            )
        }
        Call::NeighborAlltoall(args) => {
            let Neighborhood { comm, .. } = Neighborhood::of(caller, args.comm)?;
            let send = caller.buf(args.sendbuf)?;
            let receive = caller.buf(args.recvbuf)?;
            run!(
                args.form,
                neighbor_alltoall | ineighbor_alltoall | neighbor_alltoall_init(send, receive, comm)
            )
        }
        Call::NeighborAlltoallv(args) => {
            let Neighborhood { comm, sources, destinations } = Neighborhood::of(caller, args.comm)?;
            let send = displaced(caller, args.sendbuf, destinations)?;
            let receive = displaced(caller, args.recvbuf, sources)?;
            run!(
                args.form,
                neighbor_alltoallv | ineighbor_alltoallv | neighbor_alltoallv_init(send, receive, comm)
            )
        }
        Call::NeighborAlltoallw(args) => {
            let Neighborhood { comm, sources, destinations } = Neighborhood::of(caller, args.comm)?;
            let send = separate(caller, args.sendbuf, destinations)?;
            let receive = separate(caller, args.recvbuf, sources)?;
            run!(
                args.form,
                neighbor_alltoallw | ineighbor_alltoallw | neighbor_alltoallw_init(send, receive, comm)
            )
        }
    }
}

/// The rank's place in a communicator.
struct Member {
    comm: Comm,
    is_inter: bool,
    index: usize,
    /// That of its own group.
    size: usize,
    /// How many ranks it exchanges blocks with.
    peers: usize,
}

impl Member {
    fn of(caller: &Caller, comm: handle::Comm) -> Result<Member> {
        let comm = caller.get(comm)?;
        query(caller, |rank| {
            let is_inter = rank.comm_test_inter(comm)?;
            let size = rank.comm_size(comm)?;
            let peers = if is_inter { rank.comm_remote_size(comm)? } else { size };
            Ok(Member { comm, is_inter, index: rank.comm_rank(comm)?, size, peers })
        })
    }
}

/// The part that the rank plays in a collective with a root, which decides the buffers that matter.
struct Rooted {
    comm: Comm,
    peers: usize,
    root: usize,
    is_root: bool,
    /// Whether it has a block of its own to send to the root, or to get from it.
    is_leaf: bool,
}

impl Rooted {
    fn of(caller: &Caller, comm: handle::Comm, root: i32) -> Result<Rooted> {
        let Member { comm, is_inter, index, peers, .. } = Member::of(caller, comm)?;
        let root = peer_of(root);
        let is_root = root == if is_inter { ROOT } else { index };
        Ok(Rooted { comm, peers, root, is_root, is_leaf: !is_inter || !matches!(root, ROOT | PROC_NULL) })
    }

    fn blocks_at_root(&self, caller: &Caller, buffer: DisplacedBuffer) -> Result<Blocks> {
        if self.is_root { displaced(caller, buffer, self.peers) } else { Ok(Blocks::NULL) }
    }
}

/// How many neighbours the rank has in a topology.
struct Neighborhood {
    comm: Comm,
    sources: usize,
    destinations: usize,
}

impl Neighborhood {
    fn of(caller: &Caller, comm: handle::Comm) -> Result<Neighborhood> {
        let comm = caller.get(comm)?;
        let symmetric = |count| Neighborhood { comm, sources: count, destinations: count };
        query(caller, |rank| {
            Ok(match rank.topo_test(comm)? {
                Some(Topology::Cartesian) => symmetric(2 * rank.cart_get(comm)?.len()),
                Some(Topology::Graph) => symmetric(rank.graph_neighbors(comm, rank.comm_rank(comm)?)?.len()),
                _ => {
                    let edges = rank.dist_graph_neighbors(comm)?;
                    Neighborhood {
                        comm,
                        sources: edges.sources.len(),
                        destinations: edges.destinations.len(),
                    }
                }
            })
        })
    }
}

/// Asks the core under another name, or a trace would show each question as the collective.
fn query<T>(caller: &Caller, ask: impl FnOnce(&Rank) -> smpi_core::Result<T>) -> Result<T> {
    let outer = FrontEnd(caller.rank).enter(&"MPI_Comm_size", caller.stack);
    let answer = ask(caller.rank);
    FrontEnd(caller.rank).leave(outer);
    Ok(answer?)
}

fn buf_if(matters: bool, caller: &Caller, buffer: Buffer) -> Result<Buf> {
    if matters { caller.buf(buffer) } else { Ok(Buf::NULL) }
}

fn displaced(caller: &Caller, buffer: DisplacedBuffer, blocks: usize) -> Result<Blocks> {
    let DisplacedBuffer { address, counts, displacements, datatype } = buffer;
    if is_in_place(address) {
        return Ok(Blocks::IN_PLACE);
    }
    let blocks = Vec::from_iter(zip(caller.counts(counts, blocks)?, caller.offsets(displacements, blocks)?));
    Ok(Blocks::displaced(caller.buf(Buffer { address, count: 0, datatype })?, blocks))
}

fn separate(
    caller: &Caller,
    SeparateBuffer { address, counts, displacements, datatypes }: SeparateBuffer,
    blocks: usize,
) -> Result<Blocks> {
    if is_in_place(address) {
        return Ok(Blocks::IN_PLACE);
    }
    let block = |((count, offset), datatype): ((i64, i64), i32)| match count {
        // Programs leave the type of an empty block null.
        0 => Ok(Buf::NULL),
        _ => {
            Ok(caller.buf(Buffer { address, count, datatype: handle::Datatype(datatype) })?.moved_by(offset))
        }
    };
    let shapes = zip(caller.offsets(counts, blocks)?, caller.offsets(displacements, blocks)?);
    let blocks: Result<Vec<_>> = zip(shapes, caller.handles(datatypes, blocks)?).map(block).collect();
    Ok(Blocks::separate(blocks?))
}

/// Both buffers of a reduction, which have one count and datatype, and its op.
fn operands(caller: &Caller, send: Buffer, receive: u64, op: handle::Op) -> Result<(Buf, Buf, Op)> {
    let (datatype, op) = ops::datatype_and_op(caller, send.datatype, op)?;
    let count = counted(send.count)?;
    let side = |address| {
        if is_in_place(address) { Buf::IN_PLACE } else { caller.at(address).typed(count, datatype) }
    };
    Ok((side(send.address), side(receive), op))
}
