use std::time::Duration;

use super::*;
use crate::Error;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::Simd;

const CSV: Dialect = Dialect { delimiter: b',', quotes: true, backslashes: false };
const LAYOUT: TableLayout = TableLayout {
    dialect: CSV,
    width: 2,
    text: 0,
    others: &[1],
    fewest_cells: 2,
    header: &[b"text", b"label"],
    subheaders: &[],
    caption_line: 0,
    may_have_footer: false,
    largest_record: 100,
};

pub(super) fn uncancelled<R>(work: impl FnOnce(&CancellationCheck) -> crate::Result<R>) -> R {
    work(&ThreadPool::new(1, Simd::best(), &|| Ok(())).cancellation_check()).unwrap()
}

pub(super) fn block(data: &[u8]) -> Block<'_> {
    Block { data, line: 1 }
}

fn table(data: &[u8], layout: &TableLayout) -> Table {
    uncancelled(|cancel| read_table(block(data), layout, cancel))
}

pub(super) fn strings(column: &StringColumn) -> Vec<&str> {
    let bytes = |ends: &[i64]| &column.bytes[ends[0] as usize..ends[1] as usize];
    column.offsets.windows(2).map(|ends| str::from_utf8(bytes(ends)).unwrap()).collect()
}

#[test]
fn quotes_enclose_delimiters_newlines_and_doubled_quotes() {
    let data = b"\"a,\"\"b\"\"\nc\",x\r\n\xef\xbb\xbf \"d\" ,y\r\r\n \"e\" f,z,\n";
    let Table { columns, faults, .. } = table(data, &LAYOUT);
    assert_eq!(strings(&columns.texts), ["a,\"b\"\nc", "d", " \"e\" f"]);
    assert_eq!(strings(&columns.others[0]), ["x", "y", "z"]);
    assert_eq!((columns.lines, faults), (vec![1, 3, 4], vec![]));
}

#[test]
fn backslashes_escape_quotes_on_request() {
    let data = br#""a 5\" nail, \\ \d""!",x
"#;
    assert_eq!(table(data, &LAYOUT).faults, [(0, Fault::Backslash)]);
    let layout = TableLayout { dialect: Dialect { backslashes: true, ..CSV }, ..LAYOUT };
    assert_eq!(strings(&table(data, &layout).columns.texts), [r#"a 5" nail, \ \d"!"#]);
    assert_eq!(table(b"\"a\\\n", &layout).faults, [(0, Fault::Quote(QuoteFault::Unclosed))]);
}

#[test]
fn a_bad_record_keeps_its_row_and_spoils_no_other() {
    let found = table(b"\"a\"b,x\na,b,c\nalone\n\xe9,x\n\"open,x\nfine,y\n", &LAYOUT);
    let faults = [
        (0, Fault::Quote(QuoteFault::Stray)),
        (1, Fault::TooManyCells(3)),
        (2, Fault::TooFewCells(1)),
        (4, Fault::Quote(QuoteFault::Unclosed)),
    ];
    assert_eq!(found.faults, faults);
    assert_eq!(found.columns.undecodable, [3]);
    assert_eq!(strings(&found.columns.texts), ["", "", "", "", "", "fine"]);
}

#[test]
fn empty_rows_and_headers_are_left_out_or_noticed() {
    let found = table(b" ,\nText, LABEL\ntext,x\nlabel,text\nb,y\n", &LAYOUT);
    assert_eq!(strings(&found.columns.texts), ["text"]);
    assert_eq!(found.notice, Some((Notice::ReorderedHeader, 4)));
    let narrow =
        TableLayout { width: 1, others: &[], fewest_cells: 1, header: &[b"text"], ..LAYOUT };
    assert_eq!(table(b"\"\"\n\n", &narrow).notice, None);
    assert_eq!(table(b"a\n\nb\n", &narrow).notice, Some((Notice::EmptyRow, 2)));
    assert_eq!(table(b"a\ntext\n", &narrow).notice, Some((Notice::LikeTheHeader, 2)));
}

#[test]
fn an_open_quote_waits_for_more_data_up_to_the_limit() {
    let ends = |has_more, size, largest| {
        uncancelled(|cancel| block_ends(b"a\nb\n\"c\nd\n", CSV, has_more, size, largest, cancel)).0
    };
    assert_eq!(ends(true, 100, 5), [4]);
    assert_eq!(ends(true, 100, 4), [9]);
    assert_eq!(ends(false, 4, 5), [4, 9]);
}

#[test]
fn each_line_that_opens_a_quote_is_bad_by_itself() {
    // Each line closes the quote of the one before it, and opens another.
    let faults = table(&b"a\",\"b\n".repeat(300), &LAYOUT).faults;
    assert_eq!(faults.len(), 300);
    assert!(faults.iter().all(|&(_, fault)| fault == Fault::Quote(QuoteFault::Unclosed)));
}

#[test]
fn reading_can_be_cancelled() {
    let pool = ThreadPool::new(1, Simd::best(), &|| Err(Error::Stopped));
    std::thread::sleep(Duration::from_millis(50));
    let outcome = read_table(block(&b"a,b\n".repeat(100_000)), &LAYOUT, &pool.cancellation_check());
    assert!(matches!(outcome, Err(Error::Stopped)));
}

#[test]
fn a_tsv_shows_whether_its_quotes_are_text() {
    let evidence = |data: &[u8]| uncancelled(|cancel| quote_evidence(block(data), (2, 1), cancel));
    assert_eq!(evidence(b"a\t\"one\ntwo\"\n"), QuoteEvidence { quoted: 1, ..Default::default() });
    assert_eq!(evidence(b"a\t\"one\nb\ttwo\"\n").full_rows, Some((1, 2)));
    assert_eq!(evidence(b"a\t\"Yes\" she said\n").broken, 1);
}

#[test]
fn every_line_is_a_document() {
    let columns = uncancelled(|cancel| read_lines(block(b"a\r\n\n\xff\nb\rc\n"), cancel));
    assert_eq!(strings(&columns.texts), ["a", "", "", "b\rc"]);
    assert_eq!(columns.undecodable, [2]);
}

#[test]
fn fasttext_labels_are_whole_words() {
    let data = b"__label__a \t__label__b one\n \nx__label__c __label__ two __label__d\n";
    let columns = uncancelled(|cancel| read_fasttext(block(data), b"__label__", cancel));
    assert_eq!(strings(&columns.texts), ["one", "x__label__c __label__ two "]);
    assert_eq!(strings(&columns.labels.unwrap()), ["a", "b", "d"]);
    assert_eq!((columns.label_offsets.unwrap(), columns.lines), (vec![0, 2, 3], vec![1, 3]));
}
