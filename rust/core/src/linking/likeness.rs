//! How alike two names are, from 0 to 1. `docs/formulas.md` gives the same rules in words.
//!
//! Words are paired by their spelling and weighted by their rarity, as in the soft tf-idf of Cohen,
//! Ravikumar and Fienberg (2003).

use rapidfuzz::distance::osa;

use super::names::{Name, Word};
use crate::text::Kind;

/// The shares of the likeness that come from the left words, the right words, and the left 3-grams.
const SHARES: [f32; 3] = [0.47, 0.3, 0.23];
/// The likeness of names that are not copies is at most this.
pub(super) const NOT_A_COPY: f32 = 0.99;
/// The factor for names whose shared words come in another order.
const REORDERED: f32 = 0.98;
/// The factor for names that each have a code that the other lacks.
const OTHER_CODE: f32 = 0.75;
/// The credit for a word that is spelled by the other name's initials, or is inside its words.
const CONTAINED: f32 = 0.7;
/// In a shorter name, one edit is as likely to give another name as to be a slip.
const SHORTEST_MISTYPED: usize = 5;
/// A number with fewer digits is not the same as two numbers side by side.
const SHORTEST_SPLIT_NUMBER: usize = 5;
/// Pairing takes the square of these. Later words, and longer ones, count only if they are equal.
const MOST_WORDS: usize = 64;
const LONGEST_WORD: usize = 64;

fn edits_within(a: &[char], b: &[char], most: usize) -> Option<usize> {
    let limit = osa::Args::default().score_cutoff(most);
    osa::distance_with_args(a.iter().copied(), b.iter().copied(), &limit)
}

/// Whether a word has a tone mark in each name, and not the same one.
fn tones_clash(a: &Word, b: &Word) -> bool {
    a.tones != 0 && b.tones != 0 && a.tones & b.tones == 0
}

/// Whether any change makes the word another: a number, a Roman numeral, a letter or a symbol.
fn is_code(word: &Word, spelling: &[char]) -> bool {
    match word.kind {
        Kind::Number | Kind::Symbol => true,
        Kind::Unspaced => false,
        Kind::Word => spelling.len() == 1 || spelling.iter().all(|c| matches!(c, 'i' | 'v' | 'x')),
    }
}

/// The likeness of two words that are spelled differently: by a few edits, by their endings, or
/// because one is short for the other.
fn word_likeness(a: (&Word, &[char]), b: (&Word, &[char])) -> f32 {
    let ((a, short), (b, long)) = if a.1.len() <= b.1.len() { (a, b) } else { (b, a) };
    if a.kind != Kind::Word || b.kind != Kind::Word || long.len() > LONGEST_WORD {
        return 0.0;
    }
    if is_code(b, long) {
        return 0.0;
    }
    let (short_len, long_len) = (short.len() as f32, long.len() as f32);
    let prefix = short.iter().zip(long).take_while(|(a, b)| a == b).count();
    let mut best = if prefix >= 4 { 2.0 * prefix as f32 / (short_len + long_len) } else { 0.0 };
    if prefix > 0 && (prefix == short.len() || short.last() == long.last()) {
        let mut rest = long.iter();
        if short.iter().all(|letter| rest.any(|other| other == letter)) {
            best = best.max(0.6 + 0.4 * short_len / long_len);
        }
    }
    let (most, missing) = (long.len() / 2, (b.letters & !a.letters).count_ones() as usize);
    if long.len() > 2
        && missing.max(long.len() - short.len()) <= most
        && let Some(edits) = edits_within(short, long, most)
    {
        best = best.max(1.0 - edits as f32 / long_len);
    }
    best
}

/// Whether two names have the same words, but for the accents that one of them leaves out.
pub(super) fn are_copies(a: Name, b: Name) -> bool {
    a.words.len() == b.words.len()
        && a.words.iter().zip(b.words).all(|(a, b)| a.hash == b.hash && !tones_clash(a, b))
}

/// How much of each of a name's words the other name has.
type Credits = [f32; MOST_WORDS];

/// Credits the words of `a` that `b` has again, in several pieces, or as initials.
fn credit_joins(a: Name, credits: &mut Credits, b: Name, others: &mut Credits) {
    let words = &b.words[..b.words.len().min(MOST_WORDS)];
    for (word, credit) in a.words.iter().zip(credits).filter(|(_, credit)| **credit < 1.0) {
        let spelling = a.spelling(word);
        let may_be_split = word.kind != Kind::Number || spelling.len() >= SHORTEST_SPLIT_NUMBER;
        for (at, first) in words.iter().enumerate() {
            let rest = &b.characters[first.start as usize..];
            if rest[0] != spelling[0] {
                continue;
            }
            let end = first.start + spelling.len() as u32;
            let pieces = words[at..].iter().position(|last| last.end == end).map(|last| last + 1);
            let initials = words[at..].iter().map(|word| &b.characters[word.start as usize]);
            let (len, earned) = match pieces {
                Some(1) if word.hash == first.hash && !tones_clash(word, first) => (0, 1.0),
                Some(len @ 2..) if may_be_split && rest.starts_with(spelling) => (len, 1.0),
                _ if word.kind == Kind::Word
                    && spelling.len() > 1
                    && initials.take(spelling.len()).eq(spelling) =>
                {
                    (spelling.len(), CONTAINED)
                }
                _ => continue,
            };
            *credit = credit.max(earned);
            others[at..at + len].iter_mut().for_each(|other| *other = other.max(earned));
        }
    }
}

