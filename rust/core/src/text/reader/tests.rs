//! However documents are bundled or split into windows, each must get the terms that a plain
//! reading of it alone gives.

use super::*;
use crate::intern::PADDING;
use crate::simd::ByteSet;
use crate::text::testing::{
    analyzer, documents, ngrams, random_text, read, sorted, stop_words, terms_of_each,
    word_analyzer, words,
};
use crate::text::{TokenPattern, Unit};

const PIECES: &[&str] = &["the ", "oak", " ", "Elm, ", "of ", "Ébène ", "chrysanthemums-and-more "];
const STOP_WORDS: &[&str] = &["the", "of"];

fn plain_words(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let words = text.split(|character: char| !character.is_alphabetic());
    words.filter(|word| !word.is_empty() && !STOP_WORDS.contains(word)).map(String::from).collect()
}

#[test]
fn a_mix_of_short_and_long_documents_matches_a_plain_reading() {
    let mut random = fastrand::Rng::with_seed(15);
    for orders in [1..=1, 1..=3, 4..=4] {
        let texts = Vec::from_iter((0..400).map(|row| {
            let len = random.usize(..if row % 100 == 99 { 5 * WINDOW } else { 12 });
            random_text(&mut random, PIECES, len).trim_end().to_owned()
        }));
        let analyzer = Analyzer {
            stop_words: stop_words(STOP_WORDS),
            ..word_analyzer(words(1), orders.clone())
        };
        let rows = terms_of_each(&analyzer, None, &texts);
        assert_eq!(rows.len(), texts.len());
        for (found, text) in rows.into_iter().zip(&texts) {
            let expected = ngrams(&plain_words(text), orders.clone(), " ");
            assert_eq!(sorted(found), sorted(expected), "{text}");
        }
    }
}

#[test]
fn every_ngram_of_a_long_document_is_in_exactly_one_window() {
    let units = Vec::from_iter((0..4 * WINDOW).map(|number| number.to_string()));
    let (analyzer, texts) = (word_analyzer(words(1), 1..=5), [units.join(" ")]);
    let mut reader = Reader::new(&analyzer, None).unwrap();
    let mut found = read(&mut reader, &documents(&texts), Simd::best()).unwrap();
    assert!(found.windows > 2);
    assert_eq!(sorted(found.rows.remove(0)), sorted(ngrams(&units, 1..=5, " ")));
}

#[test]
fn tokens_from_the_host_are_read_as_they_are() {
    let analyzer = analyzer(Unit::Token, 1..=2);
    for len in [0, 1, WINDOW, WINDOW + 1, 3 * WINDOW] {
        let units = Vec::from_iter((0..len).map(|number| format!("A {number:05}")));
        let text = [units.concat().as_bytes(), &[0; PADDING]].concat();
        let tokens = Vec::from_iter((0..len).map(|at| Span::new(7 * at, 7 * at + 7)));
        let document = Document::Tokens { text: &text, tokens: &tokens, has_surrogates: false };
        let mut reader = Reader::new(&analyzer, None).unwrap();
        let found = read(&mut reader, &[document], Simd::best()).unwrap().rows.remove(0);
        assert_eq!(sorted(found), sorted(ngrams(&units, 1..=2, " ")));
    }
}

#[test]
fn documents_stay_apart_when_tokens_can_hold_spaces() {
    let pattern = TokenPattern { body: ByteSet::of(|symbol| symbol != b','), ..words(1) };
    let rows = terms_of_each(&word_analyzer(pattern, 1..=1), None, &["a b,c", "d e"]);
    assert_eq!(rows, [vec!["a b", "c"], vec!["d e"]]);
}

#[test]
fn units_are_counted_before_and_after_dropping_stop_words() {
    let analyzer =
        Analyzer { stop_words: stop_words(STOP_WORDS), ..word_analyzer(words(1), 1..=2) };
    let batch = [Document::Utf8(b"the oak"), Document::Missing, Document::Utf8(b"of the elm")];
    for batch_len in [1, 3] {
        let (mut reader, mut rows) = (Reader::new(&analyzer, None).unwrap(), Vec::new());
        for batch in batch.chunks(batch_len) {
            rows.extend(read(&mut reader, batch, Simd::best()).unwrap().rows);
        }
        assert_eq!(rows, [vec!["oak"], vec![], vec!["elm"]]);
        assert_eq!((reader.found, reader.kept), (5, 2));
    }
}

#[test]
fn an_error_names_the_row_of_its_document() {
    let batch = [Document::Utf8(b"oak"), Document::Missing, Document::Utf8(b"\xFF")];
    for (analyzer, expected) in [
        (word_analyzer(words(1), 1..=1), "the document in row 2 is not UTF-8"),
        (analyzer(Unit::Character, 1..=1), "the document in row 2 is not UTF-8"),
        (analyzer(Unit::Token, 1..=1), "the document in row 0 is not of the kind"),
    ] {
        let outcome = read(&mut Reader::new(&analyzer, None).unwrap(), &batch, Simd::best());
        let message = outcome.err().expect("an error").to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_long_text_has_the_same_terms_in_sections_as_whole() {
    let (mut random, simd) = (fastrand::Rng::with_seed(24), Simd::best());
    let pieces = ["ёлка ", "the ", "ΟΔΟΣ ", "я ", "  ", "дуб,"];
    let start = String::from_iter((0..Section::LEAST / 3).map(|_| pieces[random.usize(..6)]));
    let unbroken = "ё,".repeat(Section::LEAST / 2);
    for text in [
        format!("{start}{}", "the ".repeat(Section::LEAST / 2)),
        format!("{unbroken}ёж "),
        format!("ёж {unbroken}{unbroken}ёж дуб"),
    ] {
        let code_points = Vec::from_iter(text.chars().map(u32::from));
        let plain = word_analyzer(words(2), 1..=3);
        let analyzer = Analyzer { stop_words: stop_words(&["the"]), ..plain };
        let [whole, in_sections] =
            [Document::CodePoints(&code_points), Document::Long(&code_points)].map(|document| {
                let mut reader = Reader::new(&analyzer, None).unwrap();
                let rows = read(&mut reader, &[document; 2], simd).unwrap().rows;
                (Vec::from_iter(rows.into_iter().map(sorted)), reader.found, reader.kept)
            });
        assert!(whole == in_sections && !whole.0[1].is_empty());
    }
}
