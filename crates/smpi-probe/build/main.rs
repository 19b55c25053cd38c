//! Builds the probe from `c/`, with the headers and wrappers that the record's layout and the table of calls give.

mod headers;
// The build script reads the descriptions, and the crate the types.
#[allow(dead_code)]
#[path = "../src/layout.rs"]
mod layout;
mod wrappers;

use std::path::PathBuf;
use std::{env, fs, io};

/// Inlining across files is much of the speed of `malloc`. Wide copies of what has just been written stall.
const FOR_SPEED: [&str; 5] = [
    "-flto=auto",
    "--param=max-inline-insns-auto=80",
    "--param=sra-max-scalarization-size-Ospeed=256",
    "-fno-tree-vectorize",
    "-mstringop-strategy=unrolled_loop",
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=c");
    println!("cargo::metadata=include={}", fs::canonicalize("c")?.display());
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("layout.h"), headers::layout())?;
    fs::write(out.join("table.h"), wrappers::header())?;
    fs::write(out.join("functions.c"), wrappers::source())?;

    let mut sources = fs::read_dir("c")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();
    // `-fno-builtin` keeps the compiler's hands off our `malloc`, and exceptions pass through our wrappers.
    let flags = [
        "-fno-builtin-malloc",
        "-fno-builtin-calloc",
        "-fno-builtin-realloc",
        "-fno-builtin-free",
        "-fexceptions",
    ];
    let mut build = cc::Build::new();
    build.opt_level(3).debug(false).warnings(true).extra_warnings(true).define("_GNU_SOURCE", None);
    build.include("c").include(&out).flags(flags).flag("-fvisibility=hidden");
    // That takes a while, and changes nothing but the speed.
    if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        build.define("SMPI_SPECIALIZES", None);
    }
    let compiler = build.get_compiler();
    let mut command = compiler.to_command();
    // Clang would need a linker plugin for the first, and has none of the others.
    let is_usable = |flag: &&str| compiler.is_like_gnu() && build.is_flag_supported(flag).unwrap_or(false);
    command.args(FOR_SPEED.into_iter().filter(is_usable));
    command.arg("-Wl,--version-script=c/versions.map");
    command.args(["-shared", "-pthread", "-Wl,-z,now", "-o"]).arg(out.join("libsmpi_probe.so"));
    command.args(sources).arg(out.join("functions.c")).args(["-ldl", "-lgcc_s"]);
    if command.status()?.success() { Ok(()) } else { Err(io::Error::other("the probe does not compile")) }
}
