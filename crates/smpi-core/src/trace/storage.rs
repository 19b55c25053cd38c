//! Where a trace's bytes come from: numbered files, or one text in memory.

use std::io;

use super::TraceFiles;
use crate::input::InputError;

pub(super) struct Storage {
    contents: Contents,
    pub(super) names: Names,
}

enum Contents {
    Files(Box<dyn TraceFiles>),
    Text(String),
}

/// Paths, in one allocation because there may be millions.
#[derive(Default)]
pub(super) struct Names {
    text: String,
    ends: Vec<usize>,
}

impl Names {
    fn one(name: &str) -> Names {
        Names { text: name.to_owned(), ends: vec![name.len()] }
    }

    pub(super) fn push(&mut self, folder: &str, name: &str) {
        self.text.extend([folder, name]);
        self.ends.push(self.text.len());
    }

    pub(super) fn count(&self) -> u32 {
        self.ends.len() as u32
    }
}

impl Storage {
    pub(super) fn files(files: Box<dyn TraceFiles>, path: &str) -> Storage {
        Storage { contents: Contents::Files(files), names: Names::one(path) }
    }

    pub(super) fn text(text: String, name: &str) -> Storage {
        Storage { contents: Contents::Text(text), names: Names::one(name) }
    }

    pub(super) fn file_count(&self) -> u32 {
        self.names.count()
    }

    pub(super) fn name(&self, file: u32) -> &str {
        let Names { text, ends } = &self.names;
        let start = file.checked_sub(1).map_or(0, |previous| ends[previous as usize]);
        &text[start..ends[file as usize]]
    }

    pub(super) fn is_in_memory(&self) -> bool {
        matches!(self.contents, Contents::Text(_))
    }

    pub(super) fn read_path(&self, path: &str, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        match &self.contents {
            Contents::Files(files) => files.read_at(path, offset, buffer),
            Contents::Text(text) => {
                io::Read::read(&mut text.as_bytes().get(offset as usize..).unwrap_or_default(), buffer)
            }
        }
    }

    pub(super) fn read(&self, file: u32, offset: u64, buffer: &mut [u8]) -> Result<usize, InputError> {
        let name = self.name(file);
        self.read_path(name, offset, buffer)
            .map_err(|error| InputError::new(name, None, format!("cannot read the file: {error}")))
    }

    /// Finds a file's size from a few dozen one-byte reads.
    pub(super) fn size(&self, file: u32) -> u64 {
        let has_size = |size: u64| self.read(file, size - 1, &mut [0]) == Ok(1);
        (0..44).rev().fold(0, |size, bit| if has_size(size | 1 << bit) { size | 1 << bit } else { size })
    }

    #[cold]
    pub(super) fn error(&self, file: u32, line: u32, cause: impl Into<String>) -> InputError {
        InputError::new(self.name(file), Some(u64::from(line)), cause)
    }

    pub(super) fn empty_error(&self, file: u32) -> InputError {
        InputError::new(self.name(file), None, "the file is empty, or has only blank lines and comments")
    }
}

/// Reads pieces of files for any number of cursors, which share its buffers.
pub(super) struct Loader<'a> {
    pub(super) storage: &'a Storage,
    /// How much a cursor reads at a time.
    pub(super) piece_bytes: usize,
    scratch: Vec<u8>,
    /// Recent blocks of a merged file with their numbers, so that short runs of lines share a read.
    blocks: Vec<(u64, Vec<u8>)>,
}

const BLOCK_BYTES: usize = 4096;
const CACHED_BLOCKS: usize = 1024;
const SMALLEST_PIECE: usize = 256;
const LARGEST_PIECE: usize = 32 << 10;
const ALL_PIECES: usize = 4 << 20;

impl<'a> Loader<'a> {
    pub(super) fn new(storage: &'a Storage, cursors: u32) -> Loader<'a> {
        let share = if storage.is_in_memory() { 0 } else { ALL_PIECES / cursors as usize };
        let piece_bytes = share.clamp(SMALLEST_PIECE, LARGEST_PIECE);
        Loader { storage, piece_bytes, scratch: Vec::new(), blocks: Vec::new() }
    }

    /// Up to `length` bytes; fewer only at the end of the file.
    pub(super) fn load(&mut self, file: u32, offset: u64, length: usize) -> Result<&[u8], InputError> {
        let (block, start) = (offset / BLOCK_BYTES as u64, (offset % BLOCK_BYTES as u64) as usize);
        let is_shared_file = self.storage.file_count() == 1 && !self.storage.is_in_memory();
        // A read of a whole piece is part of a long run, whose neighbours no other rank wants.
        if is_shared_file && length < SMALLEST_PIECE && start + length <= BLOCK_BYTES {
            let bytes = self.block(block)?.get(start..).unwrap_or_default();
            return Ok(&bytes[..length.min(bytes.len())]);
        }
        if self.scratch.len() < length {
            self.scratch.resize(length.max(self.piece_bytes), 0);
        }
        let read = self.storage.read(file, offset, &mut self.scratch[..length])?;
        Ok(&self.scratch[..read.min(length)])
    }

    fn block(&mut self, block: u64) -> Result<&[u8], InputError> {
        let slot = (block % CACHED_BLOCKS as u64) as usize;
        if self.blocks.len() <= slot {
            self.blocks.resize(slot + 1, (u64::MAX, Vec::new()));
        }
        let (cached, bytes) = &mut self.blocks[slot];
        if *cached != block {
            *cached = u64::MAX;
            bytes.resize(BLOCK_BYTES, 0);
            let read = self.storage.read(0, block * BLOCK_BYTES as u64, bytes)?;
            bytes.truncate(read);
            *cached = block;
        }
        Ok(bytes)
    }
}
