//! Keeps dhat's summary, for which it has no switch, out of the program's output.

use std::cell::Cell;
use std::fmt;

/// Runs `work`, and discards what it writes with `eprintln!`.
pub(super) fn silently(work: impl FnOnce() -> String) -> String {
    let work = Cell::new(Some(work));
    let result = Cell::new(String::new());
    let nothing = fmt::from_fn(|_| {
        result.set(work.take().map(without_standard_error).unwrap_or_default());
        Ok(())
    });
    // While one `eprint!` is formatting, another goes past a test runner's capture, to the stream itself.
    eprint!("{nothing}");
    result.take()
}

/// If the stream cannot be diverted, the summary shows and nothing else is lost.
#[cfg(unix)]
fn without_standard_error<T>(work: impl FnOnce() -> T) -> T {
    use std::os::fd::{AsFd, OwnedFd};

    use nix::unistd::dup2_stderr;

    struct Restore(OwnedFd);
    impl Drop for Restore {
        fn drop(&mut self) {
            let _ = dup2_stderr(&self.0);
        }
    }

    // The lock makes other threads wait, so that their messages are not lost.
    let stream = std::io::stderr().lock();
    let _restore = stream.as_fd().try_clone_to_owned().and_then(|original| {
        dup2_stderr(std::fs::File::options().write(true).open("/dev/null")?)?;
        Ok(Restore(original))
    });
    work()
}

#[cfg(not(unix))]
fn without_standard_error<T>(work: impl FnOnce() -> T) -> T {
    work()
}
