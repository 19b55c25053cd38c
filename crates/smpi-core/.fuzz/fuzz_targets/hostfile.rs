//! Any text, as a hostfile, gives hosts of the platform or an error.

#![no_main]

use smpi_core::Platform;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let platform = Platform::builtin(16);
    if let Ok(hosts) = platform.read_hostfile("hosts", text) {
        assert!(!hosts.is_empty() && hosts.iter().all(|&host| host < platform.host_count()));
    }
});
