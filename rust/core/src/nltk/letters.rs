//! A short ASCII word whose ending a stemmer rewrites.

/// Each letter has a bit in a `u64`, and a stemmer may add a letter or two.
const LONGEST: usize = 56;

#[derive(Clone, Copy)]
pub struct Letters {
    bytes: [u8; 64],
    len: usize,
}

impl Letters {
    /// Returns `None` for a word that is long or is not ASCII.
    #[inline]
    pub(super) fn lowercase(word: &[u8]) -> Option<Self> {
        if word.len() > LONGEST || !word.is_ascii() {
            return None;
        }
        let mut bytes = [0; 64];
        for (place, letter) in bytes.iter_mut().zip(word) {
            *place = letter.to_ascii_lowercase();
        }
        Some(Self { bytes, len: word.len() })
    }

    /// The letter that has `after` letters after it, or 0 if the word is too short.
    #[inline]
    pub(super) fn back(&self, after: usize) -> u8 {
        self.len.checked_sub(after + 1).map_or(0, |at| self.bytes[at])
    }

    /// Most rules fail on their last letter, which is sooner done than a call to compare memory.
    #[inline]
    pub(super) fn has_ending(&self, ending: &str) -> bool {
        ending.len() <= self.len
            && ending.bytes().rev().zip(self.iter().rev()).all(|(wanted, &found)| wanted == found)
    }

    /// The first of the rules that fits the word.
    #[inline]
    pub(super) fn first_rule(&self, rules: &Rules) -> Option<Rule> {
        let (last, before) = (usize::from(self.back(0) % 32), usize::from(self.back(1) % 32));
        let mut candidates = rules.by_letter[0][last] & rules.by_letter[1][before];
        while candidates != 0 {
            let rule = rules.rules[candidates.trailing_zeros() as usize];
            if self.has_ending(rule.0) {
                return Some(rule);
            }
            candidates &= candidates - 1;
        }
        None
    }

    /// Drops the last `count` letters, and appends `ending`.
    #[inline]
    pub(super) fn replace(&mut self, count: usize, ending: &str) {
        let start = self.len - count;
        self.len = start + ending.len();
        self.bytes[start..self.len].copy_from_slice(ending.as_bytes());
    }

    pub(super) fn drop_first(&mut self) {
        self.bytes.copy_within(1.., 0);
        self.len -= 1;
    }
}

/// An ending and its replacement.
pub(super) type Rule = (&'static str, &'static str);

/// Up to 32 rules, in the order in which they are tried.
pub(super) struct Rules {
    rules: &'static [Rule],
    /// For a word's last letter and the one before, modulo 32: a bit for each rule that may fit.
    by_letter: [[u32; 32]; 2],
}

impl Rules {
    pub(super) const fn new(rules: &'static [Rule]) -> Self {
        let mut by_letter = [[0; 32]; 2];
        let mut at = 0;
        while at < 64 * rules.len() {
            let (rule, after, letter) = (at / 64, at / 32 % 2, at % 32);
            let ending = rules[rule].0.as_bytes();
            if after >= ending.len() || ending[ending.len() - 1 - after] as usize % 32 == letter {
                by_letter[after][letter] |= 1 << rule;
            }
            at += 1;
        }
        Self { rules, by_letter }
    }
}

impl std::ops::Deref for Letters {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl std::ops::DerefMut for Letters {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }
}
