//! What one executable or library says about its addresses.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{
    Architecture, Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, ReadCache, RelocationTarget,
    SymbolKind,
};
use rustc_hash::FxHashMap;
use smpi_report::Place;

use super::copy_name;

/// Where distributions install separate debug information.
const DEBUG_FOLDER: &str = "/usr/lib/debug";

pub(super) struct Symbols {
    path: PathBuf,
    /// The file with its debug information, which is read only when a line is wanted.
    debug_path: Option<PathBuf>,
    lines: OnceCell<Option<Loader>>,
    /// Start, size and name, ascending.
    functions: Vec<(u64, u64, String)>,
    code: OnceCell<Option<Code>>,
}

/// What it takes to follow a call instruction of x86-64.
struct Code {
    file: File,
    /// Address, offset in the file and length.
    segments: Vec<(u64, u64, u64)>,
    /// The functions of other modules, by the address of their slot in the global offset table.
    imports: FxHashMap<u64, String>,
}

impl Symbols {
    /// None unless the file at `path` is the build that ran, from `original`.
    pub(super) fn load(path: &Path, original: &Path, build_id: &[u8]) -> Option<Symbols> {
        let data = open(path)?;
        let file = object::File::parse(&data).ok()?;
        if file.build_id().ok()?.unwrap_or_default() != build_id {
            return None;
        }
        let debug_path = if file.has_debug_symbols() {
            Some(path.to_owned())
        } else {
            separate_debug_file(&file, original, build_id)
        };
        let mut functions = functions_of(&file);
        let separate = debug_path.as_deref().filter(|&debug_path| debug_path != path).and_then(open);
        functions.extend(
            separate
                .iter()
                .filter_map(|data| object::File::parse(data).ok())
                .flat_map(|it| functions_of(&it)),
        );
        functions.sort();
        Some(Symbols {
            path: path.to_owned(),
            debug_path,
            lines: OnceCell::new(),
            functions,
            code: OnceCell::new(),
        })
    }

    /// The function and line at `offset`, then those that it was inlined into. Empty without debug information.
    pub(super) fn lines_at(&self, offset: u64) -> Vec<(String, Place)> {
        let lines = self.lines.get_or_init(|| Loader::new(self.debug_path.as_ref()?).ok());
        let Some(Ok(mut frames)) = lines.as_ref().map(|lines| lines.find_frames(offset)) else {
            return Vec::new();
        };
        let describe = |frame: addr2line::Frame<'_, _>| {
            let location = frame.location?;
            let named = frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
            let function = named.or_else(|| self.function_at(offset)).unwrap_or_default();
            Some((function, Place::new(location.file?, location.line?)))
        };
        std::iter::from_fn(|| frames.next().ok()?).filter_map(describe).collect()
    }

    pub(super) fn function_at(&self, offset: u64) -> Option<String> {
        let (start, size, name) =
            self.functions[..self.functions.partition_point(|it| it.0 <= offset)].last()?;
        (offset - start < *size).then(|| demangled(name))
    }

    /// The source file of `main`.
    pub(super) fn main_source(&self) -> Option<String> {
        let (start, ..) = self.functions.iter().find(|(.., name)| name == "main")?;
        Some(self.lines_at(*start).pop()?.1.file)
    }

    /// The function of another module that is called by the instruction whose last byte is at `offset`. The stack
    /// does not tell, since that function may have ended in a jump to another.
    pub(super) fn import_called_at(&self, offset: u64) -> Option<String> {
        let code = self.code.get_or_init(|| Code::load(&self.path)).as_ref()?;
        let target =
            |next: u64, distance: [u8; 4]| next.checked_add_signed(i32::from_le_bytes(distance).into());
        let slot = match code.read::<6>(offset.checked_sub(5)?)? {
            [0xff, 0x15, distance @ ..] => target(offset + 1, distance)?,
            [_, 0xe8, distance @ ..] => {
                let mut stub = target(offset + 1, distance)?;
                // A stub may start with `endbr64`, and its jump with a `bnd` prefix.
                stub += 4 * u64::from(code.read(stub)? == [0xf3, 0x0f, 0x1e, 0xfa]);
                stub += u64::from(code.read(stub)? == [0xf2]);
                let [0xff, 0x25, distance @ ..] = code.read::<6>(stub)? else { return None };
                target(stub + 6, distance)?
            }
            _ => return None,
        };
        code.imports.get(&slot).map(|name| demangled(name))
    }
}

impl Code {
    fn load(path: &Path) -> Option<Code> {
        let data = open(path)?;
        let file =
            object::File::parse(&data).ok().filter(|file| file.architecture() == Architecture::X86_64)?;
        let symbols = file.dynamic_symbol_table()?;
        let import = |(slot, relocation): (u64, object::Relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else { return None };
            Some((slot, symbols.symbol_by_index(index).ok()?.name().ok()?.to_owned()))
        };
        Some(Code {
            file: File::open(path).ok()?,
            segments: file
                .segments()
                .map(|it| (it.address(), it.file_range().0, it.file_range().1))
                .collect(),
            imports: file.dynamic_relocations()?.filter_map(import).collect(),
        })
    }

    fn read<const BYTES: usize>(&self, address: u64) -> Option<[u8; BYTES]> {
        let (start, offset, _) =
            self.segments.iter().find(|(start, _, length)| address.wrapping_sub(*start) < *length)?;
        let mut bytes = [0; BYTES];
        self.file
            .read_exact_at(&mut bytes, offset.checked_add(address.wrapping_sub(*start))?)
            .ok()
            .map(|()| bytes)
    }
}

fn open(path: &Path) -> Option<ReadCache<File>> {
    Some(ReadCache::new(File::open(path.is_file().then_some(path)?).ok()?))
}

fn demangled(name: &str) -> String {
    addr2line::demangle_auto(name.into(), None).into_owned()
}

/// The libraries that the executable at `path` names, if it is one.
pub fn libraries_of(path: &Path) -> Vec<String> {
    let read = || {
        let data = ReadCache::new(File::open(path).ok()?);
        let file = object::File::parse(&data).ok()?;
        let libraries = file.import_libraries().ok()?.flatten();
        Some(libraries.map(|library| String::from_utf8_lossy(library.name()).into_owned()).collect())
    };
    read().unwrap_or_default()
}

fn functions_of<'a>(file: &object::File<'a, &'a ReadCache<File>>) -> Vec<(u64, u64, String)> {
    (file.symbols().chain(file.dynamic_symbols()))
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
        .filter_map(|symbol| Some((symbol.address(), symbol.size(), symbol.name().ok()?.to_owned())))
        .collect()
}

/// Looks where debuggers do: by build id, and then for the file that `.gnu_debuglink` names.
fn separate_debug_file<'a>(
    file: &object::File<'a, &'a ReadCache<File>>,
    original: &Path,
    build_id: &[u8],
) -> Option<PathBuf> {
    let by_id = copy_name(build_id)
        .map(|id| Path::new(DEBUG_FOLDER).join(format!(".build-id/{}/{}.debug", &id[..2], &id[2..])));
    by_id.filter(|path| path.is_file()).or_else(|| {
        let (name, checksum) = file.gnu_debuglink().ok()??;
        let (name, folder) = (std::str::from_utf8(name).ok()?, original.parent()?);
        let installed = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        let is_it = |path: &PathBuf| {
            path.is_file() && fs::read(path).is_ok_and(|bytes| crc32fast::hash(&bytes) == checksum)
        };
        [folder.to_owned(), folder.join(".debug"), installed]
            .map(|folder| folder.join(name))
            .into_iter()
            .find(is_it)
    })
}
