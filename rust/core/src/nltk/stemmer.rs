//! The stemmers for English that need no help from the host.

use super::letters::Letters;
use super::porter::{self, PorterMode};
use super::snowball;

#[derive(Clone, Copy)]
pub enum Algorithm {
    Porter(PorterMode),
    Snowball,
}

pub struct Stemmer {
    algorithm: Algorithm,
    exceptions: Vec<Vec<Letters>>,
}

const BUCKETS: usize = 1024;

fn bucket(word: &Letters) -> usize {
    let (first, last) = (usize::from(*word.first().unwrap_or(&0)), usize::from(word.back(0)));
    (word.len() * 331 + first * 32 + last) % BUCKETS
}

impl Stemmer {
    /// The `exceptions` are the words that NLTK looks up in a table, in any case of letters.
    /// Versions of NLTK differ in how they do that, so those words are left to it.
    pub fn new<'a>(algorithm: Algorithm, exceptions: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut buckets = vec![Vec::new(); BUCKETS];
        for word in exceptions.filter_map(Letters::lowercase) {
            buckets[bucket(&word)].push(word);
        }
        Self { algorithm, exceptions: buckets }
    }

    /// The stem in lower case, or `None` for an exception and for a long or non-ASCII word.
    pub fn stem(&self, word: &[u8]) -> Option<Letters> {
        let word = Letters::lowercase(word)?;
        if self.exceptions[bucket(&word)].iter().any(|other| **other == *word) {
            return None;
        }
        Some(match self.algorithm {
            Algorithm::Porter(mode) => porter::stem(word, mode),
            Algorithm::Snowball => snowball::stem(word),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_and_unusual_words_are_left_to_the_host() {
        let exceptions = [&b"Skies"[..], b"news", "é".as_bytes()];
        let stemmer = Stemmer::new(Algorithm::Porter(PorterMode::Nltk), exceptions.into_iter());
        assert_eq!(stemmer.stem(b"Ponies").as_deref(), Some(&b"poni"[..]));
        for word in ["skies", "NEWS", "cafés", &"a".repeat(57)] {
            assert!(stemmer.stem(word.as_bytes()).is_none());
        }
    }
}
