//! Splits a line into fields and reads numbers from them, on bytes and without allocating.

use super::MAX_RANKS;

/// The fields of a line, up to a `#`.
#[derive(Clone)]
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Iterator for Fields<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.skip_blanks();
        let length = self.0.iter().position(|&byte| ends_field(byte)).unwrap_or(self.0.len());
        let field;
        (field, self.0) = self.0.split_at(length);
        (length > 0).then_some(field)
    }
}

impl Fields<'_> {
    #[inline]
    fn skip_blanks(&mut self) {
        while let [b' ' | b'\t', rest @ ..] = self.0 {
            self.0 = rest;
        }
    }

    #[inline]
    pub(super) fn at_end(&mut self) -> bool {
        self.skip_blanks();
        matches!(self.0, [] | [b'#', ..])
    }

    /// The fast path: takes the next field if it is a short run of digits, in one pass.
    #[inline(always)]
    pub(super) fn digits(&mut self) -> Option<u64> {
        self.skip_blanks();
        let mut rest = self.clone();
        let value = rest.leading_digits().filter(|_| rest.0.first().is_none_or(|&byte| ends_field(byte)))?;
        *self = rest;
        Some(value)
    }

    /// Takes a short run of digits, whatever follows it.
    #[inline(always)]
    pub(super) fn leading_digits(&mut self) -> Option<u64> {
        const SAFE_DIGITS: usize = 18;
        let (mut value, length) = (0_u64, self.0.len());
        while let [digit @ b'0'..=b'9', tail @ ..] = self.0 {
            value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
            self.0 = tail;
        }
        (1..=SAFE_DIGITS).contains(&(length - self.0.len())).then_some(value)
    }

    /// The rank that opens a line, or `None` for a blank line or a comment.
    #[inline(always)]
    pub(super) fn line_rank(&mut self) -> Result<Option<u32>, String> {
        if self.at_end() {
            return Ok(None);
        }
        let line = self.0;
        match self.digits() {
            Some(rank) if rank < u64::from(MAX_RANKS) && !matches!(line, [b'0', b'0'..=b'9', ..]) => {
                Ok(Some(rank as u32))
            }
            _ => Err(bad_line_rank(line)),
        }
    }
}

#[inline]
fn ends_field(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'#')
}

#[cold]
fn bad_line_rank(line: &[u8]) -> String {
    let field = Fields(line).next().unwrap_or_default();
    if field.iter().all(u8::is_ascii_digit) && !field.starts_with(b"0") {
        return format!("rank {} is past the limit of {MAX_RANKS} ranks", quote(field));
    }
    format!("a line must start with a rank in plain decimal, not {}", quote(field))
}

pub(super) fn parse<T: std::str::FromStr>(field: &[u8]) -> Option<T> {
    str::from_utf8(field).ok()?.parse().ok()
}

/// A field for a message: cut short, and with control characters escaped.
pub(super) fn quote(field: &[u8]) -> String {
    const SHOWN_BYTES: usize = 40;
    let shown = String::from_utf8_lossy(&field[..field.len().min(SHOWN_BYTES)]);
    format!("`{}{}`", shown.escape_debug(), if field.len() > SHOWN_BYTES { "..." } else { "" })
}
