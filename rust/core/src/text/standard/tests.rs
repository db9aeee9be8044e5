//! Worked examples of the standard tokenizer.

use crate::text::Unit;
use crate::text::testing::{analyzer, terms};
use crate::text::window::WINDOW;

fn tokens(text: &str) -> String {
    terms(&analyzer(Unit::Standard, 1..=1), text).join(" ")
}

#[test]
fn a_hyphen_is_a_sign_only_at_the_edge_of_a_word() {
    assert_eq!(tokens("-5, (-.5) -$3 A- x"), "-5 -.5 - $ 3 a - x");
    assert_eq!(tokens("2020-01 well-known a - b c--d --5"), "2020 01 well known a b c d 5");
}

#[test]
fn a_number_keeps_its_separators_and_ends_before_its_unit() {
    assert_eq!(tokens("1,000.5kg. A4, 3. ...7"), "1,000.5 kg a4 3 7");
}

#[test]
fn symbols_count_and_punctuation_does_not() {
    assert_eq!(tokens("C++, C#! \"a\" != b :) :-( 😀😀"), "c ++ c # a != b :) :-( 😀 😀");
}

#[test]
fn unspaced_letters_give_pairs_and_the_letters_that_could_be_words() {
    assert_eq!(tokens("寿司がすき の"), "寿 寿司 司 司が がす すき の");
}

#[test]
fn a_text_of_many_windows_loses_no_unit() {
    assert_eq!(tokens(&"a すし ".repeat(WINDOW)), vec!["a すし"; WINDOW].join(" "));
}
