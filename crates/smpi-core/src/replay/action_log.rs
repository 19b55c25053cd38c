//! Tells a listener of each action when it ends, with how long it took.

use std::cell::RefCell;

use crate::input::InputError;
use crate::trace::{Action, Line, Reader};

/// Takes a rank, the text of its line, and the clock at the line's start and at its end.
pub(crate) type ActionListener<'a> = &'a dyn Fn(u32, &str, [f64; 2]);

pub(super) struct ActionLog<'a> {
    listener: ActionListener<'a>,
    /// By rank: the line under way, and when it started.
    under_way: RefCell<Vec<Option<(String, f64)>>>,
}

impl<'a> ActionLog<'a> {
    pub(super) fn new(listener: ActionListener<'a>, ranks: usize) -> Self {
        ActionLog { listener, under_way: RefCell::new(vec![None; ranks]) }
    }

    /// A rank asks for a line at the moment that its previous one ends.
    #[cold]
    pub(super) fn next_line(
        &self,
        reader: &mut Reader,
        rank: u32,
        now: f64,
    ) -> Result<Option<Line>, InputError> {
        let under_way = &mut self.under_way.borrow_mut()[rank as usize];
        if let Some((text, start)) = under_way.take() {
            (self.listener)(rank, &text, [start, now]);
        }
        let Some((line, text)) = reader.next_with_text(rank)? else { return Ok(None) };
        *under_way = (!matches!(line.action, Action::Init | Action::Finalize)).then_some((text, now));
        Ok(Some(line))
    }
}
