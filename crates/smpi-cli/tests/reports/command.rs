//! The flags as the `smpi` command takes them.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const LEAKING: &str = "0 init\n1 init\n0 isend 1 7 64\n1 recv 0 7 64\n0 finalize\n1 finalize\n";

/// The exit status, standard output and standard error. Words with `=` in front are environment variables.
pub fn smpi(folder: impl AsRef<Path>, words: &str) -> (i32, String, String) {
    let (variables, words): (Vec<_>, Vec<_>) = words.split(' ').partition(|word| word.starts_with('='));
    let mut command = Command::new(env!("CARGO_BIN_EXE_smpi"));
    command.current_dir(folder).args(words).env_clear().envs(variables.iter().map(|name| (&name[1..], "1")));
    let output = command.output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, error)
}

fn folder_with_trace() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("trace.txt"), LEAKING).unwrap();
    folder
}

fn names_in(folder: &TempDir) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_replay_goes_from_leaking_to_known_to_larger_to_fixed() {
    let folder = folder_with_trace();
    let replay = |trace: &str, flags: &str| {
        fs::write(folder.path().join("trace.txt"), trace).unwrap();
        let (status, out, error) = smpi(&folder, &format!("run -np 2 -replay trace.txt {flags}"));
        (status, out + &error)
    };
    assert_eq!(replay(LEAKING, "--json old.json").0, 1);
    let moved = LEAKING.replace("0 isend", "0 compute 5\n0 isend");
    assert_eq!(replay(&moved, "-baseline old.json --json old.json").0, 0);
    let twice = LEAKING.replace("1 recv", "0 isend 1 7 64\n1 recv 0 7 64\n1 recv");
    assert_eq!(replay(&twice, "--baseline=old.json").0, 1);
    assert_eq!(replay(&twice, "--ignore request").0, 0);
    assert_eq!(replay(&LEAKING.replace(" 7 ", " 8 "), "--baseline old.json").0, 1);
    let (status, text) = replay(&LEAKING.replace("isend", "send"), "--baseline old.json");
    assert!(status == 0 && text.contains("smpi: clean (1 fixed)"), "{text}");
}

#[test]
fn a_run_that_does_not_get_as_far_leaves_the_baseline_that_it_was_to_renew() {
    let folder = folder_with_trace();
    let baseline = || fs::read_to_string(folder.path().join("old.json")).unwrap();
    assert_eq!(smpi(&folder, "run -np 2 -replay trace.txt --json old.json").0, 1);
    let before = baseline();
    fs::write(folder.path().join("stuck.txt"), "0 init\n1 init\n0 recv 1 7 64\n0 finalize\n1 finalize\n")
        .unwrap();
    for command in ["run -np 2 -replay stuck.txt", "leakcheck coll/barrier/default"] {
        let (_, out, error) = smpi(&folder, &format!("{command} --baseline old.json --json old.json"));
        assert!((out + &error).contains("note: old.json is left as it was"), "{command}: {error}");
        assert_eq!(baseline(), before);
    }
    fs::write(folder.path().join("trace.txt"), LEAKING.replace("isend", "send")).unwrap();
    assert_eq!(smpi(&folder, "run -np 2 -replay trace.txt --baseline old.json --json old.json").0, 0);
    assert_ne!(baseline(), before);
}

#[test]
fn what_people_read_names_files_from_the_working_folder() {
    let folder = folder_with_trace();
    let here = folder.path().canonicalize().unwrap().display().to_string();
    let replay = |flags: &str| smpi(&folder, &format!("run -np 2 -replay {here}/trace.txt {flags}")).1;
    let mut texts = vec![replay("--json old.json"), replay("--junit -"), replay("--markdown -")];
    texts.push(replay("--baseline old.json --markdown -"));
    fs::write(folder.path().join("trace.txt"), LEAKING.replace("isend", "send")).unwrap();
    texts.push(replay("--baseline old.json"));
    for text in texts {
        assert!(text.contains(" trace.txt:3") && !text.contains(&here), "{text}");
    }
}

