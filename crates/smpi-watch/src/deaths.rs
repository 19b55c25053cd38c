//! The order in which the ranks on this machine ended.
//!
//! When one is killed, the launcher kills the rest, and their records all look alike. But a rank's file is closed when
//! its process goes, and the kernel keeps those events in order.

use std::ffi::OsString;
use std::iter;
use std::path::Path;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

pub(crate) struct Deaths(Inotify);

impl Deaths {
    /// None if the system has no watches to spare.
    pub(crate) fn in_folder(folder: &Path) -> Option<Deaths> {
        let events = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok()?;
        events.add_watch(folder, AddWatchFlags::IN_CLOSE_WRITE).ok()?;
        Some(Deaths(events))
    }

    /// The names of the files, each time that one was closed. A file that grows is closed several times.
    pub(crate) fn closed_files(self) -> Vec<OsString> {
        let events = Vec::from_iter(iter::from_fn(|| self.0.read_events().ok()).flatten());
        if events.iter().any(|event| event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW)) {
            return Vec::new();
        }
        events.into_iter().filter_map(|event| event.name).collect()
    }
}
