//! Writing the n-grams of a single window.

use crate::intern::{PADDING, Span};
use crate::simd::Simd;
use crate::text::testing::{ngrams, terms, word_analyzer, words};
use crate::text::{NgramWriter, Window};

#[test]
fn words_of_every_length_are_joined_by_single_spaces() {
    let units = Vec::from_iter((1..40).map(|len| "abcdefghij".repeat(4)[..len].to_owned()));
    let found = terms(&word_analyzer(words(1), 2..=3), &units.join(", "));
    assert_eq!(found, ngrams(&units, 2..=3, " "));
}

#[test]
fn a_document_shorter_than_the_lowest_order_has_no_terms() {
    assert!(terms(&word_analyzer(words(1), 3..=4), "too short").is_empty());
}

#[test]
fn only_ngrams_that_start_at_an_owned_unit_are_written() {
    let text = [b"abcd", &[0; PADDING][..]].concat();
    let units = [0, 1, 2, 3].map(|at| Span::new(at, at + 1));
    for (orders, expected) in [(1..=1, "a,b"), (1..=3, "a,b,a b,b c,a b c,b c d")] {
        let whole =
            Window::new(&word_analyzer(words(1), orders), (&text, false), &units, Simd::best());
        let mut found = Vec::new();
        let collect = |text: &[u8], terms: &[Span]| {
            found.extend(terms.iter().map(|term| term.of(text).to_vec()));
            Ok(())
        };
        NgramWriter::default().write(&Window { owned: 2, ..whole }, collect).unwrap();
        assert_eq!(found.join(&b','), expected.as_bytes());
    }
}
