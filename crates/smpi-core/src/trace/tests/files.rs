//! Indexes, streaming and progress.

use super::*;

#[test]
fn index_entries_are_relative_to_the_working_folder_or_to_the_index() {
    for index in ["run/a#0\nrun/b 1\n", "\u{feff}# ranks\r\n\r\n\ta#0 # first\r\n b 1"] {
        let folder =
            Folder::default().with("run/i", index).with("run/a#0", "0 init").with("run/b 1", "\n1 init");
        let trace = Trace::open(folder, "run/i", Dialect::Tagged).unwrap();
        let line = trace.reader(2).unwrap().next(1).unwrap().unwrap();
        assert_eq!((trace.ranks(), trace.file_name(line.file), line.number), (2, "run/b 1", 2));
    }
}

#[test]
fn ranks_that_a_merged_trace_leaves_out_are_idle() {
    let trace = open("2 init", Dialect::Tagged).unwrap();
    assert_eq!(trace.ranks(), 3);
    assert_eq!(actions(&trace, 4).unwrap(), [vec![], vec![], vec![Action::Init], vec![]]);
}

#[test]
fn a_short_rank_file_costs_one_read() {
    let folder = Folder::default().with("i", "a\nb").with("a", "0 init\n").with("b", "1 init\n");
    let reads = folder.reads.clone();
    let trace = Trace::open(folder, "i", Dialect::Tagged).unwrap();
    reads.set(0);
    assert_eq!((trace.validate(2), reads.get()), (Ok(2), 2));
}

#[test]
fn the_ranks_of_a_wide_merged_trace_share_reads() {
    let text: String = (0..10_000).map(|rank| format!("{rank} init\n{rank} finalize\n")).collect();
    let folder = Folder::default().with("t", text);
    let reads = folder.reads.clone();
    let all = actions(&Trace::open(folder, "t", Dialect::Tagged).unwrap(), 10_000).unwrap();
    assert!(all.iter().all(|actions| *actions == [Action::Init, Action::Finalize]));
    assert!(reads.get() < 200, "{} reads", reads.get());
}

#[test]
fn a_line_may_be_longer_than_a_buffer() {
    let text = format!("0 reducescatter{} 0\n0 compute 1", " 7".repeat(50_000));
    let all = actions(&open(text, Dialect::Tagged).unwrap(), 50_000).unwrap();
    let receive = Box::new(Counts { counts: vec![7; 50_000], datatype: TypeCode::BYTE });
    let collective = Collective::ReduceScatter { receive, flops: 0.0 };
    assert_eq!(all[0], [Action::Collective { blocking: true, collective }, compute(1.0)]);
}

#[test]
fn progress_follows_what_was_read() {
    let (first, second) = ("0 compute 1\n".repeat(9000), "1 compute 1\n".repeat(9000));
    for path in ["index", "merged"] {
        let folder = Folder::default().with("index", "a\nb").with("a", &first).with("b", &second);
        let trace =
            Trace::open(folder.with("merged", first.clone() + &second), path, Dialect::Tagged).unwrap();
        let mut reader = trace.reader(2).unwrap();
        assert_eq!(reader.fraction_read(), 0.0);
        for (rank, fraction) in [(1, 0.5), (0, 1.0)] {
            while reader.next(rank).unwrap().is_some() {}
            assert_eq!(reader.fraction_read(), fraction);
        }
    }
}

#[test]
fn a_repeated_line_is_read_with_the_default_type_of_its_moment() {
    let send = "0 send 0 7 100\n";
    let trace = open(format!("{send}{send}0 init 1\n{send}0 send 0 7 101\n"), Dialect::Tagged).unwrap();
    let bytes = |action: &Action| match *action {
        Action::Send { count, datatype, .. } => count * datatype.size(),
        _ => 0,
    };
    assert_eq!(Vec::from_iter(actions(&trace, 1).unwrap()[0].iter().map(bytes)), [100, 100, 0, 800, 808]);
}
