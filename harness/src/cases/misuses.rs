//! Faults in the use of buffers, requests and callbacks. Each must be found, and leave nothing of the runtime's behind.

use std::cell::Cell;
use std::rc::Rc;

use smpi_core::collective::{Algorithm, Bcast, CollectiveCall};
use smpi_core::{Buf, Check, Datatype, Error, Kind, Op, Place, Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

pub(super) fn cases() -> Vec<Case> {
    let planted = |name: &str| Scenario::new(format!("planted/{name}")).ranks([1]).once().fixed_schedule();
    let unheard =
        Algorithm::bcast("faulty", |call, arguments| Box::pin(bcast_without_receive(call, arguments)));
    vec![
        planted("misuse_bad_buffers").case(bad_buffers),
        planted("misuse_freed_send_buffer").settings("smpi/ois:0:1e-5:0").case(freed_send_buffer),
        planted("misuse_waitall_of_freed").case(waitall_of_freed),
        planted("misuse_waiting_callback").case(waiting_callback),
        planted("leak_generalized_request").case(unfinished_generalized_request),
        planted("leak_message_in_algorithm").ranks([2]).algorithm(unheard).case(unheard_bcast),
    ]
}

async fn bad_buffers(rank: &Rank, expect: &Expect) -> Result<()> {
    let (data, world) = (rank.array(&[1, 2, 3]), rank.world());
    let (front, back) = (data.buf().slice(..2), data.buf().slice(1..));
    expect.finding_on_next_line(Check::Misuse, Kind::Buffer);
    let overlapping = rank.allreduce(front, back, Op::SUM, world).await;
    expect.finding_on_next_line(Check::Misuse, Kind::Buffer);
    let null = rank.send(Buf::NULL.typed(1, Datatype::I32), 0, 0, world).await;
    expect.equal([overlapping, null], [Err(Error::Buffer); 2]);
    Ok(())
}

/// The data is packed only once the overhead is paid, and by then it is gone.
async fn freed_send_buffer(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_at(Place::default(), Check::Misuse, Kind::Buffer);
    let mut request = rank.isend(rank.array(&[0]).buf(), 0, 0, rank.world())?;
    expect.that(rank.wait(&mut request).await.is_err(), "the send fails");
    Ok(())
}

async fn waitall_of_freed(rank: &Rank, expect: &Expect) -> Result<()> {
    let request = rank.recv_init(Buf::NULL, 0, 0, rank.world())?;
    rank.request_free(request)?;
    expect.finding_on_next_line(Check::Misuse, Kind::Request);
    let waited = rank.wait_all(&mut [request]).await;
    expect.equal(waited.map_err(Error::from), Err(Error::Request));
    Ok(())
}

async fn waiting_callback(rank: &Rank, expect: &Expect) -> Result<()> {
    let has_waited = Rc::new(Cell::new(false));
    let key = rank.type_create_keyval(
        async |_, _, _, _| Ok(None),
        async move |_, _, _, _| {
            if !has_waited.replace(true) {
                std::future::pending::<()>().await;
            }
            Ok(())
        },
    )?;
    let datatype = rank.type_contiguous(2, Datatype::I32)?;
    rank.type_set_attr(datatype, key, 0)?;
    expect.finding_on_next_line(Check::Misuse, Kind::Request);
    let deleted = rank.type_delete_attr(datatype, key);
    expect.equal(deleted, Err(Error::Other));
    rank.type_free(datatype)?;
    rank.type_free_keyval(key)
}

async fn unfinished_generalized_request(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Check::Leak, Kind::Request);
    let _never_completed = rank.grequest_start(|_, _| Ok(()), |_| Ok(()), |_, _| Ok(()))?;
    Ok(())
}

async fn unheard_bcast(rank: &Rank, expect: &Expect) -> Result<()> {
    if rank.index() == 0 {
        expect.finding_at(Place::default(), Check::Leak, Kind::Message);
    }
    rank.bcast(rank.array(&[1]).buf(), 0, rank.world()).await
}

async fn bcast_without_receive(call: &CollectiveCall<'_>, Bcast { data, root, .. }: Bcast) {
    for peer in call.others().filter(|_| call.rank() == root) {
        call.send(data, peer).await;
    }
}
