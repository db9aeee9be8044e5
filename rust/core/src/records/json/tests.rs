use super::*;
use crate::records::tests::{block, strings, uncancelled};

fn field(path: &str, role: Role, scalar: Scalar) -> Field {
    Field { path: path.split('.').map(String::from).collect(), role, scalar }
}

fn read(data: &[u8], fields: &[Field]) -> JsonColumns {
    uncancelled(|cancel| read_json(block(data), fields, cancel))
}

#[test]
fn kept_values_have_their_numbers_as_typed() {
    let data = br#"{"a":{"b" :[1.50,1e3,NaN,"\u00e9\n"],"c":{}}}
{"A ":-7}
{}
"#;
    let found = read(data, &[field("a", Role::Kept, Scalar::Text)]);
    let column = &found.columns[0];
    assert_eq!(strings(&column.items), [r#"{"b": [1.50, 1e3, null, "é\n"], "c": {}}"#, "-7"]);
    assert_eq!(strings(&column.kinds)[..2], ["json", "number"]);
    assert_eq!(column.is_present, [true, true, false]);
}

#[test]
fn a_bad_record_keeps_its_row() {
    let data = b"{\"t\":\"a\"}\n\n[]\n{\"u\":1}\n{\"t\":\"\xe9\"}\n{\"t\":\"b\",\"u\":\"\xe9\"}\n";
    let found = read(data, &[field("t", Role::Text, Scalar::Text)]);
    let undecodable = JsonFault::Syntax(SyntaxFault::Undecodable);
    assert_eq!(
        found.faults,
        [(1, JsonFault::NoObject), (2, JsonFault::NoKey(0)), (3, undecodable)]
    );
    assert_eq!(found.lines, [1, 3, 4, 5, 6]);
    assert_eq!(strings(&found.columns[0].items), ["a", "b"]);
}

#[test]
fn an_array_gives_the_same_items_wherever_it_is_cut() {
    let data = "[ {\"a\":\n\"é\t\\ud83d\\ude00\\ud83d\"} ,12.5,[\"]\"]]\n".as_bytes();
    for length in 1..data.len() {
        let (mut cutter, mut lines) = (ItemCutter::new(100), Vec::new());
        for piece in data.chunks(length).chain([&[][..]]) {
            let (found, fault) = uncancelled(|cancel| cutter.feed(piece, 0, cancel));
            assert_eq!(fault, None);
            lines.extend(found.into_iter().flat_map(|block| block.data));
        }
        assert_eq!(lines, "{\"a\": \"é\\t\\ud83d\\ude00\\ufffd\"}\n12.5\n[\"]\"]\n".as_bytes());
    }
}
