//! The calls behind an allocation, and which of them are plumbing.

mod function_name;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, ptr};

/// One call in the stack of an allocation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Frame {
    /// The calling function.
    pub function: String,
    /// Relative to the working folder if it lies inside it, else as the compiler saw it.
    /// `?` in a program without debug information.
    pub file: String,
    /// Counted from 1; 0 if unknown.
    pub line: u32,
}

const UNKNOWN: &str = "?";
const STANDARD_CRATES: [&str; 4] = ["alloc", "core", "std", "test"];
const PLUMBING_CRATES: [&str; 6] = ["backtrace", "bytemuck", "dhat", "hashbrown", "smallvec", "stats_alloc"];

static WORKING_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| env::current_dir().unwrap_or_default());

/// The functions inlined at a return address, innermost first.
pub(crate) fn resolve(address: usize) -> Vec<Frame> {
    let shorten = |file: &Path| file.strip_prefix(&*WORKING_FOLDER).unwrap_or(file).display().to_string();
    let mut frames = Vec::new();
    backtrace::resolve(ptr::without_provenance_mut(address), |symbol| {
        frames.push(Frame {
            function: symbol.name().map_or(UNKNOWN.to_owned(), |name| format!("{name:#}")),
            file: symbol.filename().map_or(UNKNOWN.to_owned(), shorten),
            line: symbol.lineno().unwrap_or(0),
        });
    });
    frames
}

/// The stack of the calling thread, innermost first.
pub(crate) fn current() -> Vec<Frame> {
    let mut addresses = Vec::new();
    backtrace::trace(|frame| {
        addresses.push(frame.ip().addr());
        true
    });
    addresses.into_iter().flat_map(resolve).collect()
}

/// Whether the block is the buffer in which a test runner keeps what is printed, panic messages included.
pub(crate) fn is_capturing_output(stack: &[Frame]) -> bool {
    let mut allocating = stack.iter().take_while(|frame| frame.is_plumbing());
    let is_printing = |frame: &Frame| frame.is_in_std("io::stdio") || frame.function.contains("default_hook");
    allocating.any(|frame| frame.is_in_std("io"))
        && stack.iter().any(|frame| frame.is_plumbing() && is_printing(frame))
}

/// Whether the block is in the cache that the standard library fills when it prints a backtrace.
pub(crate) fn is_naming_symbols(stack: &[Frame]) -> bool {
    stack.iter().any(|frame| frame.is_plumbing() && frame.file.contains("backtrace/src/symbolize"))
}

/// The frames that tell a reader something: no plumbing, and nothing outside the profiled work or the thread's closure.
pub(crate) fn telling(stack: &[Frame]) -> impl Iterator<Item = &Frame> {
    let is_outside =
        |frame: &Frame| frame.is_own() || frame.function.contains("__rust_begin_short_backtrace");
    let inside = stack.iter().skip_while(|frame| frame.is_plumbing()).take_while(move |it| !is_outside(it));
    inside.filter(|frame| !frame.is_plumbing())
}

impl Frame {
    pub(crate) fn unknown() -> Frame {
        Frame { function: UNKNOWN.to_owned(), file: UNKNOWN.to_owned(), line: 0 }
    }

    /// Line tables alone give names such as `new` and `{async_fn#0}`, which the source completes.
    /// A closure or an async body goes by the name of the function around it.
    pub(crate) fn with_full_name(&self) -> Frame {
        let bare = self.function.split('<').next().unwrap_or_default();
        let is_bare = !bare.is_empty() && !bare.contains("::");
        let found = is_bare.then(|| function_name::at(&WORKING_FOLDER.join(&self.file), self.line)).flatten();
        Frame {
            function: found.unwrap_or_else(|| self.function.trim_end_matches("::{{closure}}").to_owned()),
            ..self.clone()
        }
    }

    /// Whether Cargo fetched its source.
    pub(crate) fn is_in_dependency(&self) -> bool {
        self.folder_pairs().any(|pair| matches!(pair, ("registry", "src") | ("git", "checkouts")))
    }

    fn is_plumbing(&self) -> bool {
        let is_plumbing_package = |folder: &str| {
            let version =
                PLUMBING_CRATES.iter().find_map(|name| folder.strip_prefix(name)?.strip_prefix('-'));
            version.is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()))
        };
        let is_plumbing_folder = |(parent, name)| {
            (parent == "library" && STANDARD_CRATES.contains(&name)) || is_plumbing_package(name)
        };
        // The entry points that `#[global_allocator]` generates carry the user's file and line.
        if self.function.starts_with("__rust") || self.is_own() {
            true
        } else if self.file == UNKNOWN {
            STANDARD_CRATES.contains(&self.crate_name()) || PLUMBING_CRATES.contains(&self.crate_name())
        } else {
            self.folder_pairs().any(is_plumbing_folder)
        }
    }

    fn is_own(&self) -> bool {
        if self.file == UNKNOWN {
            return self.crate_name() == env!("CARGO_CRATE_NAME");
        }
        let file = WORKING_FOLDER.join(&self.file);
        let source_folder = Path::new(file!()).parent().unwrap_or(&file);
        file.ancestors().any(|folder| folder.ends_with(source_folder))
    }

    fn is_in_std(&self, module: &str) -> bool {
        self.function.contains(&format!("std::{module}::"))
            || self.file.contains(&format!("library/std/src/{}", module.replace("::", "/")))
    }

    fn crate_name(&self) -> &str {
        // In `<T as alloc::Trait>::method`, the first path belongs to the trait.
        let before_path = self.function.split("::").next().unwrap_or_default();
        before_path.rsplit(['<', ' ', '&']).next().unwrap_or_default()
    }

    fn folder_pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let folders = || Path::new(&self.file).iter().filter_map(|folder| folder.to_str());
        folders().zip(folders().skip(1))
    }
}
