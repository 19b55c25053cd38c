//! What smpi finds, as data, and its views.
//!
//! Every check makes [`Finding`]s. One [`Collector`] merges and orders them, and one [`Report`] holds them. The text,
//! the files and the exit status are views of that report. The rules for growth are here too, in [`growth`].

#![forbid(unsafe_code)]

mod advice;
mod cases;
mod collector;
mod excuse;
mod finding;
pub mod growth;
mod input_error;
mod job;
mod json;
mod merge;
mod note;
#[cfg(feature = "command-line")]
pub mod output;
mod report;
mod snapshot_changes;
mod summary;
mod sweep;
mod text;
mod trial;

pub use advice::Advice;
pub use collector::{Collector, Identity, Sum};
pub use finding::{Cause, Check, Failure, Finding, Frame, History, Kind, Owner, Place, StackId, file_name};
pub use input_error::InputError;
pub use job::{Amount, Job, Share};
pub use note::{Label, Note};
pub use report::{CaseReport, Report, Verdict};
pub use snapshot_changes::SnapshotChange;
pub use sweep::{Lengths, Samples};
pub use text::{counted, headline, noun};
pub use trial::Trial;
