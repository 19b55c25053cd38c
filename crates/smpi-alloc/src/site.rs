//! Names the line behind an allocation: the innermost frame that is not library plumbing.

use std::path::Path;
use std::{env, fmt, ptr};

use crate::allocator;

/// A line of source and what it allocated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocationSite {
    /// The enclosing function. An inlined one may lack its module path.
    pub function: String,
    /// Relative to the working folder if it lies inside it, else as the compiler saw it.
    /// `?` in a program without debug information.
    pub file: String,
    /// Counted from 1; 0 if unknown.
    pub line: u32,
    /// The size of the blocks together.
    pub bytes: u64,
    /// The number of blocks.
    pub blocks: u64,
}

impl fmt::Display for AllocationSite {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let AllocationSite { function, file, line, bytes, blocks } = self;
        let plural = |count: &u64| if *count == 1 { "" } else { "s" };
        let (s_bytes, s_blocks) = (plural(bytes), plural(blocks));
        write!(formatter, "{bytes} byte{s_bytes} in {blocks} block{s_blocks} at {file}:{line} ({function})")
    }
}

const UNKNOWN: &str = "?";
const STANDARD_CRATES: [&str; 3] = ["alloc", "core", "std"];
const PLUMBING_CRATES: [&str; 6] = ["backtrace", "bytemuck", "dhat", "hashbrown", "smallvec", "stats_alloc"];

#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) function: String,
    pub(crate) file: String,
    pub(crate) line: u32,
}

impl Place {
    /// The innermost of the functions inlined at a frame, such as `0x55d0: name (src/a.rs:1:2)`,
    /// that is not plumbing. dhat cuts paths to three parts, so the address is looked up afresh.
    pub(crate) fn of_frame(frame: &str) -> Option<Place> {
        let (address, _) = frame.strip_prefix("0x")?.split_once(':')?;
        let address = usize::from_str_radix(address, 16).ok()?;
        let mut place = None;
        backtrace::resolve(ptr::without_provenance_mut(address), |symbol| {
            let function = symbol.name().map_or(UNKNOWN.to_owned(), |name| format!("{name:#}"));
            let file = symbol.filename();
            if place.is_none() && !is_plumbing(&function, file) {
                let file = file.map_or(UNKNOWN.to_owned(), relative_to_working_folder);
                place = Some(Place { function, file, line: symbol.lineno().unwrap_or(0) });
            }
        });
        place
    }

    pub(crate) fn unknown() -> Place {
        Place { function: UNKNOWN.to_owned(), file: UNKNOWN.to_owned(), line: 0 }
    }

    pub(crate) fn empty_site(&self) -> AllocationSite {
        let Place { function, file, line } = self.clone();
        AllocationSite { function, file, line, bytes: 0, blocks: 0 }
    }
}

fn is_plumbing(function: &str, file: Option<&Path>) -> bool {
    // The entry points that `#[global_allocator]` generates carry the user's file and line.
    function.starts_with("__rust") || file.map_or_else(|| is_plumbing_function(function), is_plumbing_file)
}

fn is_plumbing_file(file: &Path) -> bool {
    let folders = || file.iter().filter_map(|folder| folder.to_str());
    let is_standard = |(parent, name)| parent == "library" && STANDARD_CRATES.contains(&name);
    let is_plumbing_package = |folder: &str| {
        let version = PLUMBING_CRATES.iter().find_map(|name| folder.strip_prefix(name)?.strip_prefix('-'));
        version.is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()))
    };
    file.ends_with(allocator::SOURCE_FILE)
        || folders().zip(folders().skip(1)).any(is_standard)
        || folders().any(is_plumbing_package)
}

fn is_plumbing_function(function: &str) -> bool {
    // In `<T as alloc::Trait>::method`, the first path belongs to the trait.
    let before_path = function.split("::").next().unwrap_or_default();
    let name = before_path.rsplit(['<', ' ', '&']).next().unwrap_or_default();
    name == env!("CARGO_CRATE_NAME") || STANDARD_CRATES.contains(&name) || PLUMBING_CRATES.contains(&name)
}

fn relative_to_working_folder(file: &Path) -> String {
    let folder = env::current_dir().unwrap_or_default();
    file.strip_prefix(folder).unwrap_or(file).display().to_string()
}
