//! Puts the text of its line under a finding.

use std::fs;
use std::path::Path;

use rustc_hash::FxHashMap;
use smpi_report::{Finding, Kind, Label, Note, Place};

use super::fortran;

const LONGEST_LINE: usize = 160;

/// The source files that have been read.
#[derive(Default)]
pub(crate) struct SourceTexts(FxHashMap<String, String>);

impl SourceTexts {
    /// Whether what a line of Fortran allocates is allocatable, and not a pointer. `None` if the source does not tell.
    pub(crate) fn is_allocatable(&mut self, place: &Place) -> Option<bool> {
        fortran::is_fortran(&place.file).then(|| fortran::is_allocatable(self.of(&place.file), place.line))?
    }

    fn of(&mut self, file: &str) -> &str {
        self.0.entry(file.to_owned()).or_insert_with(|| read(Path::new(file)).unwrap_or_default())
    }

    pub(crate) fn quote(&mut self, finding: &mut Finding) {
        let file = &finding.place.file;
        let source = self.of(file);
        if fortran::is_fortran(file) && finding.kind != Kind::Memory {
            mend_fortran_line(finding, source);
        }
        let text = finding.place.line.checked_sub(1).and_then(|index| source.lines().nth(index as usize));
        let text = text.map(|text| String::from_iter(text.trim().chars().take(LONGEST_LINE)));
        finding.notes.splice(..0, text.map(|text| Note::new(Label::Source, None, text)));
    }
}

fn read(path: &Path) -> Option<String> {
    let bytes = fs::read(path.is_file().then_some(path)?).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

fn mend_fortran_line(finding: &mut Finding, source: &str) {
    let lines = fortran::lines_calling(source, finding.place.line, &finding.call);
    let Some((&first, others)) = lines.split_first() else { return };
    if let Some(frame) = finding.stack.iter_mut().find(|frame| frame.place == finding.place) {
        frame.place.line = first;
    }
    finding.place.line = first;
    let text = "may be the one; the compiler gave these calls no lines of their own";
    let note = |&line| Note::new(Label::Or, Some(Place::new(&finding.place.file, line)), text);
    finding.notes.extend(others.iter().map(note));
}
