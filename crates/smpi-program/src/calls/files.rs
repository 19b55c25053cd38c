//! MPI-IO on the host's files. Data moves at once, and takes no simulated time.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::{fs, rc::Rc};

use smpi_core::front_end::FrontEnd;
use smpi_core::{Buf, Comm, Errhandler, Kind, Op, Status};

use super::file_view::{TypeMap, View};
use super::status;
use crate::call::{Call, Result, Stop};
use crate::constants as c;
use crate::objects::File;

const INVALID: Stop = Stop::Invalid(c::ERR_ARG);

#[derive(Clone)]
pub(super) struct OpenFile {
    host: Rc<fs::File>,
    path: Rc<PathBuf>,
    mode: i32,
    view: Rc<View>,
    /// The rank's own file pointer, in the view's elements.
    position: u64,
    is_atomic: bool,
}

pub(super) async fn call(call: &Call<'_>) -> Result {
    match call.function.stem {
        "File_open" => open(call).await,
        "File_close" => close(call).await,
        "File_delete" => fs::remove_file(path(call)?).map_err(classify),
        _ => {
            let handle = call.int();
            let (File(comm), mut file) = (call.look_up(handle)?, state(call, handle)?);
            let result = on_open_file(call, comm, &mut file).await;
            call.process.state.borrow_mut().files.insert(handle, file);
            result
        }
    }
}

async fn on_open_file(call: &Call<'_>, comm: Comm, file: &mut OpenFile) -> Result {
    let rank = call.rank;
    let offset = || call.natural(c::ERR_ARG).map(|offset| offset as u64);
    match call.function.stem {
        stem @ ("File_set_size" | "File_preallocate") => {
            let (size, least) = (offset()?, if stem == "File_preallocate" { file.size()? } else { 0 });
            file.check_writable()?;
            // Between two barriers, so that it cuts off no rank's earlier or later write.
            rank.barrier(comm).await?;
            let resized = if size < least { Ok(()) } else { file.host.set_len(size).map_err(classify) };
            rank.barrier(comm).await?;
            resized
        }
        "File_get_size" => call.put(file.size()?),
        "File_get_group" => call.create(rank.comm_group(comm)?),
        "File_get_amode" => call.put(file.mode),
        "File_set_info" => Ok(rank.comm_set_info(comm, call.get()?)?),
        "File_get_info" => call.create(rank.comm_get_info(comm)?),
        "File_set_view" => {
            let (displacement, element, tile) =
                (offset()?, TypeMap::of(call, call.get()?)?, TypeMap::of(call, call.get()?)?);
            if !["native", "internal"].contains(&call.string()?.to_lowercase().as_str()) {
                return Err(call.unsupported(" with another representation than \"native\" or \"internal\""));
            }
            rank.comm_set_info(comm, call.get()?)?;
            (file.view, file.position) = (Rc::new(View::new(displacement, element, tile)?), 0);
            Ok(rank.barrier(comm).await?)
        }
        "File_get_view" => {
            call.put(file.view.displacement)?;
            [&file.view.element, &file.view.tile].into_iter().try_for_each(|map| map.give(call))?;
            call.put_string("native", usize::MAX).map(drop)
        }
        "File_seek" => {
            let (steps, whence) = (call.word(), call.int());
            let from = match whence {
                c::SEEK_SET => 0,
                c::SEEK_CUR => file.position,
                c::SEEK_END => file.view.elements_before(file.size()?),
                _ => return Err(INVALID),
            };
            from.checked_add_signed(steps).map(|position| file.position = position).ok_or(INVALID)
        }
        "File_get_position" => call.put(file.position),
        "File_get_byte_offset" => {
            call.put(file.runs(offset()?, 1).next().map_or(file.view.displacement, |run| run.0))
        }
        "File_get_type_extent" => call.put(rank.type_get_extent(call.get()?)?.1),
        // Only one rank runs at a time, so every access is atomic.
        "File_set_atomicity" => {
            file.is_atomic = call.int() != 0;
            Ok(())
        }
        "File_get_atomicity" => call.put_flag(file.is_atomic),
        "File_sync" => Ok(rank.barrier(comm).await?),
        stem if stem.contains("read") || stem.contains("write") => transfer(call, comm, file).await,
        _ => Err(call.unsupported("")),
    }
}