#[test]
fn every_command_with_a_report_writes_every_format_and_nothing_else() {
    for command in ["run -np 2 -replay trace.txt", "leakcheck coll/barrier/default"] {
        let folder = folder_with_trace();
        smpi(&folder, &format!("{command} --json a --html b --junit c --sarif d --markdown e"));
        assert_eq!(names_in(&folder), ["a", "b", "c", "d", "e", "trace.txt"]);
        for (name, start) in [("a", "{"), ("b", "<!DOCTYPE"), ("c", "<?xml"), ("d", "{"), ("e", "## ")] {
            assert!(fs::read_to_string(folder.path().join(name)).unwrap().starts_with(start));
        }
    }
}

#[test]
fn a_mistake_in_the_flags_shows_before_the_run() {
    let folder = folder_with_trace();
    fs::write(folder.path().join("s.toml"), "").unwrap();
    for (flags, message) in [
        ("--json missing/out.json", "cannot write missing/out.json: cannot open the folder"),
        ("--html .", "cannot write .: it is a folder"),
        ("--html out/", "cannot write out/: it is a folder"),
        ("--json a --sarif ./a", "two outputs cannot both be written to ./a"),
        ("--json - --junit /dev/stdout", "two outputs cannot both"),
        ("--suppressions s.toml --json s.toml", "would overwrite its input s.toml"),
        ("--baseline missing.json", "missing.json: cannot read it"),
    ] {
        // The trace would be the next mistake.
        let (status, out, error) = smpi(&folder, &format!("run -replay absent.txt {flags}"));
        assert!(status == 2 && out.is_empty() && error.contains(message), "{error}");
    }
    assert_eq!(names_in(&folder), ["s.toml", "trace.txt"]);
}

#[test]
fn a_report_replaces_the_old_file_in_one_step_and_only_after_a_run() {
    let folder = folder_with_trace();
    let [real, link, held] = ["real.json", "link.json", "held.json"].map(|name| folder.path().join(name));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    fs::hard_link(&real, &held).unwrap();
    assert_eq!(smpi(&folder, "run -replay absent.txt --json link.json").0, 2);
    assert_eq!(fs::read_to_string(&real).unwrap(), "old");

    assert_eq!(smpi(&folder, "run -np 2 -replay trace.txt --json link.json").0, 1);
    assert!(link.is_symlink() && fs::read_to_string(&real).unwrap().contains("\"findings\""));
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_to_string(held).unwrap(), "old");
}

#[test]
fn json_on_standard_output_moves_the_text_to_standard_error() {
    let folder = folder_with_trace();
    for name in ["-", "/dev/stdout"] {
        let (status, out, error) = smpi(&folder, &format!("run -np 2 -replay trace.txt --json {name}"));
        assert_eq!(
            (status, &serde_json::from_str::<Value>(&out).unwrap()["verdict"]),
            (1, &"findings".into())
        );
        assert!(error.contains("smpi: 1 finding"));
    }
}

#[test]
fn piped_output_is_quiet_and_has_colour_only_if_forced() {
    let (status, out, error) = smpi(".", "leakcheck coll/barrier/default");
    assert!(
        status == 0 && out.starts_with("smpi: clean: 1 case") && out.lines().count() == 1 && error.is_empty()
    );
    assert!(smpi(".", "=CLICOLOR_FORCE leakcheck coll/barrier/default").1.contains('\u{1b}'));
    assert_eq!(smpi(".", "=CLICOLOR_FORCE =NO_COLOR leakcheck coll/barrier/default").1, out);
}

