//! MPI-IO on the host's files. Data moves at once, and takes no simulated time.

mod representation;
mod shared_pointer;
mod view;

use std::cell::Cell;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::{fs, rc::Rc};

use smpi_calls::chapter::Files as Call;
use smpi_calls::{Buffer, Pointer, StatusFields, arguments, constants as c, handle};
use smpi_core::front_end::FrontEnd;
use smpi_core::{Buf, Comm, Errhandler, Op, Status};

pub(super) use self::representation::Representations;
use self::representation::{Data, Representation, zeroes};
use self::view::{TypeMap, View};
use super::status;
use crate::caller::{Caller, INVALID_ARGUMENT, Result, Stop};
use crate::objects::File;

/// A copy of what the rank keeps for a file. A call that changes it saves it.
#[derive(Clone)]
pub(super) struct OpenFile {
    handle: i32,
    comm: Comm,
    host: Rc<fs::File>,
    path: Rc<PathBuf>,
    mode: i32,
    view: Rc<View>,
    /// The rank's own file pointer, in the view's elements.
    position: u64,
    /// The one that all ranks share.
    shared_position: Rc<Cell<u64>>,
    /// What a split collective has done, until it is ended.
    begun: Option<Status>,
    is_atomic: bool,
}

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    use Direction::{Read, Write};
    use Ending::{Alone, Immediate, Split, Together};

    let rank = caller.rank;
    let file = |handle| OpenFile::of(caller, handle);
    let access = async |handle, direction, offset, buffer, ending| {
        let data = file(handle)?.data(caller, buffer).await?;
        transfer(caller, file(handle)?, direction, offset, data, ending).await
    };
    let shared = async |handle, direction, buffer, ending| {
        let data = file(handle)?.data(caller, buffer).await?;
        let offset = shared_pointer::take(&file(handle)?, &data);
        transfer(caller, file(handle)?, direction, Some(offset), data, ending).await
    };
    let ordered = async |handle, direction, buffer, ending| {
        let data = file(handle)?.data(caller, buffer).await?;
        let offset = shared_pointer::take_in_order(caller, &file(handle)?, &data).await?;
        transfer(caller, file(handle)?, direction, Some(offset), data, ending).await
    };
    match call {
        Call::FileOpen(args) => open(caller, args).await,
        Call::FileClose(args) => close(caller, args).await,
        Call::FileDelete(args) => fs::remove_file(path(caller, args.filename)?).map_err(classify),
        Call::RegisterDatarep(args) | Call::RegisterDatarepC(args) => representation::register(caller, args),
        Call::FileSetSize(args) => resize(caller, &file(args.file)?, args.size, 0).await,
        Call::FilePreallocate(args) => {
            let file = file(args.file)?;
            resize(caller, &file, args.size, file.size()?).await
        }
        Call::FileGetSize(args) => caller.put(args.size, file(args.file)?.size()? as i64),
        Call::FileGetGroup(args) => caller.create(args.group, rank.comm_group(file(args.file)?.comm)?),
        Call::FileGetAmode(args) => caller.put(args.amode, file(args.file)?.mode),
        Call::FileSetInfo(args) => Ok(rank.comm_set_info(file(args.file)?.comm, caller.get(args.info)?)?),
        Call::FileGetInfo(args) => caller.create(args.info, rank.comm_get_info(file(args.file)?.comm)?),
        Call::FileSetView(args) => set_view(caller, args).await,
        Call::FileGetView(args) => {
            let view = file(args.file)?.view;
            caller.put(args.disp, view.displacement as i64)?;
            view.element.give(caller, args.etype)?;
            view.tile.give(caller, args.filetype)?;
            caller.put_string(args.datarep, view.representation.name(), usize::MAX).map(drop)
        }
        Call::FileSeek(args) => {
            let file = file(args.file)?;
            OpenFile { position: file.seek(file.position, args.offset, args.whence)?, ..file }.save(caller);
            Ok(())
        }
        Call::FileGetPosition(args) => caller.put(args.offset, file(args.file)?.position as i64),
        Call::FileGetByteOffset(args) => {
            caller.put(args.disp, file(args.file)?.byte_offset(offset_of(args.offset)?) as i64)
        }
        Call::FileGetTypeExtent(args) => {
            let representation = &file(args.file)?.view.representation;
            let datatype = caller.get(args.datatype)?;
            let extent = match representation {
                Representation::Native(_) => rank.type_get_extent(datatype)?.1,
                _ => TypeMap::of(caller, datatype, representation).await?.bounds.1,
            };
            caller.put(args.extent, extent)
        }
        // Only one rank runs at a time, so every access is atomic.
        Call::FileSetAtomicity(args) => {
            OpenFile { is_atomic: args.flag != 0, ..file(args.file)? }.save(caller);
            Ok(())
        }
        Call::FileGetAtomicity(args) => caller.put_flag(args.flag, file(args.file)?.is_atomic),
        Call::FileSync(args) => Ok(rank.barrier(file(args.file)?.comm).await?),
        Call::FileRead(args) => access(args.file, Read, None, args.buf, Alone(args.status)).await,
        Call::FileWrite(args) => access(args.file, Write, None, args.buf, Alone(args.status)).await,
        Call::FileReadAll(args) => access(args.file, Read, None, args.buf, Together(args.status)).await,
        Call::FileWriteAll(args) => access(args.file, Write, None, args.buf, Together(args.status)).await,
        Call::FileReadAt(args) => {
            access(args.file, Read, Some(args.offset), args.buf, Alone(args.status)).await
        }
        Call::FileWriteAt(args) => {
            access(args.file, Write, Some(args.offset), args.buf, Alone(args.status)).await
        }
        Call::FileReadAtAll(args) => {
            access(args.file, Read, Some(args.offset), args.buf, Together(args.status)).await
        }
        Call::FileWriteAtAll(args) => {
            access(args.file, Write, Some(args.offset), args.buf, Together(args.status)).await
        }
        Call::FileIread(args) | Call::FileIreadAll(args) => {
            access(args.file, Read, None, args.buf, Immediate(args.request)).await
        }
        Call::FileIwrite(args) | Call::FileIwriteAll(args) => {
            access(args.file, Write, None, args.buf, Immediate(args.request)).await
        }
        Call::FileIreadAt(args) | Call::FileIreadAtAll(args) => {
            access(args.file, Read, Some(args.offset), args.buf, Immediate(args.request)).await
        }
        Call::FileIwriteAt(args) | Call::FileIwriteAtAll(args) => {
            access(args.file, Write, Some(args.offset), args.buf, Immediate(args.request)).await
        }
        Call::FileReadShared(args) => shared(args.file, Read, args.buf, Alone(args.status)).await,
        Call::FileWriteShared(args) => shared(args.file, Write, args.buf, Alone(args.status)).await,
        Call::FileIreadShared(args) => shared(args.file, Read, args.buf, Immediate(args.request)).await,
        Call::FileIwriteShared(args) => shared(args.file, Write, args.buf, Immediate(args.request)).await,
        Call::FileReadOrdered(args) => ordered(args.file, Read, args.buf, Together(args.status)).await,
        Call::FileWriteOrdered(args) => ordered(args.file, Write, args.buf, Together(args.status)).await,
        Call::FileSeekShared(args) => {
            shared_pointer::seek(caller, &file(args.file)?, args.offset, args.whence).await
        }
        Call::FileGetPositionShared(args) => {
            caller.put(args.offset, file(args.file)?.shared_position.get() as i64)
        }
        Call::FileReadAllBegin(args) => access(args.file, Read, None, args.buf, Split).await,
        Call::FileWriteAllBegin(args) => access(args.file, Write, None, args.buf, Split).await,
        Call::FileReadAtAllBegin(args) => access(args.file, Read, Some(args.offset), args.buf, Split).await,
        Call::FileWriteAtAllBegin(args) => access(args.file, Write, Some(args.offset), args.buf, Split).await,
        Call::FileReadOrderedBegin(args) => ordered(args.file, Read, args.buf, Split).await,
        Call::FileWriteOrderedBegin(args) => ordered(args.file, Write, args.buf, Split).await,
        Call::FileReadAllEnd(args)
        | Call::FileWriteAllEnd(args)
        | Call::FileReadAtAllEnd(args)
        | Call::FileWriteAtAllEnd(args)
        | Call::FileReadOrderedEnd(args)
        | Call::FileWriteOrderedEnd(args) => {
            let mut file = file(args.file)?;
            let (done, comm) = (file.begun.take().ok_or(Stop::Invalid(c::ERR_IO))?, file.comm);
            file.save(caller);
            rank.barrier(comm).await?;
            status::put(caller, args.status, &done)
        }
    }
}