async fn open(call: &Call<'_>) -> Result {
    let (rank, parent, path, mode, info) = (call.rank, call.get()?, path(call)?, call.int(), call.get()?);
    let address = call.address();
    call.write(address, &[0u64])?;
    let access = mode & (c::MODE_RDONLY | c::MODE_WRONLY | c::MODE_RDWR);
    if access.count_ones() != 1 || (access == c::MODE_RDONLY && mode & (c::MODE_CREATE | c::MODE_EXCL) != 0) {
        return Err(Stop::Invalid(c::ERR_AMODE));
    }
    let options = fs::File::options().read(access != c::MODE_WRONLY).write(access != c::MODE_RDONLY).clone();
    let creates = mode & c::MODE_CREATE != 0;
    // The first rank creates it, and the others then open what is there.
    let mut host = None;
    for has_turn in
        [true, false].map(|is_first| rank.comm_rank(parent).is_ok_and(|index| (index == 0) == is_first))
    {
        let is_creator = creates && rank.comm_rank(parent)? == 0;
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
    let (host, view) = (Rc::new(host.ok_or(INVALID)?), Rc::new(View::whole(call)?));
    let mut file = OpenFile { host, path: Rc::new(path), mode, view, position: 0, is_atomic: false };
    if mode & c::MODE_APPEND != 0 {
        file.position = file.size()?;
    }
    // A split, since a dup would copy the attributes.
    let comm = rank.comm_split(parent, Some(0), 0).await?.ok_or(INVALID)?;
    FrontEnd(rank).make_file(comm);
    rank.comm_set_errhandler(comm, Errhandler::RETURN)?;
    rank.comm_set_info(comm, info)?;
    let handle = call.register(File(comm));
    let mut state = call.process.state.borrow_mut();
    let handler = state.errors.of_file(c::FILE_NULL);
    state.errors.of_files.insert(handle, handler);
    state.files.insert(handle, file);
    call.write(address, &[i64::from(handle)])
}

async fn close(call: &Call<'_>) -> Result {
    let (rank, (pointee, File(comm))) = (call.rank, call.pointee()?);
    let file = state(call, pointee.handle)?;
    rank.barrier(comm).await?;
    let mut removed = Ok(());
    if file.mode & c::MODE_DELETE_ON_CLOSE != 0 {
        if rank.comm_rank(comm)? == 0 {
            removed = fs::remove_file(&*file.path).map_err(classify);
        }
        rank.barrier(comm).await?;
    }
    rank.comm_free(comm)?;
    let mut state = call.process.state.borrow_mut();
    state.files.remove(&pointee.handle);
    state.errors.of_files.remove(&pointee.handle);
    call.retire::<File>(pointee).and(removed)
}

/// Every read and write, whose name says what it does.
async fn transfer(call: &Call<'_>, comm: Comm, file: &mut OpenFile) -> Result {
    let (rank, stem) = (call.rank, call.function.stem);
    let at = stem.contains("_at").then(|| call.natural(c::ERR_ARG)).transpose()?;
    let (start, buf) = (at.map_or(file.position, |at| at as u64), call.buf()?);
    if !(buf.bytes() as u64).is_multiple_of(file.view.element.size) {
        return Err(Stop::Invalid(c::ERR_TYPE));
    }
    let mut done = Status::default();
    done.bytes =
        if stem.contains("write") { file.write(call, start, buf)? } else { file.read(call, start, buf)? };
    if at.is_none() {
        file.position = start.saturating_add(done.bytes as u64 / file.view.element.size);
    }
    if call.function.parameters.last().is_some_and(|last| last.kind == Some(Kind::Request)) {
        let query = move |_: &_, status: &mut Status| {
            *status = done;
            Ok(())
        };
        let request = rank.grequest_start(query, |_| Ok(()), |_, _| Ok(()))?;
        rank.grequest_complete(request)?;
        return call.create(request);
    }
    if stem.ends_with("_all") {
        rank.barrier(comm).await?;
    }
    status::put(call, &done)
}

impl OpenFile {
    fn size(&self) -> Result<u64> {
        Ok(self.host.metadata().map_err(classify)?.len())
    }

    fn check_writable(&self) -> Result {
        if self.mode & c::MODE_RDONLY == 0 { Ok(()) } else { Err(Stop::Invalid(c::ERR_READ_ONLY)) }
    }

    fn runs(&self, elements: u64, bytes: usize) -> impl Iterator<Item = (u64, usize)> {
        self.view.runs(elements.saturating_mul(self.view.element.size), bytes)
    }

    fn write(&self, call: &Call, start: u64, buf: Buf) -> Result<usize> {
        self.check_writable()?;
        let (data, mut done) = (call.rank.load::<u8>(buf)?, 0);
        for (offset, length) in self.runs(start, data.len()) {
            self.host.write_all_at(&data[done..][..length], offset).map_err(classify)?;
            done += length;
        }
        Ok(done)
    }

    /// Stops at the end of the file, and leaves the rest of `buf` as it is.
    fn read(&self, call: &Call, start: u64, buf: Buf) -> Result<usize> {
        if self.mode & c::MODE_WRONLY != 0 {
            return Err(Stop::Invalid(c::ERR_ACCESS));
        }
        let (size, mut data, mut done) = (self.size()?, call.rank.load::<u8>(buf)?, 0);
        for (offset, length) in self.runs(start, data.len()).take_while(|run| run.0 < size) {
            let length = length.min((size - offset) as usize);
            self.host.read_exact_at(&mut data[done..][..length], offset).map_err(classify)?;
            done += length;
        }
        call.rank.store(buf, &data)?;
        Ok(done)
    }
}

fn state(call: &Call, handle: i32) -> Result<OpenFile> {
    call.process.state.borrow().files.get(&handle).cloned().ok_or(Stop::Invalid(c::ERR_FILE))
}

/// The next argument, from the folder that the rank is in now.
fn path(call: &Call) -> Result<PathBuf> {
    let name = call.string_bytes()?;
    let pid = call.process.memory.pid.get().ok_or(Stop::Halt)?;
    // MPICH's way to say that it is an ordinary file.
    let name = name.strip_prefix(b"ufs:").unwrap_or(&name);
    Ok(fs::read_link(format!("/proc/{pid}/cwd")).map_err(classify)?.join(OsStr::from_bytes(name)))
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
