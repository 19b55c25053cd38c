//! `smpi run -replay`, as a user runs it. The runner is libtest-mimic, so that a missing tool shows as a reason.

mod files;
mod flags;
mod folder;
mod malformed;
mod tracing;

use libtest_mimic::{Arguments, Trial};

/// Trials named after the given functions.
#[macro_export]
macro_rules! trials {
    ($($function:ident),* $(,)?) => {
        vec![$($crate::trial(stringify!($function), $function)),*]
    };
}

fn trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name.replace(' ', "_"), || {
        test();
        Ok(())
    })
}

fn main() {
    let trials = [files::trials(), flags::trials(), malformed::trials(), tracing::trials()];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit();
}
