//! An extra pass over a whole trace, for what one line does not tell.

use std::ops::ControlFlow;

use super::fields::Fields;
use super::lines::Lines;
use super::parser::Parser;
use super::storage::Loader;
use super::{Line, Trace, TypeCode};

impl Trace {
    /// Shows `visit` each line with its rank, in the order of the files, until it breaks. `first_rank` is as for
    /// [`Parser`]. What cannot be read is skipped, since the replay reports it when it gets there.
    pub(super) fn scan(
        &self,
        ranks: u32,
        first_rank: &dyn Fn() -> Option<u32>,
        mut visit: impl FnMut(u32, Line) -> ControlFlow<()>,
    ) {
        let mut loader = Loader::new(&self.storage, 1);
        for file in 0..self.storage.file_count() {
            let mut lines = Lines::whole_file();
            while let Ok(Some(text)) = lines.next(&mut loader, file) {
                let mut fields = Fields(text);
                let Ok(Some(rank)) = fields.line_rank() else { continue };
                let (dialect, default_type) = (self.dialect, TypeCode::BYTE);
                let mut parser =
                    Parser { fields, rank, ranks, dialect, default_type, location: None, first_rank };
                if let Ok(action) = parser.action()
                    && visit(rank, Line { file, number: lines.number, action }).is_break()
                {
                    return;
                }
            }
        }
    }
}
