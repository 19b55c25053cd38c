//! Hostfiles as people write them.

use super::*;

fn read(text: &str) -> Result<Vec<u32>, String> {
    let singles = ["Ash", "ash", "birch"].map(|name| format!("<host id='{name}' speed='1f'/>")).concat();
    let platform = load(&format!("<zone id='z' routing='Full'>{singles}{}</zone>", cluster("10-12,0", "")));
    platform.read_hostfile("hosts", text).map_err(|error| error.to_string())
}

#[test]
fn each_form_of_line_gives_its_entries() {
    assert_eq!(
        read("n11\nbirch:2\nn0 slots=2\nn10 max_slots=2\nn12 slots=1 max-slots=4\nash:0\n").unwrap(),
        [4, 2, 2, 6, 6, 3, 3, 5]
    );
}

#[test]
fn the_way_a_file_was_saved_or_typed_does_not_matter() {
    let text = "\u{feff}# two racks\r\n\r\n\t N11 \t# fast\r\nBIRCH: 2\r\nn0\tSlots = 2";
    assert_eq!(read(text).unwrap(), [4, 2, 2, 6, 6]);
    assert_eq!(read(&text.replace('\n', "")).unwrap(), [4, 2, 2, 6, 6]);
}

#[test]
fn an_exact_name_wins_and_an_ambiguous_one_is_refused() {
    assert_eq!(read("ash\nAsh").unwrap(), [1, 0]);
    assert_eq!(read("ASH").unwrap_err(), "hosts:1: the host `ASH` could be `Ash` or `ash`");
}

#[test]
fn a_bad_line_is_named() {
    for (text, message) in [
        ("n0\nbrich", "hosts:2: the platform has no host `brich`; did you mean `birch`?"),
        ("n13", "hosts:1: the platform has no host `n13`; did you mean `n12`?"),
        ("n011", "hosts:1: the platform has no host `n011`; did you mean `n11`?"),
        ("n0:-1", "hosts:1: `-1` is not a whole number from 0 to 4294967295"),
        ("n0 n10", "hosts:1: unexpected `n10`; a line is NAME, NAME:K or NAME slots=K"),
        ("n0 slots=", "hosts:1: `slots` has no value"),
        ("n0:2 slots=2", "hosts:1: the number of slots is given twice"),
        ("n0 slots=3 max_slots=2", "hosts:1: slots=3 exceeds max_slots=2"),
        ("n0\nn0:16777216", "hosts:2: the hostfile has more than the limit of 16777216 entries"),
        (&"n".repeat(4097), "hosts:1: the line is longer than the limit of 4096 bytes"),
        ("# nothing\n", "hosts: the hostfile has no entries"),
    ] {
        assert_eq!(read(text).unwrap_err(), message);
    }
}
