//! Builds the simulator's MPI library from `c/`, with the header and the stubs that the table of calls gives.

mod translation;

use std::path::PathBuf;
use std::{env, fs, io};

use smpi_calls::generate;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=c");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("mpi.h"), generate::header())?;
    let sources = |folder: &str, generated: &[(&str, String)]| {
        let mut paths =
            fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        for (name, text) in generated {
            fs::write(out.join(name), text)?;
            paths.push(out.join(name));
        }
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
        paths.sort();
        io::Result::Ok(paths)
    };

    let probe =
        env::var_os("DEP_SMPI_PROBE_INCLUDE").expect("the probe's build script says where its header is");
    let mut build = cc::Build::new();
    build.opt_level(2).debug(false).warnings(true).extra_warnings(true).define("_GNU_SOURCE", None);
    build.includes(["c", "c/translation"]).include(&out).include(probe).flag("-fvisibility=hidden");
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
    // Between them they have the names of each MPI's library, so the loader never looks for a real one.
    link("libsmpi_forward.so", "libmpich.so.12", &sources("c", &generate::library_sources())?)?;
    fs::write(out.join("stubs.c"), generate::stubs())?;
    fs::write(out.join("stubs.map"), "STUB { local: stub_*; };\n")?;
    let versions = format!("-Wl,--version-script={}", out.join("stubs.map").display());
    let over_forward = |sources: Vec<PathBuf>| {
        [sources, vec![(&versions).into(), "-Wl,--no-as-needed".into(), out.join("libsmpi_forward.so")]]
            .concat()
    };
    link("libsmpi_stubs.so", "libmpi.so.12", &over_forward(vec![out.join("stubs.c")]))?;
    let translation = sources("c/translation", &[("translated.c", translation::source())])?;
    link("libsmpi_translation.so", "libmpi.so.40", &over_forward(translation))?;
    fs::write(out.join("standard.c"), "")?;
    link("libsmpi_standard.so", "libmpi_abi.so.1", &[out.join("standard.c")])
}