/// Leaves the file as it is if `size` is less than `least`.
async fn resize(caller: &Caller<'_>, file: &OpenFile, size: i64, least: u64) -> Result {
    let size = offset_of(size)?;
    file.check_writable()?;
    // Between two barriers, so that it cuts off no rank's earlier or later write.
    caller.rank.barrier(file.comm).await?;
    let resized = if size < least { Ok(()) } else { file.host.set_len(size).map_err(classify) };
    caller.rank.barrier(file.comm).await?;
    resized
}

async fn set_view(caller: &Caller<'_>, args: arguments::FileSetView) -> Result {
    let file = OpenFile::of(caller, args.file)?;
    let comm = file.comm;
    let given =
        (args.disp != i64::from(c::DISPLACEMENT_CURRENT)).then(|| offset_of(args.disp)).transpose()?;
    let datatypes = [caller.get(args.etype)?, caller.get(args.filetype)?];
    let representation = Representation::named(caller, &caller.string(args.datarep)?)?;
    caller.rank.comm_set_info(comm, caller.get(args.info)?)?;
    let mut view = View::new(caller, datatypes, representation).await?;
    let current = shared_pointer::update(caller, &file, |_| Ok(0)).await?;
    view.displacement = given.unwrap_or_else(|| file.byte_offset(current));
    OpenFile { view: Rc::new(view), position: 0, ..file }.save(caller);
    Ok(())
}

