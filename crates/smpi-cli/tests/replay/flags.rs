//! smpirun's flags, and the lines that scripts read.

use libtest_mimic::Trial;

use crate::folder::{Folder, ONE_MESSAGE, ONE_MESSAGE_SECONDS, PLATFORM, Ran};

pub fn trials() -> Vec<Trial> {
    crate::trials![
        flags_come_in_any_order_and_spelling,
        mistakes_in_flags_are_named,
        the_time_line_has_simgrids_shape,
        the_log_takes_layouts_and_thresholds,
        the_verbose_log_has_each_action_and_its_duration,
        a_receive_overhead_comes_after_all_of_a_burst_is_posted,
        a_report_never_replaces_an_input,
        the_map_and_the_final_clock_are_logged_on_request,
        a_setting_without_effect_in_a_platform_draws_a_warning,
        exploring_finds_a_deadlock_that_buffering_hides,
    ]
}

fn run(arguments: &str) -> Ran {
    Folder::with(&[("t", ONE_MESSAGE), ("hosts", "n3\nn2\n")])
        .run(&format!("{arguments} -platform platform.xml -replay t"))
}

fn flags_come_in_any_order_and_spelling() {
    for arguments in [
        "-np 2 -hostfile hosts",
        "-machinefile hosts -n 3",
        "--np=2",
        "-quiet -keep-temps -no-privatize -foreground -wrapper env",
    ] {
        run(arguments).assert_clean_in(ONE_MESSAGE_SECONDS);
    }
    run("--cfg=smpi/os:0:1:0,smpi/async_small_thresh:8 --cfg=smpi/or:0:2:0")
        .assert_clean_in(3.0 + ONE_MESSAGE_SECONDS);
}

fn mistakes_in_flags_are_named() {
    run("-hostfiel hosts").assert_refused("unknown option `-hostfiel`; did you mean `-hostfile`?");
    run("--cfg=smpi/tset:1").assert_refused("did you mean `smpi/test`?");
    run("-np 0").assert_refused("--np");
    run("-np 99999999999").assert_refused("--np");
    run("-hostfile lost").assert_refused("lost: cannot read the file");
    run("-trace-resource").assert_refused("not supported");
    run("-gdb").assert_refused("-gdb");
    run("--log=root.fmt:%b").assert_refused("`%b` is not supported");
    run("--log=root.app:file:log").assert_refused("`app` is not supported");
    Folder::with(&[]).run("-np 2").assert_refused("nothing to run");
}

fn the_time_line_has_simgrids_shape() {
    assert_eq!(run("").stderr, "[n1:1:(2) 0.000219] [smpi_replay/INFO] Simulation time 0.000219\n");
    assert_eq!(
        run("-hostfile hosts --cfg=smpi/init:1").stderr,
        "[n2:1:(2) 1.000219] [smpi_replay/INFO] Simulation time 0.000219\n"
    );
}

fn the_log_takes_layouts_and_thresholds() {
    assert_eq!(run("--log=root.fmt:%.15r|%m%n").stderr, "0.000218796985295|Simulation time 0.000219\n");
    assert_eq!(
        run("--log=root.fmt:[%10.6r]%e(%i:%a@%h)%e%m%n --log=no_loc").stderr,
        "[  0.000219] (2:1@n1) Simulation time 0.000219\n"
    );
    assert_eq!(run("--log=root.thres:critical").stderr, "");
    assert_eq!(run("--log=smpi_replay.threshold:info --log=root.thres:critical").stderr, run("").stderr);
}

fn the_verbose_log_has_each_action_and_its_duration() {
    let trace = "0 init\n0 compute\t1e6 # work\n0 send 1 0 1000\n1 recv 0 0 1000\n1 finalize\n";
    let ran =
        Folder::with(&[("t", trace)]).run("-platform platform.xml -replay t --log=smpi_replay.thres:verbose");
    let lines = [
        "[n0:0:(1) 0.001000] [smpi_replay/VERBOSE] 0 compute 1e6 0.001000",
        "[n0:0:(1) 0.001000] [smpi_replay/VERBOSE] 0 send 1 0 1000 0.000000",
        "[n1:1:(2) 0.001219] [smpi_replay/VERBOSE] 1 recv 0 0 1000 0.001219",
        "[n1:1:(2) 0.001219] [smpi_replay/INFO] Simulation time 0.001219",
    ];
    assert_eq!(Vec::from_iter(ran.stderr.lines()), lines);
    run("--log=root.thres:debug").assert_refused("below `verbose`");
}

fn a_receive_overhead_comes_after_all_of_a_burst_is_posted() {
    let cluster =
        r#"<cluster id="c" prefix="n" suffix="" radical="0-7" speed="1.3Gf" bw="300MBps" lat="7us"/>"#;
    let lines = [(0, 100_000, 1000), (1, 700_777, 500), (2, 701_554, 2500)].map(|(rank, flops, bytes)| {
        format!("{rank} compute {flops}\n{rank} allgatherv {bytes} 1000 500 2500\n")
    });
    let folder = Folder::with(&[
        ("p", &format!(r#"<platform version="4.1">{cluster}</platform>"#)),
        ("t", &lines.concat()),
    ]);
    let settings = "smpi/async-small-thresh:3000,smpi/or:0:2e-6:1e-9,smpi/ois:0:1e-6:3e-10";
    // SimGrid's time.
    folder.run(&format!("-platform p -replay t --cfg={settings}")).assert_clean_in(0.000596258628757);
}

fn a_report_never_replaces_an_input() {
    for input in ["t", "hosts", "./platform.xml"] {
        run(&format!("-hostfile hosts --html {input}")).assert_refused("would overwrite its input");
    }
}

fn the_map_and_the_final_clock_are_logged_on_request() {
    let log = run("-map -hostfile hosts --cfg=smpi/display-timing:yes").stderr;
    assert!(
        log.contains("[rank 1] -> n2\n") && log.contains("Simulated time: 0.000218797 seconds."),
        "{log}"
    );
}

fn a_setting_without_effect_in_a_platform_draws_a_warning() {
    let platform = PLATFORM
        .replace("  <cluster", "<config><prop id=\"network/model\" value=\"CM02\"/></config><cluster");
    let ran = Folder::with(&[("t", ONE_MESSAGE), ("p", &platform)]).run("-platform p -replay t");
    ran.assert_clean_in(ONE_MESSAGE_SECONDS);
    assert!(ran.stderr.starts_with("warning: p:3: `network/model` has no effect"), "{ran:?}");
}

fn exploring_finds_a_deadlock_that_buffering_hides() {
    let folder = Folder::with(&[("t", "0 send 1 0 8\n0 recv 1 0 8\n1 send 0 0 8\n1 recv 0 0 8\n")]);
    let (plain, explored) = (folder.run("-replay t"), folder.run("-replay t --explore 20 --seed 5"));
    assert_eq!((plain.status, explored.status, explored.seconds()), (0, 1, plain.seconds()));
    assert_eq!(explored.findings(), ["deadlock request t:1", "deadlock request t:3"]);

    let (_, advice) = explored.stdout.split_once("reproduce it with ").unwrap();
    let again = folder.run(&format!("-replay t {}", advice.lines().next().unwrap()));
    assert_eq!(again.findings(), explored.findings());
}
