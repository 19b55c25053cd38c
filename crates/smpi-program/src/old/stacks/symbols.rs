//! What one executable or library says about its addresses.

use std::fs::File;
use std::path::Path;

use addr2line::Loader;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};
use smpi_core::Place;

pub(super) struct Symbols {
    lines: Option<Loader>,
    /// Start, size and name, ascending.
    functions: Vec<(u64, u64, String)>,
}

impl Symbols {
    /// None unless the file is there and is the build that ran.
    pub(super) fn load(path: &Path, build_id: &[u8]) -> Option<Symbols> {
        let data = ReadCache::new(File::open(path.is_file().then_some(path)?).ok()?);
        let file = object::File::parse(&data).ok()?;
        if file.build_id().ok()?.unwrap_or_default() != build_id {
            return None;
        }
        let mut functions: Vec<_> = (file.symbols().chain(file.dynamic_symbols()))
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
            .filter_map(|symbol| Some((symbol.address(), symbol.size(), symbol.name().ok()?.to_owned())))
            .collect();
        functions.sort();
        let lines = file.has_debug_symbols().then(|| Loader::new(path).ok()).flatten();
        Some(Symbols { lines, functions })
    }

    /// The function and line at `offset`, then those that it was inlined into. Empty without debug information.
    pub(super) fn lines_at(&self, offset: u64) -> Vec<(String, Place)> {
        let Some(Ok(mut frames)) = self.lines.as_ref().map(|lines| lines.find_frames(offset)) else {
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
        (offset - start < *size).then(|| addr2line::demangle_auto(name.into(), None).into_owned())
    }
}
