//! The Snowball stemmer for English, with NLTK's departures from the published algorithm.
//!
//! Its rules apply only inside two regions at the end of the word. The published algorithm fixes
//! where they start. NLTK edits them along with the word, so here they are lengths.

use super::letters::{Letters, Rule, Rules};

const POSSESSIVES: &Rules = &Rules::new(&[("'s'", ""), ("'s", ""), ("'", "")]);

const PLURALS: &Rules = &Rules::new(&[
    ("sses", "ss"),
    ("ied", "i"),
    ("ies", "i"),
    ("us", "us"),
    ("ss", "ss"),
    ("s", ""),
]);

const PARTICIPLES: &Rules = &Rules::new(&[
    ("eedly", "ee"),
    ("ingly", ""),
    ("edly", ""),
    ("eed", "ee"),
    ("ing", ""),
    ("ed", ""),
]);

#[rustfmt::skip]
const DOUBLE_SUFFIXES: &Rules = &Rules::new(&[
    ("ization", "ize"), ("ational", "ate"), ("fulness", "ful"), ("ousness", "ous"),
    ("iveness", "ive"), ("tional", "tion"), ("biliti", "ble"), ("lessli", "less"), ("entli", "ent"),
    ("ation", "ate"), ("alism", "al"), ("aliti", "al"), ("ousli", "ous"), ("iviti", "ive"),
    ("fulli", "ful"), ("enci", "ence"), ("anci", "ance"), ("abli", "able"), ("izer", "ize"),
    ("ator", "ate"), ("alli", "al"), ("bli", "ble"), ("ogi", "og"), ("li", ""),
]);

#[rustfmt::skip]
const DERIVATIONS: &Rules = &Rules::new(&[
    ("ational", "ate"), ("tional", "tion"), ("alize", "al"), ("icate", "ic"), ("iciti", "ic"),
    ("ative", ""), ("ical", "ic"), ("ness", ""), ("ful", ""),
]);

#[rustfmt::skip]
const SUFFIXES: &Rules = &Rules::new(&[
    ("ement", ""), ("ance", ""), ("ence", ""), ("able", ""), ("ible", ""), ("ment", ""), ("ant", ""),
    ("ent", ""), ("ism", ""), ("ate", ""), ("iti", ""), ("ous", ""), ("ive", ""), ("ize", ""),
    ("ion", ""), ("al", ""), ("er", ""), ("ic", ""),
]);

/// While the steps run, a "y" that is a consonant is written as "Y".
fn is_vowel(letter: u8) -> bool {
    matches!(letter, b'a' | b'e' | b'i' | b'o' | b'u' | b'y')
}

/// What follows the first consonant that follows a vowel.
fn region(letters: &[u8]) -> &[u8] {
    let start = letters.windows(2).position(|pair| is_vowel(pair[0]) && !is_vowel(pair[1]));
    start.map_or(&[], |at| &letters[at + 2..])
}

pub(super) fn stem(mut letters: Letters) -> Letters {
    if letters.len() <= 2 {
        return letters;
    }
    if letters[0] == b'\'' {
        letters.drop_first();
    }
    for at in 0..letters.len() {
        if letters[at] == b'y' && (at == 0 || is_vowel(letters[at - 1])) {
            letters[at] = b'Y';
        }
    }
    let prefixes = ["gener", "commun", "arsen"];
    let after_prefix = prefixes.iter().find_map(|prefix| letters.strip_prefix(prefix.as_bytes()));
    let first = after_prefix.unwrap_or_else(|| region(&letters));
    let mut word = Word { letters, first: first.len(), second: region(first).len() };
    if let Some((ending, _)) = letters.first_rule(POSSESSIVES) {
        word.cut(ending.len());
    }
    word.step_1a();
    word.step_1b();
    word.step_1c();
    word.step_2();
    word.step_3();
    word.step_4();
    word.step_5();
    word.letters.make_ascii_lowercase();
    word.letters
}

struct Word {
    letters: Letters,
    /// The lengths of the two regions.
    first: usize,
    second: usize,
}

impl Word {
    fn cut(&mut self, count: usize) {
        self.letters.replace(count, "");
        self.first = self.first.saturating_sub(count);
        self.second = self.second.saturating_sub(count);
    }

