//! Faulty programs and algorithms, at least one for each check. A case here passes only if exactly its fault is
//! found, at its line.

use std::cell::RefCell;
use std::hint::black_box;
use std::rc::Rc;

use smpi_core::collective::{Algorithm, Bcast, CollectiveCall, Reduce};
use smpi_core::{ANY_SOURCE, Buf, Check, Datatype, Kind, Rank, Result, SendMode};
use smpi_leakcheck::{Case, Expect, Run, Scenario};

use super::ops::{concatenation, digits_up_to};

pub(super) fn cases() -> Vec<Case> {
    let planted = |name: &str| Scenario::new(format!("planted/{name}")).ranks([2]).once();
    let bcast = |name, body| planted(name).fixed_schedule().algorithm(Algorithm::bcast("faulty", body));
    vec![
        planted("leak_request").case(leak_request),
        planted("leak_held_by_another").case(leak_held_by_another),
        planted("leak_freed_but_unmatched").case(freed_but_unmatched),
        planted("leak_message").fixed_schedule().case(leak_message),
        bcast("leak_request_in_algorithm", |call, arguments| Box::pin(bcast_without_wait(call, arguments)))
            .case(async |rank, expect| faulty_bcast(rank, expect, Check::Leak, Kind::Request).await),
        bcast("leak_scratch_in_algorithm", |call, arguments| {
            Box::pin(bcast_keeping_scratch(call, arguments))
        })
        .case(async |rank, expect| faulty_bcast(rank, expect, Check::Leak, Kind::Buffer).await),
        bcast("misuse_overrun_in_algorithm", |call, arguments| Box::pin(bcast_overrunning(call, arguments)))
            .case(async |rank, expect| faulty_bcast(rank, expect, Check::Misuse, Kind::Buffer).await),
        planted("heap_forgotten_box").ranks([1]).fixed_schedule().case(forgotten_box),
        planted("heap_reference_cycle").ranks([1]).fixed_schedule().case(reference_cycle),
        over_steps("planted/growth_objects", piling_up_datatypes),
        over_steps("planted/growth_bytes", piling_up_bytes),
        planted("misuse_double_free").case(double_free),
        planted("misuse_use_after_free").case(use_after_free),
        planted("misuse_freed_receive_buffer").case(freed_receive_buffer),
        planted("misuse_overlapping_receives").case(overlapping_receives),
        planted("misuse_ready_send").case(early_ready_send),
        planted("result_wrong_order")
            .algorithm(Algorithm::reduce("faulty", |call, arguments| {
                Box::pin(reduce_backwards(call, arguments))
            }))
            .case(wrong_order),
        planted("deadlock_receive_first").case(receive_first),
        planted("deadlock_endless_test").fixed_schedule().case(endless_test),
        planted("deadlock_endless_probe").case(endless_probe),
    ]
}

async fn leak_request(rank: &Rank, expect: &Expect) -> Result<()> {
    let peer = 1 - rank.index();
    expect.finding_on_next_line(Check::Leak, Kind::Request);
    let _never_waited_for = rank.isend(Buf::NULL, peer, 0, rank.world())?;
    rank.recv(Buf::NULL, peer, 0, rank.world()).await.map(drop)
}

/// The datatype and communicator are freed, and live only through the request: one finding, not three.
async fn leak_held_by_another(rank: &Rank, expect: &Expect) -> Result<()> {
    let (comm, datatype) = (rank.comm_dup(rank.world()).await?, rank.type_contiguous(2, Datatype::I32)?);
    rank.type_commit(datatype)?;
    expect.finding_on_next_line(Check::Leak, Kind::Request);
    let _never_freed = rank.recv_init(Buf::NULL.typed(0, datatype), 0, 0, comm)?;
    rank.type_free(datatype)?;
    rank.comm_free(comm)
}

/// Freeing a request does not end its transfer. The send lives only for its message, so that is one leak.
async fn freed_but_unmatched(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Check::Leak, Kind::Message);
    let send = rank.isend_with(SendMode::Synchronous, Buf::NULL, 0, 1, rank.world())?;
    expect.finding_on_next_line(Check::Leak, Kind::Request);
    let receive = rank.irecv(Buf::NULL, 0, 2, rank.world())?;
    rank.request_free(send)?;
    rank.request_free(receive)
}

