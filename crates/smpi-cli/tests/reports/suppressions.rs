use crate::deliver;
use crate::samples::{leak, report, with};

#[test]
fn a_suppression_needs_all_that_it_gives_to_match() {
    for (keys, matches) in [
        ("kind = 'comm'", true),
        ("kind = 'Comm'\nfunction = 'setup'", true),
        ("kind = 'group'\nfunction = 'setup'", false),
        ("kind = 'comm'\ncheck = 'growth'", false),
        ("function = 'main'", true),
        ("function = 'MPI_Comm_*'", true),
        ("function = 'set'", false),
        ("file = 'halo.c'", true),
        ("file = './src/*.c'", true),
        ("file = 'alo.c'", false),
        ("file = 'lib/halo.c'", false),
        ("module = 'libhalo.so*'", true),
        ("module = 'libhalo.so'", false),
    ] {
        let text = format!("\u{feff}[[suppress]]\n\t{keys}\n\nreason = 'known'\n").replace('\n', "\r\n");
        let delivered = deliver(&report([leak(41)]), Some(("--suppressions", &text)), &[]).unwrap();
        assert_eq!(delivered.status, u8::from(!matches), "{keys}");
    }
}

#[test]
fn used_suppressions_are_counted_and_unused_ones_named() {
    let text =
        "[[suppress]]\nkind = 'comm'\nreason = 'freed at exit'\n[[suppress]]\nkind = 'op'\nreason = 'old'";
    let delivered = deliver(&report([leak(41), leak(42)]), Some(("--suppressions", text)), &[]).unwrap();
    assert_eq!(
        delivered.text,
        "suppressed: 2 findings by input:1: freed at exit\nunused suppression: input:4: old\nsmpi: clean (2 suppressed)\n"
    );
}

#[test]
fn misuse_has_to_be_named_and_a_deadlock_cannot_be() {
    let all = report([leak(1), with(leak(2), "/check", "misuse"), with(leak(3), "/check", "deadlock")]);
    let left = |input, flags: &[&str]| deliver(&all, input, flags).unwrap().lines("findings");
    assert_eq!(left(Some(("--suppressions", "[[suppress]]\nkind='comm'\nreason='r'")), &[]), [2, 3]);
    assert_eq!(
        left(Some(("--suppressions", "[[suppress]]\nkind='comm'\ncheck='misuse'\nreason='r'")), &[]),
        [1, 3]
    );
    assert_eq!(left(None, &["--ignore", "op,COMM"]), [2, 3]);
    assert_eq!(left(None, &["--ignore", "op", "--ignore", "misuse"]), [1, 3]);
    assert!(
        deliver(&all, None, &["--ignore", "deadlock"]).err().unwrap().contains("expected a kind (request, ")
    );
}

#[test]
fn an_ignored_finding_is_not_fixed_and_does_not_join_the_baseline() {
    let leaking = report([leak(41)]);
    let ignored =
        deliver(&leaking, Some(("--baseline", &leaking.to_string())), &["--ignore", "comm"]).unwrap();
    assert_eq!(ignored.text, "smpi: clean (1 ignored)\n");
    assert_eq!(deliver(&leaking, Some(("--baseline", &ignored.json.to_string())), &[]).unwrap().status, 1);
}

#[test]
fn a_bad_suppression_is_refused_with_its_line() {
    for (text, message) in [
        ("\n[[suppress]]\nkind = 'comm'", "input:2: this suppression needs a `reason`"),
        ("[[suppress]]\nkind = 'comm'\nreason = ' '", "input:1: this suppression needs a `reason`"),
        ("[[suppress]]\nreason = 'r'\nfile = '*'", "input:1: this suppression matches everything"),
        ("[[suppress]]\nreason = 'r'\nfile = ''", "input:1: this suppression has an empty"),
        ("[[suppress]]\nreason = 'r'\nfunctoin = 'f'", "input:3: unknown field `functoin`, expected one of"),
        ("[[suppress]]\nreason = 'r'\nkind = 'com'", "input:3: unknown kind `com`; the kinds are request,"),
        (
            "[[suppress]]\nreason = 'r'\nkind = 'op'\ncheck = 'deadlock'",
            "input:4: `deadlock` is no check that can",
        ),
        ("[[suppression]]\nreason = 'r'", "input:1: unknown field `suppression`, expected `suppress`"),
        ("[suppress]\nreason = 'r'", "expected entries headed [[suppress]]"),
        ("[[suppress]]\nkind = comm", "input:2: "),
        ("[[suppress]]\nreason = 'r'\nkind = 'op'\nat_most = 0", "input:4: `at_most` must be 1 or more"),
    ] {
        let error = deliver(&report([]), Some(("--suppressions", text)), &[]).err().unwrap();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_example_in_the_manual_is_accepted() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ci.md")).unwrap();
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let delivered = deliver(&report([leak(41)]), Some(("--suppressions", example)), &[]).unwrap();
    assert_eq!((delivered.status, delivered.json["suppressions"].as_array().unwrap().len()), (0, 2));
}