    /// A region that does not hold the whole ending is lost.
    fn rewrite(&mut self, (ending, replacement): Rule) {
        self.letters.replace(ending.len(), replacement);
        for region in [&mut self.first, &mut self.second] {
            *region = region.checked_sub(ending.len()).map_or(0, |rest| rest + replacement.len());
        }
    }

    fn has_vowel_without(&self, count: usize) -> bool {
        self.letters.iter().rev().skip(count).any(|&letter| is_vowel(letter))
    }

    /// Whether the word, without `count` letters, ends as "hop" does.
    fn ends_short(&self, count: usize) -> bool {
        let [last, middle, before] = [0, 1, 2].map(|after| self.letters.back(count + after));
        self.letters.len() >= count + 3
            && !(is_vowel(last) || b"wxY".contains(&last))
            && is_vowel(middle)
            && !is_vowel(before)
    }

    fn step_1a(&mut self) {
        match self.letters.first_rule(PLURALS) {
            Some(("ied" | "ies", _)) if self.letters.len() <= 4 => self.cut(1),
            Some(("s", _)) if !self.has_vowel_without(2) => {}
            Some((ending, replacement)) => self.cut(ending.len() - replacement.len()),
            None => {}
        }
    }

    fn step_1b(&mut self) {
        match self.letters.first_rule(PARTICIPLES) {
            Some(rule @ (ending, "ee")) if self.first >= ending.len() => self.rewrite(rule),
            Some((ending, "")) if self.has_vowel_without(ending.len()) => {
                self.cut(ending.len());
                self.mend_stem();
            }
            _ => {}
        }
    }

    /// Undoes the changes of spelling that "ed" and "ing" bring.
    fn mend_stem(&mut self) {
        let (last, before) = (self.letters.back(0), self.letters.back(1));
        let is_one_syllable = self.letters.len() == 2 && is_vowel(before) && !is_vowel(last);
        if ["at", "bl", "iz"].iter().any(|ending| self.letters.has_ending(ending)) {
            self.letters.replace(0, "e");
            self.first += 1;
            self.second += usize::from(self.letters.len() > 5 || self.first >= 3);
        } else if last == before && b"bdfgmnprt".contains(&last) {
            self.cut(1);
        } else if self.first == 0 && (is_one_syllable || self.ends_short(0)) {
            self.letters.replace(0, "e");
        }
    }

    fn step_1c(&mut self) {
        let is_y = self.letters.back(0).eq_ignore_ascii_case(&b'y');
        if is_y && self.letters.len() > 2 && !is_vowel(self.letters.back(1)) {
            self.letters.replace(1, "i");
        }
    }

    fn rule_in_first_region(&self, rules: &Rules) -> Option<Rule> {
        self.letters.first_rule(rules).filter(|(ending, _)| self.first >= ending.len())
    }

    fn step_2(&mut self) {
        let Some(rule @ (ending, replacement)) = self.rule_in_first_region(DOUBLE_SUFFIXES) else {
            return;
        };
        match ending {
            "ogi" if self.letters.back(3) != b'l' => {}
            "li" if !b"cdeghkmnrt".contains(&self.letters.back(2)) => {}
            "tional" | "entli" | "fulness" | "fulli" | "lessli" | "ogi" | "li" => {
                self.cut(ending.len() - replacement.len());
            }
            "enci" | "anci" | "abli" => self.letters.replace(1, "e"),
            _ => {
                self.rewrite(rule);
                if matches!(replacement, "ate" | "ive") {
                    self.second = self.second.max(1);
                }
            }
        }
    }

    fn step_3(&mut self) {
        match self.rule_in_first_region(DERIVATIONS) {
            Some(("ative", _)) if self.second < 5 => {}
            Some(rule @ (_, "ate" | "ic")) => self.rewrite(rule),
            Some((ending, replacement)) => self.cut(ending.len() - replacement.len()),
            None => {}
        }
    }

    fn step_4(&mut self) {
        if let Some((ending, _)) = self.letters.first_rule(SUFFIXES)
            && self.second >= ending.len()
            && (ending != "ion" || b"st".contains(&self.letters.back(3)))
        {
            self.cut(ending.len());
        }
    }

    fn step_5(&mut self) {
        let is_silent = match self.letters.back(0) {
            b'l' => self.second > 0 && self.letters.back(1) == b'l',
            b'e' if self.second > 0 => true,
            b'e' => self.first > 0 && self.letters.len() >= 4 && !self.ends_short(1),
            _ => false,
        };
        self.cut(usize::from(is_silent));
    }
}