/// The share of a name's weight that the other has, and whether the other lacks one of its codes.
fn coverage(name: Name, credits: &Credits, other: Name) -> (f32, bool) {
    let (mut covered, mut total, mut lacks_code) = (0.0, 0.0, false);
    let mut hashes = Vec::new();
    if name.words.len().max(other.words.len()) > MOST_WORDS {
        hashes.extend(other.words.iter().map(|word| word.hash));
        hashes.sort_unstable();
    }
    for (at, word) in name.words.iter().enumerate() {
        let (spelling, mut credit) = (name.spelling(word), credits.get(at).map_or(0.0, |&c| c));
        let is_code = is_code(word, spelling);
        if hashes.binary_search(&word.hash).is_ok() {
            credit = 1.0;
        } else if credit == 0.0 && at < MOST_WORDS && !is_code && spelling.len() > 2 {
            let reach = other.characters.len().min(MOST_WORDS * LONGEST_WORD);
            let mut places = other.characters[..reach].windows(spelling.len());
            if places.any(|place| place[0] == spelling[0] && place == spelling) {
                credit = CONTAINED;
            }
        }
        lacks_code |= credit == 0.0 && is_code;
        (covered, total) = (covered + credit * word.weight, total + word.weight);
    }
    (covered / total, lacks_code)
}

/// The share of the left name's 3-grams that the right one has, by weight.
fn gram_coverage(left: Name, right: Name) -> f32 {
    let (mut at, mut other, mut covered) = (0, 0, 0.0);
    while let (Some(&a), Some(&b)) = (left.grams.get(at), right.grams.get(other)) {
        covered += if a == b { left.gram_weights[at].powi(2) } else { 0.0 };
        (at, other) = (at + usize::from(a <= b), other + usize::from(b <= a));
    }
    covered
}

fn is_one_typo(a: &[char], b: &[char]) -> bool {
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let (a_rest, b_rest) = (&a[start..], &b[start..]);
    let end = a_rest.iter().rev().zip(b_rest.iter().rev()).take_while(|(a, b)| a == b).count();
    let is_one_edit = match (&a_rest[..a_rest.len() - end], &b_rest[..b_rest.len() - end]) {
        ([a, b], [c, d]) => (a, b) == (d, c),
        (a, b) => a.len().max(b.len()) <= 1,
    };
    is_one_edit && a.len().max(b.len()) >= SHORTEST_MISTYPED
}

/// Compares names, and keeps its buffer between them.
#[derive(Default)]
pub(super) struct Comparer {
    /// The credit, the left word and the right word of each possible pair.
    pairs: Vec<(f32, usize, usize)>,
}

impl Comparer {
    /// Both names must have words.
    pub fn likeness(&mut self, left: Name, right: Name) -> f32 {
        if are_copies(left, right) {
            return 1.0;
        }
        self.pairs.clear();
        for (i, a) in left.words.iter().enumerate().take(MOST_WORDS) {
            for (j, b) in right.words.iter().enumerate().take(MOST_WORDS) {
                let likeness = match a.hash == b.hash {
                    true if tones_clash(a, b) => 1.0 - 1.0 / (a.end - a.start).max(2) as f32,
                    true => 1.0,
                    false => word_likeness((a, left.spelling(a)), (b, right.spelling(b))),
                };
                if likeness > 0.0 {
                    self.pairs.push((likeness * likeness, i, j));
                }
            }
        }
        // The sort is stable, so repeated words pair up in order.
        self.pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut lefts, mut rights) = ([0.0; MOST_WORDS], [0.0; MOST_WORDS]);
        let mut partners = [None; MOST_WORDS];
        for &(credit, i, j) in &self.pairs {
            if lefts[i] == 0.0 && rights[j] == 0.0 {
                (lefts[i], rights[j], partners[i]) = (credit, credit, Some(j as u8));
            }
        }
        credit_joins(left, &mut lefts, right, &mut rights);
        credit_joins(right, &mut rights, left, &mut lefts);
        let (ours, theirs) = (coverage(left, &lefts, right), coverage(right, &rights, left));
        let mut likeness =
            SHARES[0] * ours.0 + SHARES[1] * theirs.0 + SHARES[2] * gram_coverage(left, right);
        if ours.1 && theirs.1 {
            likeness *= OTHER_CODE;
        } else if is_one_typo(left.characters, right.characters) {
            likeness += (1.0 - likeness) / 2.0;
        }
        let is_in_order = partners.iter().take(left.words.len()).flatten().is_sorted();
        likeness.min(NOT_A_COPY) * if is_in_order { 1.0 } else { REORDERED }
    }
}
