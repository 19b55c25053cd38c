//! Collectives, blocking and non-blocking. An argument that does not matter on a rank may hold anything there.

use std::iter::zip;

use smpi_core::collective::Blocks;
use smpi_core::front_end::FrontEnd;
use smpi_core::{Buf, Comm, Datatype, Kind, Op, PROC_NULL, ROOT, Topology};

use super::ops;
use crate::call::{Call, RawBuf, Result, counted, is_in_place, peer_of};
use crate::constants as c;

pub(super) async fn call(call: &Call<'_>) -> Result {
    let (rank, stem) = (call.rank, call.function.stem);
    let comm = call.look_up(argument(call, "comm").unwrap_or(c::COMM_NULL))?;
    // Under another name, or a trace would show each of these queries as the collective.
    let outer = FrontEnd(rank).enter(&"MPI_Comm_size", call.stack);
    let asked =
        Sides::of(call, comm).and_then(|sides| Ok((sides, sides.peers()?, rank.comm_size(sides.comm)?)));
    FrontEnd(rank).leave(outer);
    let (sides, (outgoing, incoming), size) = asked?;
    let Sides { comm, root, is_root, is_leaf, .. } = sides;
    let is_immediate = call.function.parameters.last().is_some_and(|last| last.kind == Some(Kind::Request));
    macro_rules! run {
        ($blocking:ident, $immediate:ident $(, $argument:expr)*) => {
            if is_immediate {
                let request = rank.$immediate($($argument,)* comm)?;
                call.skip_to_last();
                call.create(request)
            } else {
                Ok(Box::pin(rank.$blocking($($argument,)* comm)).await?)
            }
        };
    }
    match stem {
        "Barrier" => run!(barrier, ibarrier),
        "Bcast" => run!(bcast, ibcast, sides.buf(is_root || is_leaf)?, root),
        "Gather" => run!(gather, igather, sides.buf(is_leaf)?, sides.buf(is_root)?, root),
        "Gatherv" => run!(gatherv, igatherv, sides.buf(is_leaf)?, sides.displaced(is_root, incoming)?, root),
        "Scatter" => run!(scatter, iscatter, sides.buf(is_root)?, sides.buf(is_leaf)?, root),
        "Scatterv" => {
            run!(scatterv, iscatterv, sides.displaced(is_root, outgoing)?, sides.buf(is_leaf)?, root)
        }
        "Allgather" => run!(allgather, iallgather, call.buf()?, call.buf()?),
        "Allgatherv" => run!(allgatherv, iallgatherv, call.buf()?, sides.displaced(true, incoming)?),
        "Alltoall" => run!(alltoall, ialltoall, call.buf()?, call.buf()?),
        "Alltoallv" => {
            run!(alltoallv, ialltoallv, sides.displaced(true, outgoing)?, sides.displaced(true, incoming)?)
        }
        "Alltoallw" => {
            run!(alltoallw, ialltoallw, sides.separate::<i32>(outgoing)?, sides.separate::<i32>(incoming)?)
        }
        "Neighbor_allgather" => run!(neighbor_allgather, ineighbor_allgather, call.buf()?, call.buf()?),
        "Neighbor_allgatherv" => {
            run!(neighbor_allgatherv, ineighbor_allgatherv, call.buf()?, sides.displaced(true, incoming)?)
        }
        "Neighbor_alltoall" => run!(neighbor_alltoall, ineighbor_alltoall, call.buf()?, call.buf()?),
        "Neighbor_alltoallv" => {
            run!(
                neighbor_alltoallv,
                ineighbor_alltoallv,
                sides.displaced(true, outgoing)?,
                sides.displaced(true, incoming)?
            )
        }
        "Neighbor_alltoallw" => {
            run!(
                neighbor_alltoallw,
                ineighbor_alltoallw,
                sides.separate::<i64>(outgoing)?,
                sides.separate::<i64>(incoming)?
            )
        }
        "Reduce_scatter" => {
            let (send, receive, counts) = (call.address(), call.address(), call.counts(size)?);
            let (send, receive, op) = sides.operands(send, receive, 0)?;
            run!(reduce_scatter, ireduce_scatter, send, receive, &counts, op)
        }
        _ => {
            let (send, receive, op) = sides.operands(call.address(), call.address(), call.int())?;
            match stem {
                "Allreduce" => run!(allreduce, iallreduce, send, receive, op),
                "Reduce" => run!(reduce, ireduce, send, receive, op, root),
                "Reduce_scatter_block" => {
                    run!(reduce_scatter_block, ireduce_scatter_block, send, receive, op)
                }
                "Scan" => run!(scan, iscan, send, receive, op),
                "Exscan" => run!(exscan, iexscan, send, receive, op),
                _ => Err(call.unsupported("")),
            }
        }
    }
}