#[test]
fn the_help_of_every_command_has_examples() {
    let help = smpi(".", "--help").1;
    let commands =
        help.split("Commands:\n").nth(1).unwrap().lines().map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = commands.filter(|command| *command != "help").collect();
    assert!(commands.len() >= 3 && help.contains("Examples:"));
    for command in commands {
        let (status, help, _) = smpi(".", &format!("help {command}"));
        let examples = help.split("Examples:").nth(1).unwrap_or_default();
        assert!(status == 0 && examples.contains(&format!("smpi {command} ")), "{command}: {help}");
    }
}

#[test]
fn completions_know_the_flags_of_run() {
    for shell in ["bash", "zsh", "fish"] {
        let (status, script, _) = smpi(".", &format!("completions {shell}"));
        assert!(status == 0 && script.contains("hostfile") && script.contains("baseline"), "{shell}");
    }
}

#[test]
fn no_output_of_any_command_takes_the_place_of_an_input() {
    let folder = folder_with_trace();
    let platform =
        "<platform version='4'><cluster id='c' radical='0-1' speed='1f' bw='1Bps' lat='0'/></platform>";
    let inputs = [
        ("trace.txt", LEAKING),
        ("index", "trace.txt"),
        ("platform", platform),
        ("hosts", "0\n1"),
        ("baseline", r#"{"format": 1, "verdict": "clean"}"#),
        ("toml", ""),
        ("csv", "location,speedup"),
        ("comments", "hello"),
        ("app", ""),
        ("data", ""),
        ("0.rank", ""),
    ];
    inputs.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    symlink("trace.txt", folder.path().join("link")).unwrap();
    let names = names_in(&folder);
    let replay = "run -replay index -platform platform -hostfile hosts --baseline baseline --suppressions toml \
                  --cfg=smpi/comp-adjustment-file:csv -trace-comment-file comments OUTPUT";
    let of_run = &["--html", "-trace -trace-file", "-trace-ti -trace-file"][..];
    for (command, flags, victims) in [
        (replay, of_run, "trace.txt link index platform hosts baseline toml csv comments"),
        ("run OUTPUT ./app data", of_run, "app data"),
        (
            "compare bcast -platform platform -hostfile hosts OUTPUT",
            &["--csv", "--json", "--html"],
            "platform hosts",
        ),
        ("watch OUTPUT -- mpiexec ./app data", &["--sarif"], "app data"),
        ("report . OUTPUT", &["--json"], "0.rank"),
        ("leakcheck --baseline baseline OUTPUT", &["--junit"], "baseline"),
    ] {
        for (flag, victim) in flags.iter().flat_map(|flag| victims.split(' ').map(move |it| (flag, it))) {
            let command = command.replace("OUTPUT", &format!("{flag} ./{victim}"));
            let (status, _, error) = smpi(&folder, &command);
            assert!(status == 2 && error.contains("would overwrite its input"), "{command}: {error}");
        }
    }
    for flags in ["-trace -trace-file a --json a", "-trace-ti -trace-file a --html a_files"] {
        let (status, _, error) = smpi(&folder, &format!("run -replay index {flags}"));
        assert!(status == 2 && error.contains("two outputs cannot both"), "{error}");
    }
    assert_eq!(names_in(&folder), names);
    for (name, text) in inputs {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), text);
    }
}

#[test]
fn sarif_takes_at_most_twice_the_memory_of_json() {
    let folder = tempfile::tempdir().unwrap();
    let leaks: String = (0..10_000).map(|tag| format!("0 isend 1 {tag} 8\n1 recv 0 {tag} 8\n")).collect();
    fs::write(folder.path().join("trace"), leaks).unwrap();
    let peak_kilobytes = |flag| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_smpi"));
        command.current_dir(&folder).args(["run", "-replay", "trace", flag, "out"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        // The text comes after the file, and is too long for a pipe, so the process waits here.
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(1));
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    let [json, sarif] = ["--json", "--sarif"].map(peak_kilobytes);
    assert!(sarif <= 2 * json, "{sarif} kB for SARIF, {json} kB for JSON");
    assert_eq!(fs::read_to_string(folder.path().join("out")).unwrap().matches("ruleId").count(), 10_000);
}
