//! Porter's stemmer ("An algorithm for suffix stripping", 1980), in the three modes that NLTK has.
//! The steps are numbered as in the paper.

use super::letters::{Letters, Rules};

#[derive(Clone, Copy, PartialEq)]
pub enum PorterMode {
    Original,
    Martin,
    Nltk,
}

macro_rules! rules {
    ($($rule:expr),*) => { &const { Rules::new(&[$($rule),*]) } };
}

const PLURALS: &Rules = &Rules::new(&[("sses", "ss"), ("ies", "i"), ("ss", "ss"), ("s", "")]);

/// The rules of step 2 that all modes share.
#[rustfmt::skip]
const DOUBLE_SUFFIXES: &Rules = &Rules::new(&[
    ("ational", "ate"), ("tional", "tion"), ("enci", "ence"), ("anci", "ance"), ("izer", "ize"),
    ("alli", "al"), ("entli", "ent"), ("eli", "e"), ("ousli", "ous"), ("ization", "ize"),
    ("ation", "ate"), ("ator", "ate"), ("alism", "al"), ("iveness", "ive"), ("fulness", "ful"),
    ("ousness", "ous"), ("aliti", "al"), ("iviti", "ive"), ("biliti", "ble"),
]);

#[rustfmt::skip]
const DERIVATIONS: &Rules = &Rules::new(&[
    ("icate", "ic"), ("ative", ""), ("alize", "al"), ("iciti", "ic"), ("ical", "ic"), ("ful", ""),
    ("ness", ""),
]);

#[rustfmt::skip]
const SUFFIXES: &Rules = &Rules::new(&[
    ("al", ""), ("ance", ""), ("ence", ""), ("er", ""), ("ic", ""), ("able", ""), ("ible", ""),
    ("ant", ""), ("ement", ""), ("ment", ""), ("ent", ""), ("ion", ""), ("ou", ""), ("ism", ""),
    ("ate", ""), ("iti", ""), ("ous", ""), ("ive", ""), ("ize", ""),
]);

pub(super) fn stem(letters: Letters, mode: PorterMode) -> Letters {
    let mut word = Word { letters, mode };
    if mode == PorterMode::Original || letters.len() > 2 {
        word.step_1a();
        word.step_1b();
        word.step_1c();
        word.step_2();
        word.apply_to_measured_stem(DERIVATIONS);
        word.step_4();
        word.step_5();
    }
    word.letters
}

/// The pattern of vowels in what is left of a word without an ending.
struct Shape {
    /// A bit for each letter, the last one lowest.
    vowels: u64,
    len: usize,
}

impl Shape {
    fn of(letters: &[u8]) -> Self {
        let mut vowels = 0;
        for (at, letter) in letters.iter().enumerate() {
            let is_vowel = match letter {
                b'y' => at > 0 && vowels & 1 == 0,
                _ => matches!(letter, b'a' | b'e' | b'i' | b'o' | b'u'),
            };
            vowels = vowels << 1 | u64::from(is_vowel);
        }
        Self { vowels, len: letters.len() }
    }

    /// How often a consonant follows a vowel.
    fn measure(&self) -> u32 {
        (self.vowels >> 1 & !self.vowels).count_ones()
    }

    fn ends_in_consonant(&self) -> bool {
        self.vowels & 1 == 0
    }
}

struct Word {
    letters: Letters,
    mode: PorterMode,
}

impl Word {
    fn without(&self, count: usize) -> Shape {
        Shape::of(&self.letters[..self.letters.len() - count])
    }

    /// Whether the word, without `count` letters, ends as "hop" does.
    fn ends_short(&self, count: usize) -> bool {
        let shape = self.without(count);
        match shape.len {
            0 | 1 => false,
            2 => self.mode == PorterMode::Nltk && shape.vowels == 0b10,
            _ => shape.vowels & 0b111 == 0b010 && !b"wxy".contains(&self.letters.back(count)),
        }
    }

    /// Only the first rule that fits is tried. Returns whether there was one.
    #[inline]
    fn apply_to_measured_stem(&mut self, rules: &Rules) -> bool {
        let Some((ending, replacement)) = self.letters.first_rule(rules) else { return false };
        if self.without(ending.len()).measure() > 0 {
            self.letters.replace(ending.len(), replacement);
        }
        true
    }

    fn step_1a(&mut self) {
        if let Some((ending, replacement)) = self.letters.first_rule(PLURALS) {
            let keeps_e =
                self.mode == PorterMode::Nltk && ending == "ies" && self.letters.len() == 4;
            self.letters.replace(ending.len(), if keeps_e { "ie" } else { replacement });
        }
    }

    fn step_1b(&mut self) {
        if self.mode == PorterMode::Nltk && self.letters.has_ending("ied") {
            return self.letters.replace(if self.letters.len() == 4 { 1 } else { 2 }, "");
        }
        if self.apply_to_measured_stem(rules![("eed", "ee")]) {
            return;
        }
        match self.letters.first_rule(rules![("ed", ""), ("ing", "")]) {
            Some((ending, _)) if self.without(ending.len()).vowels != 0 => {
                self.letters.replace(ending.len(), "");
                self.mend_stem();
            }
            _ => {}
        }
    }

    /// Undoes the changes of spelling that "ed" and "ing" bring.
    fn mend_stem(&mut self) {
        let (last, shape) = (self.letters.back(0), self.without(0));
        if ["at", "bl", "iz"].iter().any(|ending| self.letters.has_ending(ending)) {
            self.letters.replace(0, "e");
        } else if shape.len > 1 && last == self.letters.back(1) && shape.ends_in_consonant() {
            self.letters.replace(usize::from(!b"lsz".contains(&last)), "");
        } else if self.letters.has_ending("*d") {
            // NLTK takes the paper's sign for a double consonant as an ending too.
            self.letters.replace(2, "d");
        } else if shape.measure() == 1 && self.ends_short(0) {
            self.letters.replace(0, "e");
        }
    }

    fn step_1c(&mut self) {
        if self.letters.has_ending("y") {
            let shape = self.without(1);
            let applies = match self.mode {
                PorterMode::Nltk => shape.len > 1 && shape.ends_in_consonant(),
                _ => shape.vowels != 0,
            };
            if applies {
                self.letters.replace(1, "i");
            }
        }
    }

    fn step_2(&mut self) {
        let own_rules = match self.mode {
            PorterMode::Original => rules![("abli", "able")],
            PorterMode::Martin => rules![("bli", "ble"), ("logi", "log")],
            PorterMode::Nltk => {
                // What "alli" leaves goes through the step again, and "l" counts with its stem.
                self.apply_to_measured_stem(rules![("alli", "al")]);
                if self.letters.has_ending("logi") {
                    rules![("ogi", "og")]
                } else {
                    rules![("bli", "ble"), ("fulli", "ful")]
                }
            }
        };
        if !self.apply_to_measured_stem(own_rules) {
            self.apply_to_measured_stem(DOUBLE_SUFFIXES);
        }
    }

    fn step_4(&mut self) {
        if let Some((ending, _)) = self.letters.first_rule(SUFFIXES)
            && self.without(ending.len()).measure() > 1
            && (ending != "ion" || b"st".contains(&self.letters.back(3)))
        {
            self.letters.replace(ending.len(), "");
        }
    }

    fn step_5(&mut self) {
        if self.letters.has_ending("e") {
            let measure = self.without(1).measure();
            if measure > 1 || (measure == 1 && !self.ends_short(1)) {
                self.letters.replace(1, "");
            }
        }
        if self.letters.has_ending("ll") && self.without(1).measure() > 1 {
            self.letters.replace(1, "");
        }
    }
}