pub(super) async fn leak_message(rank: &Rank, expect: &Expect) -> Result<()> {
    let data = rank.array(&[1]);
    expect.finding_on_next_line(Check::Leak, Kind::Message);
    rank.send(data.buf(), 1 - rank.index(), 0, rank.world()).await
}

async fn faulty_bcast(rank: &Rank, expect: &Expect, check: Check, kind: Kind) -> Result<()> {
    let data = rank.array(&[1, 2]);
    if rank.index() == 0 {
        expect.finding_on_next_line(check, kind);
        let _ = rank.bcast(data.buf(), 0, rank.world()).await;
        return Ok(());
    }
    rank.bcast(data.buf(), 0, rank.world()).await
}

async fn bcast_without_wait(call: &CollectiveCall<'_>, Bcast { data, root, .. }: Bcast) {
    if call.rank() == root {
        call.others().for_each(|peer| _ = call.isend(data, peer));
    } else {
        call.recv(data, root).await;
    }
}

async fn bcast_keeping_scratch(call: &CollectiveCall<'_>, Bcast { data, root, .. }: Bcast) {
    let scratch = call.alloc_scratch(data);
    if call.rank() == root {
        return call.wait_all(call.others().map(|peer| call.isend(data, peer))).await;
    }
    call.recv(scratch, root).await;
    call.copy(scratch, data);
    call.free_scratch(scratch);
}

async fn bcast_overrunning(call: &CollectiveCall<'_>, Bcast { data, root, .. }: Bcast) {
    if call.rank() == root {
        call.wait_all(call.others().map(|peer| call.isend(data.slice(1..=data.count()), peer))).await;
    } else {
        call.recv(data, root).await;
    }
}

// Without `black_box`, a release build would delete these allocations along with their leaks.
async fn forgotten_box(_: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Check::Heap, Kind::Memory);
    std::mem::forget(black_box(Box::new([0u8; 777])));
    Ok(())
}

async fn reference_cycle(_: &Rank, expect: &Expect) -> Result<()> {
    struct Node(RefCell<Option<Rc<Node>>>);
    expect.finding_on_next_line(Check::Heap, Kind::Memory);
    let node = black_box(Rc::new(Node(RefCell::new(None))));
    node.0.replace(Some(Rc::clone(&node)));
    Ok(())
}

const STEPS: usize = 32;

/// A case of one run, whose program makes its own steps.
fn over_steps(
    name: &str,
    program: impl AsyncFn(&Rank, &Expect) -> Result<()> + Copy + Send + Sync + 'static,
) -> Case {
    Case::new(name, move |_| {
        let run = Run::new("ranks=2", move |sim, expect| {
            sim.ranks(2).run(async |rank| program(rank, expect).await)
        });
        vec![run.in_snapshot(true)]
    })
}

async fn piling_up_datatypes(rank: &Rank, expect: &Expect) -> Result<()> {
    let mut cache = Vec::with_capacity(STEPS);
    for step in 0..STEPS {
        expect.finding_on_next_line(Check::Growth, Kind::Datatype);
        cache.push(rank.type_contiguous(step, Datatype::I32)?);
        rank.checkpoint().await;
    }
    cache.into_iter().try_for_each(|datatype| rank.type_free(datatype))
}

async fn piling_up_bytes(rank: &Rank, expect: &Expect) -> Result<()> {
    let mut history = Vec::new();
    for step in 0..STEPS {
        expect.finding_on_next_line(Check::Growth, Kind::Memory);
        black_box(&mut history).push(step);
        rank.checkpoint().await;
    }
    Ok(())
}

