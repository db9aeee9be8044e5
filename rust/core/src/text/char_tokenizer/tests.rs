//! Character n-grams are compared with plain versions of scikit-learn's `char` and `char_wb`.

use std::ops::RangeInclusive;

use super::BLOCKS;
use crate::text::Unit;
use crate::text::testing::{analyzer, ngrams, random_text, sorted, terms};

const PIECES: &[&str] = &["a", "b", " ", "\t", "\x1C", "é", "\u{A0}", "中", "𐐨", "\u{3000}"];

fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1C'..='\x1F').contains(&character)
}

fn char_ngrams(text: &str, orders: RangeInclusive<usize>) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    let runs = characters.chunk_by(|&a, &b| is_space(a) && is_space(b));
    let units = runs.map(|run| if run.len() > 1 { ' ' } else { run[0] }.to_string());
    ngrams(&Vec::from_iter(units), orders, "")
}

fn char_wb_ngrams(text: &str, orders: RangeInclusive<usize>) -> Vec<String> {
    let of_word = |word: &str| {
        let padded = Vec::from_iter(format!(" {word} ").chars().map(String::from));
        let found = ngrams(&padded, orders.clone(), "");
        if found.is_empty() { vec![padded.concat()] } else { found }
    };
    text.split(is_space).filter(|word| !word.is_empty()).flat_map(of_word).collect()
}

fn check(texts: &[String], orders: RangeInclusive<usize>) {
    let across = analyzer(Unit::Character, orders.clone());
    let within = analyzer(Unit::CharacterInWord, orders.clone());
    for text in texts {
        let expected = sorted(char_ngrams(text, orders.clone()));
        assert_eq!(sorted(terms(&across, text)), expected, "char {orders:?} in {text:?}");
        let expected = sorted(char_wb_ngrams(text, orders.clone()));
        assert_eq!(sorted(terms(&within, text)), expected, "char_wb {orders:?} in {text:?}");
    }
}

#[test]
fn one_space_is_kept_as_it_is_and_several_become_a_blank() {
    assert_eq!(terms(&analyzer(Unit::Character, 1..=1), "A\tb\t\nÉ").concat(), "a\tb é");
}

#[test]
fn a_word_too_short_for_any_ngram_counts_once() {
    let found = terms(&analyzer(Unit::CharacterInWord, 4..=5), "a cat");
    assert_eq!(sorted(found), [" a ", " cat", " cat ", "cat "]);
}

#[test]
fn random_texts_match_the_plain_versions() {
    let mut random = fastrand::Rng::with_seed(13);
    for orders in [1..=1, 1..=3, 2..=2, 3..=5, 6..=7] {
        let lengths = (0..80).chain([3 * 64 * BLOCKS; 5]);
        check(&Vec::from_iter(lengths.map(|len| random_text(&mut random, PIECES, len))), orders);
    }
}

#[test]
fn a_character_a_word_or_a_run_of_spaces_may_straddle_two_steps() {
    let mut texts = Vec::new();
    for before in 64 * BLOCKS - 4..=64 * BLOCKS {
        for end in ["", "𐐨", "\tb", "\t\tb", "\u{3000}\u{3000}", " b c"] {
            texts.extend(["a", " "].map(|filler| filler.repeat(before) + end));
        }
    }
    check(&texts, 1..=2);
}
