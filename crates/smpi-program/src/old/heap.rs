//! Decides which of the heap blocks in a record are the program's. `c/track/heap.c` counts them.

use crate::old::record::{Record, Tally};
use crate::old::stacks::{Layer, Stack, is_fortran};

/// libc's functions whose result the caller must free. Names may also have underscores in front.
const HANDING_OVER: &[&str] =
    &["strdup", "strndup", "wcsdup", "getdelim", "getline", "asprintf", "asprintf_chk", "realpath"];

/// The call to name for the blocks of `tally`, or none if they are not the program's to free.
pub(crate) fn allocating_call(record: &Record, tally: &Tally, stack: &Stack) -> Option<String> {
    let layers = &stack.layers[..];
    let owner = *layers.iter().find(|layer| !matches!(layer, Layer::Libc | Layer::CppRuntime))?;
    // A library that works for MPI, for an interpreter, or for the loader as it starts up, keeps what it allocates.
    let is_hired = layers
        .iter()
        .any(|layer| matches!(layer, Layer::Mpi | Layer::MpiBinding | Layer::Loader | Layer::Interpreter));
    if owner != Layer::Executable && (owner != Layer::Library || is_hired) {
        return None;
    }
    let entry = stack.runtime_entry.as_deref().unwrap_or_default().trim_start_matches('_');
    match layers[0] {
        // The standard streams keep these buffers for good.
        _ if entry.contains("sync_with_stdio") => None,
        // The global locale is never destroyed, nor is the text of an unknown error or signal.
        _ if entry.contains("locale") && layers.contains(&Layer::CppRuntime) => None,
        _ if entry.starts_with("strerror") || entry == "strsignal" => None,
        Layer::CppRuntime => Some("new".to_owned()),
        // libc frees its stream buffers and caches only when asked to, at an orderly exit.
        Layer::Libc if !record.is_libc_released && !HANDING_OVER.contains(&entry) => None,
        // A finished thread's stack and its attachments are kept for the next one.
        Layer::Libc if entry.starts_with("pthread_") => None,
        Layer::Libc if !entry.is_empty() => Some(entry.to_owned()),
        _ if is_fortran(&stack.place().file) => Some("allocate".to_owned()),
        _ => Some(tally.call.clone()),
    }
}