/// The part that the rank plays in a collective, which decides how its buffers are read.
#[derive(Clone, Copy)]
struct Sides<'a> {
    call: &'a Call<'a>,
    comm: Comm,
    is_inter: bool,
    root: usize,
    is_root: bool,
    /// Whether it has a block of its own to send to the root, or to get from it.
    is_leaf: bool,
}

impl<'a> Sides<'a> {
    fn of(call: &'a Call<'a>, comm: Comm) -> Result<Sides<'a>> {
        let (is_inter, root) = (call.rank.comm_test_inter(comm)?, argument(call, "root").map_or(0, peer_of));
        let is_root = root == if is_inter { ROOT } else { call.rank.comm_rank(comm)? };
        Ok(Sides {
            call,
            comm,
            is_inter,
            root,
            is_root,
            is_leaf: !is_inter || !matches!(root, ROOT | PROC_NULL),
        })
    }

    /// How many ranks it sends to, and receives from.
    fn peers(self) -> Result<(usize, usize)> {
        let (rank, comm) = (self.call.rank, self.comm);
        let both = match self.call.function.stem.starts_with("Neighbor") {
            false if self.is_inter => rank.comm_remote_size(comm)?,
            false => rank.comm_size(comm)?,
            true => match rank.topo_test(comm)? {
                Some(Topology::Cartesian) => 2 * rank.cart_get(comm)?.len(),
                Some(Topology::Graph) => rank.graph_neighbors(comm, rank.comm_rank(comm)?)?.len(),
                _ => {
                    return Ok(rank
                        .dist_graph_neighbors(comm)
                        .map(|it| (it.destinations.len(), it.sources.len()))?);
                }
            },
        };
        Ok((both, both))
    }

    fn buf(self, matters: bool) -> Result<Buf> {
        let raw = self.call.raw_buf();
        if matters { self.call.resolve(raw) } else { Ok(Buf::NULL) }
    }

    /// A buffer, counts, displacements and a datatype.
    fn displaced(self, matters: bool, blocks: usize) -> Result<Blocks> {
        let call = self.call;
        let (address, counts, displacements, datatype) =
            (call.address(), call.address(), call.address(), call.int());
        if !matters || is_in_place(address) {
            return Ok(if matters { Blocks::IN_PLACE } else { Blocks::NULL });
        }
        let block = |(count, displacement): (i32, i32)| Ok((counted(count)?, displacement.into()));
        let blocks =
            zip(call.read_array(counts, blocks)?, call.read_array(displacements, blocks)?).map(block);
        Ok(Blocks::displaced(
            call.resolve(RawBuf { address, count: 0, datatype })?,
            blocks.collect::<Result<Vec<_>>>()?,
        ))
    }

    /// A buffer, counts, displacements in bytes and datatypes.
    fn separate<Offset: bytemuck::Pod + Into<i64>>(self, blocks: usize) -> Result<Blocks> {
        let call = self.call;
        let [address, counts, offsets, datatypes] = [(); 4].map(|()| call.address());
        if is_in_place(address) {
            return Ok(Blocks::IN_PLACE);
        }
        let block = |((count, offset), datatype): ((i32, Offset), i32)| match count {
            // Programs leave the type of an empty block null.
            0 => Ok(Buf::NULL),
            _ => Ok(call.resolve(RawBuf { address, count, datatype })?.moved_by(offset.into())),
        };
        let shapes = zip(call.read_array(counts, blocks)?, call.read_array(offsets, blocks)?);
        Ok(Blocks::separate(
            zip(shapes, call.read_array(datatypes, blocks)?).map(block).collect::<Result<Vec<_>>>()?,
        ))
    }

    /// Both buffers and the op, given what comes before the datatype.
    fn operands(self, send: u64, receive: u64, count: i32) -> Result<(Buf, Buf, Op)> {
        let call = self.call;
        if self.root == PROC_NULL && self.is_inter {
            return Ok((Buf::NULL, Buf::NULL, Op::SUM));
        }
        let (datatype, op): (Datatype, _) = ops::datatype_and_op(call)?;
        let count = counted(count)?;
        let side = |address| {
            if is_in_place(address) { Buf::IN_PLACE } else { call.at(address).typed(count, datatype) }
        };
        Ok((side(send), side(receive), op))
    }
}

fn argument(call: &Call<'_>, name: &str) -> Option<i32> {
    zip(&call.function.parameters, call.arguments).find(|it| it.0.name == name).map(|it| *it.1 as i32)
}
