//! The folder of `smpi prefix` as an MPI: under build systems, and with the options of other launchers.

use std::fs;

use crate::{Folder, assert_all_leaks};

const MPIEXEC: &str = "\"$(smpi prefix)/bin/mpiexec\"";
const ON_PATH: &str = "export PATH=\"$(smpi prefix)/bin:$PATH\"";

fn write(folder: &Folder, name: &str, text: &str) {
    fs::write(folder.0.path().join(name), text).unwrap();
}

pub fn every_part_of_a_job_runs(folder: &Folder) {
    folder.run("smpi cc \"$HERE/parts.c\" -o app", 0);
    let (output, _) = folder.run(&format!("{MPIEXEC} -n 1 ./app a : -n 2 ./app b : ./app c | sort"), 0);
    assert_eq!(output, "0/4: part 0, a\n1/4: part 1, b\n2/4: part 1, b\n3/4: part 2, c\n");
    for (rest, message) in [
        ("", "a program must follow"),
        ("-n 0 ./app", "no number of ranks"),
        ("./gone", "cannot run `./gone`"),
        ("--timeout 1 ./app", "can follow a `:`"),
    ] {
        let (_, said) = folder.run(&format!("smpi run -n 1 ./app : {rest}"), 2);
        assert!(said.contains(message), "{said}");
    }
}

pub fn each_part_has_its_variables_and_folder(folder: &Folder) {
    write(folder, "show", "#!/bin/sh\nexec ./app \"$A,$B,$C,${LD_LIBRARY_PATH##*:},$(cat name)\"\n");
    folder.run("smpi cc \"$HERE/parts.c\" -o app && chmod +x show && mkdir sub && cp app show sub", 0);
    folder.run("echo top > name && echo sub > sub/name", 0);
    let parts = "-genv A 'all of them' -genv LD_LIBRARY_PATH /x -env B=1 -x C ./show : \
                 -x B=2 -env A -own -wdir sub -n 1 ./show";
    let expected = "0/2: part 0, all of them,1,c,/x,top\n1/2: part 1, -own,2,c,/x,sub\n";
    // A sweep starts the job anew.
    for sweep in ["", "--explore 1"] {
        assert_eq!(folder.run(&format!("C=c {MPIEXEC} {sweep} {parts} | sort"), 0).0, expected);
    }
}

pub fn mpiexec_takes_the_usual_options_and_refuses_others_by_name(folder: &Folder) {
    folder.run("smpi cc \"$HERE/parts.c\" -o app", 0);
    for options in [
        "--oversubscribe --allow-run-as-root --bind-to none --map-by :OVERSUBSCRIBE -np 2",
        "-launcher fork -bind-to core -genvall -hosts localhost -n 2",
        "--use-hwthread-cpus -H localhost:2",
        "--mca btl self,vader -c 2",
    ] {
        let (output, said) = folder.run(&format!("{MPIEXEC} {options} ./app a | sort"), 0);
        assert_eq!(output, "0/2: part 0, a\n1/2: part 0, a\n", "{options}: {said}");
        assert_eq!(said.contains("--mca btl self,vader has no effect"), options.contains("mca"), "{said}");
    }
    for (options, message) in [
        ("--tag-output", "`--tag-output` is not supported"),
        ("-genvnone", "`-genvnone` is not supported"),
        ("-host far", "-host far is not supported"),
        ("--map-by ppr:2:socket", "--map-by ppr:2:socket is not supported"),
        ("-wdir gone", "-wdir gone: there is no such folder"),
        ("-membind local", "unknown option `-membind`"),
    ] {
        let (_, said) = folder.run(&format!("{MPIEXEC} {options} -n 2 ./app a"), 2);
        assert!(said.contains(message), "{said}");
    }
}

