//! Worked examples of tokenizing text that mixes scripts.

use crate::text::Unit;
use crate::text::testing::{analyzer, terms};

fn tokens(text: &str) -> Vec<String> {
    terms(&analyzer(Unit::words_of_any_script(true), 1..=1), text)
}

#[test]
fn ideographs_become_bigrams_unless_they_stand_alone() {
    assert_eq!(tokens("東京大学、猫"), ["東京", "京大", "大学", "猫"]);
}

#[test]
fn a_word_ends_where_ideographs_begin() {
    assert_eq!(tokens("Rust言語2024年x"), ["rust", "言語", "2024", "年"]);
}

#[test]
fn a_mark_stays_with_the_character_before_it() {
    assert_eq!(tokens("cafe\u{301}s \u{301}ab"), ["cafe\u{301}s", "ab"]);
    assert_eq!(tokens("東\u{301}京\u{301}都"), ["東\u{301}京\u{301}", "京\u{301}都"]);
}

#[test]
fn other_words_need_two_characters() {
    assert_eq!(tokens("a to b"), ["to"]);
    assert_eq!(tokens("é да я"), ["да"]);
}
