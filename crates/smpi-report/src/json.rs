//! The layout of a report's JSON: a line for each field of a finding, and for each of its notes, frames and jobs.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::Formatter;

/// `value` as JSON, ending in a newline.
pub(crate) fn to_string(value: &impl Serialize) -> String {
    let mut text = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut text, Layout::default());
    value.serialize(&mut serializer).expect("a report has only plain data");
    String::from_utf8(text).expect("JSON is UTF-8") + "\n"
}

/// Values nested deeper than this stay on one line.
const MOST_LEVELS: usize = 4;

#[derive(Default)]
struct Layout {
    depth: usize,
    /// Whether the array or object that is open has had a value.
    has_value: bool,
}

impl Layout {
    fn open(&mut self, writer: &mut (impl Write + ?Sized), bracket: &str) -> io::Result<()> {
        self.depth += 1;
        self.has_value = false;
        writer.write_all(bracket.as_bytes())
    }

    fn close(&mut self, writer: &mut (impl Write + ?Sized), bracket: &str) -> io::Result<()> {
        if self.has_value && self.depth <= MOST_LEVELS {
            write!(writer, "\n{:1$}", "", 2 * (self.depth - 1))?;
        }
        self.depth -= 1;
        self.has_value = true;
        writer.write_all(bracket.as_bytes())
    }

    fn separate(&mut self, writer: &mut (impl Write + ?Sized), is_first: bool) -> io::Result<()> {
        self.has_value = true;
        match (self.depth <= MOST_LEVELS, is_first) {
            (true, true) => write!(writer, "\n{:1$}", "", 2 * self.depth),
            (true, false) => write!(writer, ",\n{:1$}", "", 2 * self.depth),
            (false, true) => Ok(()),
            (false, false) => writer.write_all(b", "),
        }
    }
}

impl Formatter for Layout {
    fn begin_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, "[")
    }

    fn end_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, "]")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        self.separate(writer, is_first)
    }

    fn begin_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, "{")
    }

    fn end_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, "}")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        self.separate(writer, is_first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b": ")
    }
}
