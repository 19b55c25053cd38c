//! Builds the simulator's MPI library from `c/`, with the header and the stubs that the table of calls gives.

use std::path::PathBuf;
use std::{env, fs, io};

use smpi_calls::generate;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=c");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("mpi.h"), generate::header())?;
    let mut sources = fs::read_dir("c")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    for (name, text) in generate::library_sources() {
        fs::write(out.join(name), text)?;
        sources.push(out.join(name));
    }
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();

    let probe =
        env::var_os("DEP_SMPI_PROBE_INCLUDE").expect("the probe's build script says where its header is");
    let mut build = cc::Build::new();
    build.opt_level(2).debug(false).warnings(true).extra_warnings(true).define("_GNU_SOURCE", None);
    build.include("c").include(&out).include(probe).flag("-fvisibility=hidden");
    let link = |name: &str, soname: &str, inputs: &[PathBuf]| {
        let mut command = build.get_compiler().to_command();
        command.args([
            "-shared",
            "-pthread",
            &format!("-Wl,-soname,{soname}"),
            "-Wl,-Bsymbolic-functions",
            "-o",
        ]);
        command.arg(out.join(name)).args(inputs).arg("-ldl");
        if command.status()?.success() {
            Ok(())
        } else {
            Err(io::Error::other(format!("{name} does not compile")))
        }
    };
    // Between them the two have both names of MPICH's library, so the loader never looks for the real one.
    link("libsmpi_forward.so", "libmpich.so.12", &sources)?;
    fs::write(out.join("stubs.c"), generate::stubs())?;
    fs::write(out.join("stubs.map"), "STUB { local: stub_*; };\n")?;
    let versions = format!("-Wl,--version-script={}", out.join("stubs.map").display());
    link(
        "libsmpi_stubs.so",
        "libmpi.so.12",
        &[versions.into(), out.join("stubs.c"), out.join("libsmpi_forward.so")],
    )
}