async fn open(caller: &Caller<'_>, args: arguments::FileOpen) -> Result {
    let rank = caller.rank;
    let parent = caller.get(args.comm)?;
    let path = path(caller, args.filename)?;
    let info = caller.get(args.info)?;
    let mode = args.amode;
    caller.put_handle(args.file, c::FILE_NULL)?;
    let access = mode & (c::MODE_RDONLY | c::MODE_WRONLY | c::MODE_RDWR);
    if access.count_ones() != 1 || (access == c::MODE_RDONLY && mode & (c::MODE_CREATE | c::MODE_EXCL) != 0) {
        return Err(Stop::Invalid(c::ERR_AMODE));
    }
    let options = fs::File::options().read(access != c::MODE_WRONLY).write(access != c::MODE_RDONLY).clone();
    let is_first = rank.comm_rank(parent)? == 0;
    let is_creator = is_first && mode & c::MODE_CREATE != 0;
    // The first rank creates it, and the others then open what is there.
    let mut host = None;
    for has_turn in [is_first, !is_first] {
        let attempt = || {
            options.clone().create(is_creator).create_new(is_creator && mode & c::MODE_EXCL != 0).open(&path)
        };
        let opened = has_turn.then(attempt).transpose();
        let class = rank.array(&[opened.as_ref().err().map_or(c::SUCCESS, class_of)]);
        rank.allreduce(Buf::IN_PLACE, class.buf(), Op::MAX, parent).await?;
        if let [class @ (1..)] = class.to_vec()[..] {
            return Err(Stop::Invalid(class));
        }
        host = host.or(opened.ok().flatten());
    }
    let host = host.ok_or(INVALID_ARGUMENT)?;
    let view = View::whole(caller).await?;
    let position = if mode & c::MODE_APPEND != 0 { host.metadata().map_err(classify)?.len() } else { 0 };
    // A split, since a dup would copy the attributes.
    let comm = rank.comm_split(parent, Some(0), 0).await?.ok_or(INVALID_ARGUMENT)?;
    let shared_position = shared_pointer::share(caller, comm, position).await?;
    FrontEnd(rank).make_file(comm);
    rank.comm_set_errhandler(comm, Errhandler::RETURN)?;
    rank.comm_set_info(comm, info)?;
    let handle = caller.register(File(comm));
    let handler = caller.process.state.borrow().errors.own_of(c::FILE_NULL);
    caller.process.state.borrow_mut().errors.own.insert(handle, handler);
    OpenFile {
        handle,
        comm,
        host: host.into(),
        path: path.into(),
        mode,
        view: view.into(),
        position,
        shared_position,
        begun: None,
        is_atomic: false,
    }
    .save(caller);
    caller.put_handle(args.file, handle)
}

