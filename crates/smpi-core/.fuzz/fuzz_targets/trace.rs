//! Any bytes, as an index with its traces or as a merged trace, give actions or an error.

#![no_main]

use std::io::{self, Read};

use smpi_core::{Dialect, Trace, TraceFiles};

/// The files `0`, `1` and so on.
struct NumberedFiles(Vec<Vec<u8>>);

impl TraceFiles for NumberedFiles {
    fn read_at(&self, path: &str, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let file = path.parse().ok().and_then(|number: usize| self.0.get(number));
        file.ok_or(io::ErrorKind::NotFound)?.get(offset as usize..).unwrap_or_default().read(buffer)
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let files: Vec<_> = bytes.split(|&byte| byte == b'|').map(<[u8]>::to_vec).collect();
    for dialect in [Dialect::Tagged, Dialect::Tagless] {
        let Ok(mut trace) = Trace::open(NumberedFiles(files.clone()), "0", dialect) else { return };
        // Millions of idle ranks are valid, and only slow the search down.
        if trace.ranks() > 4096 {
            return;
        }
        let _ = trace.adjust_computation("last", &String::from_utf8_lossy(&files[files.len() - 1]));
        if let Ok(actions) = trace.validate(trace.ranks()) {
            assert!(actions > 0, "an empty trace was accepted");
        }
    }
});