/// The request keeps the datatype alive, which must not hide the second free.
async fn double_free(rank: &Rank, expect: &Expect) -> Result<()> {
    let datatype = rank.type_contiguous(2, Datatype::I32)?;
    rank.type_commit(datatype)?;
    let request = rank.recv_init(Buf::NULL.typed(0, datatype), 0, 0, rank.world())?;
    rank.type_free(datatype)?;
    expect.finding_on_next_line(Check::Misuse, Kind::Datatype);
    expect.that(rank.type_free(datatype).is_err(), "a second free fails");
    expect.finding_on_next_line(Check::Misuse, Kind::Comm);
    expect.that(rank.comm_free(rank.world()).is_err(), "freeing the world fails");
    rank.request_free(request)
}

/// A new communicator takes the old one's slot, which must not make the old handle valid again.
async fn use_after_free(rank: &Rank, expect: &Expect) -> Result<()> {
    let old = rank.comm_dup(rank.world()).await?;
    rank.comm_free(old)?;
    let new = rank.comm_dup(rank.world()).await?;
    expect.finding_on_next_line(Check::Misuse, Kind::Comm);
    expect.that(rank.barrier(old).await.is_err(), "a freed communicator is refused");
    rank.comm_free(new)
}

async fn freed_receive_buffer(rank: &Rank, expect: &Expect) -> Result<()> {
    let (own, data) = (rank.index(), rank.array(&[1]));
    expect.finding_on_next_line(Check::Misuse, Kind::Buffer);
    let mut request = rank.irecv(rank.array(&[0]).buf(), own, 0, rank.world())?;
    rank.send(data.buf(), own, 0, rank.world()).await?;
    expect.that(rank.wait(&mut request).await.is_err(), "the receive fails");
    Ok(())
}

async fn overlapping_receives(rank: &Rank, expect: &Expect) -> Result<()> {
    let data = rank.array(&[0; 3]);
    let mut first = rank.irecv(data.buf().slice(..2), ANY_SOURCE, 0, rank.world())?;
    expect.finding_on_next_line(Check::Misuse, Kind::Buffer);
    let second = rank.irecv(data.buf().slice(1..), ANY_SOURCE, 0, rank.world());
    expect.that(second.is_err(), "the second receive is refused");
    rank.cancel(first)?;
    rank.wait(&mut first).await.map(drop)
}

async fn early_ready_send(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Check::Misuse, Kind::Message);
    let mut send = rank.isend_with(SendMode::Ready, Buf::NULL, 0, 0, rank.comm_self())?;
    rank.recv(Buf::NULL, 0, 0, rank.comm_self()).await?;
    rank.wait(&mut send).await.map(drop)
}

async fn reduce_backwards(call: &CollectiveCall<'_>, Reduce { send, receive, op, root, .. }: Reduce) {
    if call.rank() != root {
        return call.send(send, root).await;
    }
    let operand = call.temporary(send);
    call.copy(send, receive);
    for peer in call.others() {
        call.recv(operand, peer).await;
        call.combine_lower(op, operand, receive);
    }
}

async fn wrong_order(rank: &Rank, expect: &Expect) -> Result<()> {
    let (op, digit, number) =
        (concatenation(rank)?, rank.array(&[rank.index() as u64 + 1]), rank.array(&[0u64]));
    rank.reduce(digit.buf(), number.buf(), op, 0, rank.world()).await?;
    if rank.index() == 0 {
        expect.finding_on_next_line(Check::Result, Kind::Memory);
        expect.equal(number.to_vec(), [digits_up_to(rank.size())]);
    }
    rank.op_free(op)
}

async fn receive_first(rank: &Rank, expect: &Expect) -> Result<()> {
    let peer = 1 - rank.index();
    expect.finding_on_next_line(Check::Deadlock, Kind::Request);
    rank.recv(Buf::NULL, peer, 0, rank.world()).await?;
    rank.send(Buf::NULL, peer, 0, rank.world()).await
}

async fn endless_test(rank: &Rank, expect: &Expect) -> Result<()> {
    let mut request = rank.irecv(Buf::NULL, ANY_SOURCE, 0, rank.world())?;
    expect.finding_on_next_line(Check::Deadlock, Kind::Request);
    while rank.test(&mut request).await?.is_none() {}
    Ok(())
}

async fn endless_probe(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Check::Deadlock, Kind::Request);
    rank.probe(ANY_SOURCE, 0, rank.world()).await.map(drop)
}
