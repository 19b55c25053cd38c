//! A cursor over the lines of a file, or of a stretch of it, that holds only one piece at a time.

use std::ops::Range;

use super::recent::Window;
use super::storage::Loader;
use crate::input::InputError;

/// Room for the lists of an `alltoallv` on a few million ranks.
pub(super) const MAX_LINE_BYTES: usize = 64 << 20;

/// There is one for each rank, so it is kept small. The default has no lines.
#[derive(Default)]
pub(super) struct Lines {
    buffer: Vec<u8>,
    /// The part of the file that is not yet in the buffer.
    unread: Range<u64>,
    /// Where the next line starts in the buffer.
    position: u32,
    /// The number of the line last returned.
    pub(super) number: u32,
}

impl Lines {
    pub(super) fn whole_file() -> Lines {
        Lines { unread: 0..u64::MAX, ..Lines::default() }
    }

    /// Moves on to a stretch of whole lines, keeping the buffer's room.
    pub(super) fn jump(&mut self, bytes: Range<u64>, first_line: u32) {
        self.buffer.clear();
        (self.unread, self.position, self.number) = (bytes, 0, first_line - 1);
    }

    /// Where the next line starts in the file.
    pub(super) fn offset(&self) -> u64 {
        self.unread.start - (self.buffer.len() - self.position as usize) as u64
    }

    pub(super) fn release_buffer(&mut self) {
        (self.buffer, self.position) = (Vec::new(), 0);
    }

    /// The next line, without its ending (LF, CRLF or CR) or a byte order mark.
    #[inline(always)]
    pub(super) fn next(&mut self, loader: &mut Loader<'_>, file: u32) -> Result<Option<&[u8]>, InputError> {
        let (length, ending) = loop {
            let rest = &self.buffer[self.position as usize..];
            let is_all = self.unread.is_empty();
            match find_ending(rest) {
                Some(length) if rest[length] == b'\n' => break (length, 1),
                Some(length) if rest.get(length + 1) == Some(&b'\n') => break (length, 2),
                Some(length) if length + 1 < rest.len() || is_all => break (length, 1),
                None if is_all && rest.is_empty() => return Ok(None),
                None if is_all => break (rest.len(), 0),
                _ => self.refill(loader, file)?,
            }
        };
        if length > MAX_LINE_BYTES {
            return Err(self.too_long(loader, file));
        }
        if self.number == u32::MAX - 1 {
            let cause = format!("the file is past the limit of {} lines", self.number);
            return Err(loader.storage.error(file, u32::MAX, cause));
        }
        let line = &self.buffer[self.position as usize..][..length];
        self.position += (length + ending) as u32;
        self.number += 1;
        // Joining files leaves their marks in the middle.
        Ok(Some(line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line)))
    }

    /// The start of the next line, unless that is near the end of the buffer or past the limit.
    #[inline(always)]
    pub(super) fn window(&self) -> Option<&Window> {
        if self.number == u32::MAX - 1 {
            None
        } else {
            self.buffer.get(self.position as usize..)?.first_chunk()
        }
    }

    /// Passes over a line of the window that has `length` bytes, with its ending.
    #[inline(always)]
    pub(super) fn skip(&mut self, length: usize) {
        self.position += length as u32;
        self.number += 1;
    }

    #[inline(never)]
    fn refill(&mut self, loader: &mut Loader<'_>, file: u32) -> Result<(), InputError> {
        self.buffer.drain(..self.position as usize);
        self.position = 0;
        let (kept, piece) = (self.buffer.len(), loader.piece_bytes);
        if kept > MAX_LINE_BYTES + 1 {
            return Err(self.too_long(loader, file));
        }
        // Doubling keeps a long line linear; the room goes back once it has passed.
        let room = piece.max(2 * kept).min(MAX_LINE_BYTES + 2);
        self.buffer.shrink_to(room);
        let wanted = ((room - kept) as u64).min(self.unread.end - self.unread.start) as usize;
        let storage = loader.storage;
        let bytes = loader.load(file, self.unread.start, wanted)?;
        if self.unread.start == 0 && matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
            return Err(storage.error(file, 1, "the file is in UTF-16; save it as UTF-8"));
        }
        // In memory the room is fixed, so that a run's heap does not depend on the trace's length.
        self.buffer.reserve_exact(if storage.is_in_memory() { room - kept } else { bytes.len() });
        self.buffer.extend_from_slice(bytes);
        self.unread.start += bytes.len() as u64;
        if bytes.len() < wanted {
            self.unread.end = self.unread.start;
        }
        Ok(())
    }

    #[cold]
    fn too_long(&self, loader: &Loader<'_>, file: u32) -> InputError {
        let cause = format!("the line is past the limit of {} MiB", MAX_LINE_BYTES >> 20);
        loader.storage.error(file, self.number + 1, cause)
    }
}

#[inline(always)]
fn find_ending(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Most lines end within a few words, sooner than a call of the general search pays off.
    for (index, &word) in bytes.as_chunks().0.iter().take(4).enumerate() {
        let word = u64::from_le_bytes(word);
        // The lowest set bit is the high bit of the first such byte.
        let first = |byte: u8| {
            let differences = word ^ (ONES * u64::from(byte));
            differences.wrapping_sub(ONES) & !differences & (ONES << 7)
        };
        let found = first(b'\n') | first(b'\r');
        if found != 0 {
            return Some(8 * index + found.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr2(b'\n', b'\r', bytes)
}
