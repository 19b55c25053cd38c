//! A program without the tracking allocator.

use smpi_leakcheck::{HeapCheck, Verdict};

#[test]
fn a_closure_fails_rather_than_passes() {
    let report = HeapCheck::new("unmeasured").run(|| ()).report;
    assert_eq!(report.verdict, Verdict::Failed);
    assert!(report.to_string().contains("the tracking allocator is not installed"));
}
