//! Negation is checked on worked examples, and against marking a list of words one by one.

use crate::text::testing::{
    negation, ngrams, random_text, sorted, stop_words, terms, word_analyzer, words,
};
use crate::text::{Analyzer, TokenPattern};

fn negating(pattern: TokenPattern) -> Analyzer {
    Analyzer { negation: negation(), ..word_analyzer(pattern, 1..=1) }
}

#[test]
fn a_scope_runs_from_a_negator_to_the_next_scope_end() {
    let analyzer = negating(words(2));
    for (text, expected) in [
        (
            "The soup is not very warm. Bread was fine",
            "the soup is not NOT_very NOT_warm bread was fine",
        ),
        ("not cheap but tasty", "not NOT_cheap but tasty"),
        ("not not bad", "not NOT_not NOT_bad"),
        ("Not café", "not NOT_café"),
        ("not.fine", "not fine"),
        ("fine but not", "fine but not"),
        ("it isn't good", "it isn NOT_good"),
        ("no longer good", "no longer NOT_good"),
    ] {
        assert_eq!(terms(&analyzer, text).join(" "), expected);
    }
}

#[test]
fn a_cue_inside_another_word_does_not_count() {
    let analyzer = negating(words(2));
    for text in ["knot tied", "nothing tied", "piano longer tied", "longer tied"] {
        assert_eq!(terms(&analyzer, text).join(" "), text);
    }
    assert_eq!(terms(&analyzer, "not butter"), ["not", "NOT_butter"]);
}

#[test]
fn punctuation_in_a_scope_gets_no_prefix() {
    let found = terms(&negating(TokenPattern::words_and_symbols()), "not a-b. c");
    assert_eq!(found.join(" "), "not NOT_a - NOT_b . c");
}

#[test]
fn stop_words_still_open_scopes_and_are_dropped_inside_them() {
    let analyzer = Analyzer { stop_words: stop_words(&["not", "very"]), ..negating(words(2)) };
    assert_eq!(terms(&analyzer, "not very warm"), ["NOT_warm"]);
}

#[test]
fn long_documents_match_marking_word_by_word() {
    let mut random = fastrand::Rng::with_seed(14);
    let analyzer = Analyzer { orders: 1..=2, ..negating(words(1)) };
    for len in (0..100).chain([6000; 20]) {
        let text =
            random_text(&mut random, &["good ", "café ", "knot ", "not ", "but ", ". "], len);
        let (mut marked, mut in_scope) = (Vec::new(), false);
        for word in text.split_whitespace() {
            in_scope &= word != "but" && word != ".";
            if word != "." {
                marked.push(if in_scope { format!("NOT_{word}") } else { word.to_owned() });
            }
            in_scope |= word == "not";
        }
        assert_eq!(sorted(terms(&analyzer, &text)), sorted(ngrams(&marked, 1..=2, " ")), "{text}");
    }
}