async fn close(caller: &Caller<'_>, args: arguments::FileClose) -> Result {
    let rank = caller.rank;
    let (variable, File(comm)) = caller.variable(args.file)?;
    let file = OpenFile::of(caller, handle::File(variable.handle))?;
    rank.barrier(comm).await?;
    let mut removed = Ok(());
    if file.mode & c::MODE_DELETE_ON_CLOSE != 0 {
        if rank.comm_rank(comm)? == 0 {
            removed = fs::remove_file(&*file.path).map_err(classify);
        }
        rank.barrier(comm).await?;
    }
    rank.comm_free(comm)?;
    caller.process.state.borrow_mut().files.remove(&variable.handle);
    caller.process.state.borrow_mut().errors.own.remove(&variable.handle);
    caller.retire(variable).and(removed)
}

#[derive(Clone, Copy)]
enum Direction {
    Read,
    Write,
}

/// How a read or a write returns.
#[derive(Clone, Copy)]
enum Ending {
    Alone(Pointer<StatusFields>),
    /// Once every rank of the file has made its own.
    Together(Pointer<StatusFields>),
    /// With a status that the other half of a split collective gives.
    Split,
    /// With a request that is complete already.
    Immediate(Pointer<handle::Request>),
}

/// Reads or writes at `offset`, or else at the file pointer, which moves on.
async fn transfer(
    caller: &Caller<'_>,
    mut file: OpenFile,
    direction: Direction,
    offset: Option<i64>,
    data: Data,
    ending: Ending,
) -> Result {
    let rank = caller.rank;
    let comm = file.comm;
    let start = offset.map_or(Ok(file.position), offset_of)?;
    if matches!(ending, Ending::Split) && file.begun.is_some() {
        return Err(Stop::Invalid(c::ERR_IO));
    }
    let mut done = Status::default();
    let stored_bytes = match direction {
        Direction::Read => {
            let stored = file.read(start, data.stored_bytes)?;
            done.bytes = data.decode(caller, &stored).await?;
            stored.len()
        }
        Direction::Write => {
            file.check_writable()?;
            let written = file.write(start, &data.encode(caller).await?)?;
            done.bytes = if written == data.stored_bytes { data.bytes() } else { 0 };
            written
        }
    };
    if offset.is_none() {
        file.position = start.saturating_add(file.elements_in(stored_bytes));
    }
    if matches!(ending, Ending::Split) {
        file.begun = Some(done);
    }
    file.save(caller);
    match ending {
        Ending::Split => Ok(()),
        Ending::Alone(to) => status::put(caller, to, &done),
        Ending::Together(to) => {
            rank.barrier(comm).await?;
            status::put(caller, to, &done)
        }
        Ending::Immediate(to) => {
            let query = move |_: &_, status: &mut Status| {
                *status = done;
                Ok(())
            };
            let request = rank.grequest_start(query, |_| Ok(()), |_, _| Ok(()))?;
            rank.grequest_complete(request)?;
            caller.create(to, request)
        }
    }
}

impl OpenFile {
    fn of(caller: &Caller, handle: handle::File) -> Result<OpenFile> {
        caller.get(handle)?;
        caller.process.state.borrow().files.get(&handle.0).cloned().ok_or(Stop::Invalid(c::ERR_FILE))
    }

    fn save(self, caller: &Caller) {
        caller.process.state.borrow_mut().files.insert(self.handle, self);
    }

