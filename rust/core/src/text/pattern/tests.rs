//! Token patterns are compared with a backtracking matcher that works as a regex engine does.

use super::*;
use crate::text::testing::{random_text, symbol, terms, word_analyzer, words};

const PIECES: &[&str] =
    &["a", " ", "z", "7", "_", "'", "-", "!", "é", "ß", "中", "𐐨", "…", "\u{A0}"];

/// Finds the matches of `\b head body{..} \b | single`, of which `pattern` may lack some parts.
fn find_by_backtracking(pattern: &TokenPattern, text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    let is_listed = |c: char| pattern.listed.iter().any(|range| range.contains(&c.into()));
    let symbols = Vec::from_iter(
        characters.iter().map(|&c| symbol(c) | if is_listed(c) { LISTED } else { 0 }),
    );
    let is_in = |set: &ByteSet, at: usize| symbols.get(at).is_some_and(|&s| set.contains(s));
    let is_edge = |at: usize| match &pattern.edges {
        Edges::Free => true,
        Edges::Whole(word) | Edges::Trimmed(word) => {
            is_in(word, at) != (at > 0 && is_in(word, at - 1))
        }
    };
    let run_at = |start: usize| {
        if !is_edge(start) || !is_in(pattern.head.as_ref().unwrap_or(&pattern.body), start) {
            return None;
        }
        let longest = (start..).take_while(|&at| is_in(&pattern.body, at)).count();
        (1..=longest).rfind(|&len| pattern.length.contains(&len) && is_edge(start + len))
    };
    let single_at = |at| pattern.single.as_ref().filter(|single| is_in(single, at)).map(|_| 1);

    let (mut tokens, mut at) = (Vec::new(), 0);
    while at < characters.len() {
        let len = run_at(at).or_else(|| single_at(at));
        tokens.extend(len.map(|len| String::from_iter(&characters[at..at + len])));
        at += len.unwrap_or(1);
    }
    tokens
}

/// A regex, the pattern that stands for it, and its tokens in [`EXAMPLE`].
type Case = (&'static str, fn() -> TokenPattern, &'static str);

fn patterns() -> Vec<Case> {
    fn letters() -> ByteSet {
        ByteSet::of(|symbol| symbol.is_ascii_lowercase())
    }
    fn whole() -> Edges {
        Edges::Whole(ByteSet::of(is_word))
    }
    vec![
        (r"\w+", || words(1), "a café s 4th é no_1 go"),
        (r"\w\w+", || words(2), "café 4th no_1 go"),
        (r"\w{4,}", || words(4), "café no_1"),
        (r"\w+|[^\w\s]", TokenPattern::words_and_symbols, "a café ' s 4th é … ! no_1 ' go '"),
        (
            r"\w\w+|[^\w\s]",
            || TokenPattern { length: 2..=usize::MAX, ..TokenPattern::words_and_symbols() },
            "café ' 4th … ! no_1 ' go '",
        ),
        (r"[a-z]\w+", || TokenPattern { head: Some(letters()), ..words(2) }, "café th no_1 go"),
        (
            r"\b[a-z]\w+\b",
            || TokenPattern { head: Some(letters()), edges: whole(), ..words(2) },
            "café no_1 go",
        ),
        (r"\b[a-z]+\b", || TokenPattern { body: letters(), edges: whole(), ..words(1) }, "a s go"),
        (r"\b\w{2,3}\b", || TokenPattern { length: 2..=3, edges: whole(), ..words(1) }, "4th go"),
        (
            r"\b[\w'-]{2,}\b",
            || TokenPattern {
                body: ByteSet::of(|symbol| is_word(symbol) || b"'-".contains(&symbol)),
                edges: Edges::Trimmed(ByteSet::of(is_word)),
                ..words(2)
            },
            "café's 4th no_1 go",
        ),
        (
            r"[a-zé中]+",
            || TokenPattern {
                body: ByteSet::of(|s| s.is_ascii_lowercase() || s >= 0x80 && s & LISTED != 0),
                listed: vec![0xE9..=0xE9, 0x4E2D..=0x4E2D],
                ..words(1)
            },
            "a café s th é no go",
        ),
    ]
}

const EXAMPLE: &str = "a café's 4th é…! no_1 'go'";

#[test]
fn each_pattern_finds_the_tokens_of_its_regex() {
    for (regex, pattern, expected) in patterns() {
        assert_eq!(find_by_backtracking(&pattern(), EXAMPLE).join(" "), expected, "{regex}");
        assert_eq!(terms(&word_analyzer(pattern(), 1..=1), EXAMPLE).join(" "), expected, "{regex}");
    }
}

#[test]
fn random_texts_match_backtracking() {
    let mut random = fastrand::Rng::with_seed(12);
    for (regex, pattern, _) in patterns() {
        let analyzer = word_analyzer(pattern(), 1..=1);
        for len in (0..200).chain([3 * 64 * BLOCKS; 4]) {
            let text = random_text(&mut random, PIECES, len);
            let expected = find_by_backtracking(&pattern(), &text);
            assert_eq!(terms(&analyzer, &text), expected, "{regex} in {text:?}");
        }
    }
}

#[test]
fn a_token_may_straddle_a_block_or_a_step() {
    for (regex, pattern, _) in patterns() {
        let analyzer = word_analyzer(pattern(), 1..=1);
        for before in (58..=64).chain(64 * BLOCKS - 6..=64 * BLOCKS) {
            for end in ["a", "az", "a z", "é中a", "…!az", "a'z"] {
                let text = " ".repeat(before) + end;
                let expected = find_by_backtracking(&pattern(), &text);
                assert_eq!(terms(&analyzer, &text), expected, "{regex}: {end} at {before}");
            }
        }
    }
}
