//! Each fault of the text is refused with its file, line and cause.

use super::*;

#[test]
fn a_bad_line_is_refused_with_its_cause() {
    for (line, cause) in [
        ("0 isned 1 0 1", "unknown action `isned`; the nearest is `isend`"),
        ("0", "a rank but no action"),
        ("0 send 1", "TAG is missing (usage: send DST TAG COUNT [TYPE])"),
        ("0 send 1 1000", "`--dialect tagless`"),
        ("0 send 1 1e6 0", "`--dialect tagless`"),
        ("0 wait", "`--dialect tagless`"),
        ("0 compute abc", "FLOPS must be a number, not `abc`"),
        ("0 compute -5", "zero or more"),
        ("0 compute nan", "finite"),
        ("0 compute inf", "finite"),
        ("0 sleep -5", "SECONDS must be zero or more"),
        ("0 send x 0 10", "DST must be a decimal integer, not `x`"),
        ("0 send 1x 0y 1000", "not `1x`"),
        ("0 send 1 0 1 99", "unknown datatype code 99"),
        ("0 send 3 0 1", "DST 3 is out of range: the run has ranks 0 to 2"),
        ("0 send -555 0 1", "DST -555 is out of range"),
        ("0 recv 3 0 1", "SRC 3 is out of range"),
        ("0 wait 0 4294967296 1", "DST 4294967296 is out of range"),
        ("0 bcast 1 3", "ROOT 3 is out of range"),
        ("0 send 1 -444 1", "TAG -444 is out of range"),
        ("0 recv 1 2147483648 1", "TAG 2147483648 is out of range"),
        ("0 send 1 0 -1", "COUNT must be zero or more"),
        ("0 send 1 0 1e19", "COUNT `1e19` is past the limit"),
        ("0 send 1 0 2e18 0", "past the limit"),
        ("0 alltoall 4e18 1", "past the limit"),
        ("0 gatherv 1 9e18 9e18 9e18", "past the limit"),
        ("0 gatherv 1 1 1", "RCOUNT is missing"),
        ("0 alltoallv 4 1 1 1 1 4 1 1 1 1 6 6", "too many arguments"),
        ("0 sendRecv 1 1 1 1", "STYPE is missing"),
        ("0 location a.c", "LINE is missing"),
        ("0 bcast 5 1 -1", "derived datatype"),
        ("0 gather 100 1 0 0", "the root is ambiguous"),
        ("0 Start 0 11 20 1", "a persistent send to oneself"),
        ("0 Startall", "which requests"),
        ("00 init", "plain decimal, not `00`"),
        ("p0 init", "plain decimal, not `p0`"),
        ("5 init", "rank 5 is out of range"),
        ("16777216 init", "past the limit of 16777216 ranks"),
    ] {
        for (before, place) in
            [("", "t:1"), ("# header\n1 init\n", "t:3")].into_iter().skip(usize::from(line == "0"))
        {
            let result =
                open(format!("{before}{line}\n"), Dialect::Tagged).and_then(|trace| trace.validate(3));
            assert_refused(result, place, cause);
        }
    }
}

#[test]
fn a_tagged_line_is_refused_in_the_tagless_dialect() {
    for line in ["send 1 7 100 0", "wait 0 1 7"] {
        assert_refused(parse(line, Dialect::Tagless), "t:1", "without `--dialect tagless`");
    }
}

#[test]
fn files_without_actions_or_in_other_encodings_are_refused() {
    assert_refused(open("\n# nothing\n", Dialect::Tagged), "t", "empty");
    assert_refused(Trace::from_text("t", ""), "t", "empty");
    assert_refused(open(b"\xFF\xFE0\0 \0", Dialect::Tagged), "t:1", "UTF-16");
    assert_refused(open(b"\x1F\x8B\x08\0", Dialect::Tagged), "t:1", "plain UTF-8 text");
    assert_refused(Trace::open(Folder::default(), "t", Dialect::Tagged), "t", "cannot read");
}

#[test]
fn an_index_must_fit_its_files_and_the_run() {
    let validate = |index: &str, ranks| {
        let folder = Folder::default().with("i", index).with("a", "0 init").with("b", "1 init").with("e", "");
        Trace::open(folder, "i", Dialect::Tagged)?.validate(ranks)
    };
    assert_eq!(validate("a\nb", 2), Ok(2));
    assert_refused(validate("a\nb", 3), "i", "lists 2 files");
    assert_refused(validate("a\nb", 1), "i", "lists 2 files");
    assert_refused(validate("\nx\nb", 2), "i:2", "cannot read the trace `x`");
    assert_refused(validate("a\nx", 2), "x", "cannot read");
    assert_refused(validate("a\ne", 2), "e", "empty");
    assert_refused(validate("b\na", 2), "b:1", "rank 1 in the file of rank 0");
    assert_refused(validate("a", 0), "i", "0 ranks");
    assert_refused(validate("a", MAX_RANKS + 1), "i", "1 to 16777216");
}

#[test]
fn an_endless_line_is_refused() {
    struct Endless;
    impl TraceFiles for Endless {
        fn read_at(&self, _: &str, _: u64, buffer: &mut [u8]) -> io::Result<usize> {
            buffer.fill(b'7');
            Ok(buffer.len())
        }
    }
    assert_refused(Trace::open(Endless, "t", Dialect::Tagged), "t:1", "limit of 64 MiB");
}

#[test]
fn a_bad_adjustment_file_is_refused() {
    for (text, place, cause) in [
        ("", "a", "empty"),
        ("a:1:b:2,4", "a:1", "header"),
        ("h\na:1,4", "a:2", "a row must be"),
        ("h\na:1:b:2,0", "a:2", "above zero"),
        ("h\na:1:b:2,2\na:1:b:2,3", "a:3", "another speed-up"),
    ] {
        assert_refused(Trace::from_text("t", "0 init").unwrap().adjust_computation("a", text), place, cause);
    }
    let mut trace = Trace::from_text("t", "0 location a 1\n0 location b 2\n0 compute 1e300").unwrap();
    trace.adjust_computation("a", "h\na:1:b:2,1e-300").unwrap();
    assert_refused(trace.validate(1), "t:3", "not finite");
}