pub fn ranks_per_node_share_a_host(folder: &Folder) {
    let program = "#include <mpi.h>\nint main(void) { char name[MPI_MAX_PROCESSOR_NAME]; int rank, length;\n\
                   MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &rank); MPI_Get_processor_name(name, &length);\n\
                   printf(\"%d %s\\n\", rank, name); return MPI_Finalize(); }\n";
    write(folder, "hosts.c", program);
    write(folder, "hosts", "node-5:3\nnode-2\n");
    folder.run("smpi cc hosts.c -o app", 0);
    let placed = |options: &str| folder.run(&format!("{MPIEXEC} {options} ./app | sort"), 0).0;
    assert_eq!(placed("-n 3 -ppn 2"), "0 node-0\n1 node-0\n2 node-1\n");
    assert_eq!(placed("-f hosts --npernode 2"), "0 node-5\n1 node-5\n2 node-2\n3 node-2\n");
}

pub fn the_wrappers_tell_their_flags(folder: &Folder) {
    for [compile, link] in [["-showme:compile", "--showme:link"], ["-show-compile-info", "-show-link-info"]] {
        folder.run(
            &format!("{ON_PATH}; cc $(mpicc {compile}) -c \"$HERE/leaks.c\" && cc leaks.o $(mpicc {link})"),
            0,
        );
        folder.run("smpi run -np 2 --json report.json ./a.out", 1);
        assert_all_leaks(&folder.report(), 2);
    }
}

pub fn pkg_config_finds_the_library(folder: &Folder) {
    let ask = "PKG_CONFIG_PATH=\"$(smpi prefix)/lib/pkgconfig\" pkg-config";
    folder.run(&format!("cc \"$HERE/leaks.c\" $({ask} --cflags --libs mpi) -o app && {ask} 'mpi >= 5.0'"), 0);
    folder.run("smpi run -np 2 --json report.json ./app", 1);
    assert_all_leaks(&folder.report(), 2);
}

/// With no build type, which adds no `-g`.
pub fn cmake_finds_the_wrappers(folder: &Folder) {
    let project = "cmake_minimum_required(VERSION 3.10)\nproject(app C)\nfind_package(MPI 5.0 REQUIRED)\n\
                   add_executable(app $ENV{HERE}/leaks.c)\ntarget_link_libraries(app MPI::MPI_C)\n\
                   enable_testing()\nadd_test(NAME app COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 \
                   --oversubscribe --json report.json $<TARGET_FILE:app>)\n";
    write(folder, "CMakeLists.txt", project);
    folder.run("cmake -B . -DMPI_HOME=\"$(smpi prefix)\" && make && ! ctest", 0);
    assert_all_leaks(&folder.report(), 3);
}

pub fn meson_finds_the_wrappers(folder: &Folder) {
    let project = "project('app', 'c')\nmpi = dependency('mpi', method: 'config-tool', version: '>= 5.0')\n\
                   executable('app', get_option('prefix') / 'leaks.c', dependencies: mpi)\n";
    write(folder, "meson.build", project);
    folder.run(&format!("{ON_PATH}; meson setup --prefix \"$HERE\" build && meson compile -C build"), 0);
    // Only the simulator's library starts a run by itself.
    assert!(folder.run("build/app", 1).1.contains("leaks.c:"));
    folder.run("smpi run -np 2 --json report.json build/app", 1);
    assert_all_leaks(&folder.report(), 2);
}

pub fn configure_finds_only_what_is_there(folder: &Folder) {
    let script = "AC_INIT([app], [1])\nAC_PROG_CC([mpicc])\nAC_CHECK_FUNCS([MPI_Allreduce_c MPI_Comm_spawn])\n\
                  AC_CHECK_DECLS([MPI_Comm_spawn], [], [], [#include <mpi.h>])\n\
                  AC_CHECK_SIZEOF([MPI_Aint], [], [#include <mpi.h>])\n\
                  AC_RUN_IFELSE([AC_LANG_PROGRAM([#include <mpi.h>], [MPI_Init(0, 0); MPI_Finalize();])], [echo it runs])\n";
    write(folder, "configure.ac", script);
    let (output, _) = folder.run(&format!("{ON_PATH}; autoconf && ./configure"), 0);
    for line in ["Allreduce_c... yes", "Comm_spawn... no", "is declared... no", "MPI_Aint... 8", "it runs"] {
        assert!(output.contains(line), "{output}");
    }
}
