//! Error handlers: which one an error goes to, and how long it lives.

use smpi_core::{Buf, Comm, Datatype, Errhandler, Error, Info, Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::Log;

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("errhandler/comm").case(on_communicators),
        Scenario::new("errhandler/world").case(errors_without_an_object),
        Scenario::new("errhandler/request").case(errors_of_requests),
        Scenario::new("errhandler/win").case(on_windows),
        Scenario::new("errhandler/fatal").once().case(fatal),
    ]
}

/// Sets a new handler on `comm`, whose only holder that is.
fn log_errors(rank: &Rank, comm: Comm, errors: &Log<(Comm, Error)>) -> Result<Errhandler> {
    let log = errors.writer();
    let errhandler = rank.comm_create_errhandler(move |rank, comm, error| {
        log((comm, error));
        // An error in here must not run the handler again.
        rank.type_commit(Datatype::NULL).ok();
    })?;
    rank.comm_set_errhandler(comm, errhandler)?;
    rank.errhandler_free(errhandler).map(|()| errhandler)
}

async fn on_communicators(rank: &Rank, expect: &Expect) -> Result<()> {
    let (replaced, errors) = (Log::new(), Log::new());
    let comm = rank.comm_dup(rank.world()).await?;
    let default = rank.comm_get_errhandler(comm)?;
    expect.equal(default.original(), Errhandler::RETURN);
    log_errors(rank, comm, &replaced)?;
    let errhandler = log_errors(rank, comm, &errors)?;
    let child = rank.comm_split(comm, Some(0), 0).await?.ok_or(Error::Comm)?;
    expect.equal(rank.send(Buf::NULL, 0, -5, comm).await, Err(Error::Tag));
    rank.comm_free(comm)?;

    let inherited = rank.comm_get_errhandler(child)?;
    expect.equal(inherited.original(), errhandler);
    rank.errhandler_free(inherited)?;
    rank.comm_call_errhandler(child, Error::Custom(3))?;
    rank.comm_set_errhandler(child, default)?;
    rank.errhandler_free(default)?;
    expect.equal(rank.comm_set_errhandler(child, Errhandler::NULL), Err(Error::Arg));
    expect.equal(errors.take(), [(comm, Error::Tag), (child, Error::Custom(3))]);
    expect.equal(replaced.take(), []);
    rank.comm_free(child)
}

async fn errors_without_an_object(rank: &Rank, expect: &Expect) -> Result<()> {
    let (world, errors) = (rank.world(), Log::new());
    log_errors(rank, world, &errors)?;
    expect.equal(rank.type_free(Datatype::NULL), Err(Error::Type));
    expect.equal(rank.barrier(Comm::NULL).await, Err(Error::Comm));
    expect.equal(errors.take(), [(world, Error::Type), (world, Error::Comm)]);
    Ok(())
}

/// The request is the last holder of the communicator, which is the last holder of the handler.
async fn errors_of_requests(rank: &Rank, expect: &Expect) -> Result<()> {
    let (errors, elsewhere) = (Log::new(), Log::new());
    let comm = rank.comm_dup(rank.world()).await?;
    log_errors(rank, comm, &errors)?;
    log_errors(rank, rank.world(), &elsewhere)?;
    let (long, short) = (rank.array(&[1, 2]), rank.array(&[0]));
    let mut requests =
        [rank.irecv(short.buf(), rank.index(), 0, comm)?, rank.isend(long.buf(), rank.index(), 0, comm)?];
    expect.equal(rank.start(requests[0]), Err(Error::Request));
    rank.comm_free(comm)?;
    expect.equal(rank.wait_all(&mut requests).await.map_err(Error::from), Err(Error::Truncate));
    expect.equal(errors.take(), [(comm, Error::Request), (comm, Error::Truncate)]);
    expect.equal(elsewhere.take(), []);
    rank.comm_set_errhandler(rank.world(), Errhandler::RETURN)
}

async fn on_windows(rank: &Rank, expect: &Expect) -> Result<()> {
    let errors = Log::new();
    let log = errors.writer();
    let errhandler = rank.win_create_errhandler(move |_, win, error| log((win, error)))?;
    let win = rank.win_create_dynamic(Info::NULL, rank.world()).await?;
    expect.equal(rank.comm_set_errhandler(rank.world(), errhandler), Err(Error::Arg));
    rank.win_set_errhandler(win, Errhandler::FATAL)?;
    rank.win_set_errhandler(win, errhandler)?;
    rank.errhandler_free(errhandler)?;
    rank.errhandler_free(rank.win_get_errhandler(win)?)?;
    expect.equal(rank.win_unlock(0, win).await, Err(Error::RmaSync));
    rank.win_call_errhandler(win, Error::Other)?;
    expect.equal(errors.take(), [(win, Error::RmaSync), (win, Error::Other)]);
    rank.win_free(win).await
}

/// The run fails, and neither the waiting ranks nor what they hold are findings.
async fn fatal(rank: &Rank, expect: &Expect) -> Result<()> {
    let comm = rank.comm_dup(rank.world()).await?;
    rank.comm_set_errhandler(comm, Errhandler::FATAL)?;
    if rank.index() == 0 {
        expect.failure();
        expect.equal(rank.isend(Buf::NULL, rank.size(), 0, comm), Err(Error::Rank));
        expect.that(rank.is_aborted(), "the run is aborted");
    }
    rank.recv(Buf::NULL, 0, 0, comm).await.map(drop)
}