    fn size(&self) -> Result<u64> {
        Ok(self.host.metadata().map_err(classify)?.len())
    }

    /// Where a file pointer that is at `current` moves to.
    fn seek(&self, current: u64, offset: i64, whence: i32) -> Result<u64> {
        let from = match whence {
            c::SEEK_SET => 0,
            c::SEEK_CUR => current,
            c::SEEK_END => self.view.elements_before(self.size()?),
            _ => return Err(INVALID_ARGUMENT),
        };
        from.checked_add_signed(offset).ok_or(INVALID_ARGUMENT)
    }

    fn byte_offset(&self, elements: u64) -> u64 {
        self.runs(elements, 1).next().map_or(self.view.displacement, |run| run.0)
    }

    fn check_writable(&self) -> Result {
        if self.mode & c::MODE_RDONLY == 0 { Ok(()) } else { Err(Stop::Invalid(c::ERR_READ_ONLY)) }
    }

    fn runs(&self, elements: u64, bytes: usize) -> impl Iterator<Item = (u64, usize)> {
        self.view.runs(elements.saturating_mul(self.view.element.size), bytes)
    }

    fn elements_in(&self, stored_bytes: usize) -> u64 {
        stored_bytes as u64 / self.view.element.size
    }

    /// A buffer as the view stores it, which must make whole elements.
    async fn data(&self, caller: &Caller<'_>, buffer: Buffer) -> Result<Data> {
        let data = Data::of(caller, buffer, &self.view.representation).await?;
        let is_whole = (data.stored_bytes as u64).is_multiple_of(self.view.element.size);
        if is_whole { Ok(data) } else { Err(Stop::Invalid(c::ERR_TYPE)) }
    }

    /// Writes all of `data`, or nothing through a view that shows nothing.
    fn write(&self, start: u64, data: &[u8]) -> Result<usize> {
        let mut done = 0;
        for (offset, length) in self.runs(start, data.len()) {
            self.host.write_all_at(&data[done..][..length], offset).map_err(classify)?;
            done += length;
        }
        Ok(done)
    }

    /// Stops at the end of the file.
    fn read(&self, start: u64, bytes: usize) -> Result<Vec<u8>> {
        if self.mode & c::MODE_WRONLY != 0 {
            return Err(Stop::Invalid(c::ERR_ACCESS));
        }
        let size = self.size()?;
        let within = || {
            let runs = self.runs(start, bytes).take_while(|run| run.0 < size);
            runs.map(|(offset, length)| (offset, length.min((size - offset) as usize)))
        };
        let (mut data, mut done) = (zeroes(within().map(|run| run.1).sum())?, 0);
        for (offset, length) in within() {
            self.host.read_exact_at(&mut data[done..][..length], offset).map_err(classify)?;
            done += length;
        }
        Ok(data)
    }
}

fn offset_of(offset: i64) -> Result<u64> {
    offset.try_into().map_err(|_| INVALID_ARGUMENT)
}

/// A file's name, from the folder that the rank is in now.
fn path(caller: &Caller, name: Pointer<u8>) -> Result<PathBuf> {
    let name = caller.string_bytes(name)?;
    // MPICH's way to say that it is an ordinary file.
    let name = name.strip_prefix(b"ufs:").unwrap_or(&name);
    Ok(caller.process.link.working_folder().map_err(classify)?.join(OsStr::from_bytes(name)))
}

fn classify(error: io::Error) -> Stop {
    Stop::Invalid(class_of(&error))
}

fn class_of(error: &io::Error) -> i32 {
    match error.kind() {
        ErrorKind::NotFound => c::ERR_NO_SUCH_FILE,
        ErrorKind::AlreadyExists => c::ERR_FILE_EXISTS,
        ErrorKind::PermissionDenied => c::ERR_ACCESS,
        ErrorKind::ReadOnlyFilesystem => c::ERR_READ_ONLY,
        ErrorKind::StorageFull => c::ERR_NO_SPACE,
        ErrorKind::QuotaExceeded => c::ERR_QUOTA,
        ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => c::ERR_BAD_FILE,
        _ => c::ERR_IO,
    }
}
