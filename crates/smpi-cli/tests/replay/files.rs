//! Traces as people have them.

use std::process::Command;

use libtest_mimic::Trial;

use crate::folder::{Folder, ONE_MESSAGE, ONE_MESSAGE_SECONDS, SMPI};

pub fn trials() -> Vec<Trial> {
    crate::trials![
        an_index_may_be_relative_to_either_folder,
        a_recording_may_be_moved,
        there_may_be_more_rank_files_than_open_files,
        a_removed_wait_is_reported_at_the_line_of_its_request,
        the_tagless_dialect_is_read_on_request,
        an_adjustment_file_divides_computation,
    ]
}

fn an_index_may_be_relative_to_either_folder() {
    let folder =
        Folder::with(&[("run/all", ONE_MESSAGE), ("run/near", "all"), ("run/far", "\u{feff}run/all\r\n")]);
    for trace in ["run/all", "run/near", "run/far"] {
        folder.run(&format!("-platform platform.xml -replay {trace}")).assert_clean_in(ONE_MESSAGE_SECONDS);
    }
}

fn a_recording_may_be_moved() {
    for recorded_in in ["old/", "/gone/old/"] {
        let index = format!("{recorded_in}t_files/1\n{recorded_in}t_files/2\n");
        let folder = Folder::with(&[("t", &index), ("t_files/1", "0 sleep 1"), ("t_files/2", "1 sleep 2")]);
        folder.run("-replay t").assert_clean_in(2.0);
        folder.write("t_files/2", "1 slep 2");
        folder.run("-replay t").assert_refused("t_files/2:1");
    }
}

fn there_may_be_more_rank_files_than_open_files() {
    let folder = Folder::with(&[("index", &(0..200).map(|rank| format!("r{rank}\n")).collect::<String>())]);
    // Long enough that every file is read in several pieces, in turns.
    let step = |rank| format!("{rank} sleep 1 #{}\n", "-".repeat(1000));
    (0..200).for_each(|rank| folder.write(&format!("r{rank}"), &step(rank).repeat(50)));
    for arguments in ["-replay index -trace-ti -trace-file again", "-replay again"] {
        let mut limited = Command::new("sh");
        limited.args(["-c", "ulimit -n 32 && exec \"$0\" \"$@\"", SMPI]);
        folder.run_through(limited, arguments).assert_clean_in(50.0);
    }
}

fn a_removed_wait_is_reported_at_the_line_of_its_request() {
    let halo = |rank: u32| {
        let peer = 1 - rank;
        let step = |tag| {
            format!(
                "{rank} irecv {peer} {tag} 8\n{rank} send {peer} {tag} 8\n{rank} wait {peer} {rank} {tag}\n"
            )
        };
        (0..3).map(step).collect::<String>()
    };
    let folder = Folder::with(&[("index", "r0\nr1\n"), ("r0", &halo(0)), ("r1", &halo(1))]);
    assert_eq!(folder.run("-replay index").status, 0);

    folder.write("r1", &halo(1).replace("1 wait 0 1 1\n", ""));
    let ran = folder.run("-replay index");
    assert_eq!((ran.status, ran.findings()), (1, vec!["leak request r1:4".to_owned()]));
    assert!(ran.stdout.contains("r1:4  MPI_Irecv") && ran.stderr.contains("Simulation time"), "{ran:?}");
}

fn the_tagless_dialect_is_read_on_request() {
    let folder = Folder::with(&[("t", "0 Isend 1 125 0\n0 Isend -666 1\n0 wait\n0 wait\n1 recv 0 125 0\n")]);
    folder.run("-replay t").assert_refused("--dialect tagless");
    folder
        .run("-platform platform.xml -replay t --dialect tagless -trace-ti")
        .assert_clean_in(ONE_MESSAGE_SECONDS);
    folder.run("-platform platform.xml -replay smpi_simgrid.txt").assert_clean_in(ONE_MESSAGE_SECONDS);
}

fn an_adjustment_file_divides_computation() {
    let trace = "0 location a.c 1\n0 location b.c 2\n0 compute 8e9\n";
    let folder = Folder::with(&[("t", trace), ("factors", "place,factor\n\"a.c:1:b.c:2\",4\n")]);
    folder.run("-replay t --cfg=smpi/comp-adjustment-file:factors").assert_clean_in(2.0);
}
