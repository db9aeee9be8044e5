//! A small cache of what the host made from recent tokens.
//!
//! Most tokens are a few thousand common words. Reusing their strings saves making, hashing and
//! freeing them, and a program that keeps its tokens needs a fraction of the memory.

use crate::hashing::absorb;
use crate::{Result, memory};

const SLOTS: usize = 1 << 13;

/// The two ends of a token, which overlap or meet, and its length.
type Key = (u64, u64, usize);

/// Each token has one slot, where it replaces any other. So collisions cost no more than misses.
pub struct RecentTokens<T>(Vec<Option<(Key, T)>>);

impl<T> RecentTokens<T> {
    pub fn new() -> Result<Self> {
        memory::collect((0..SLOTS).map(|_| None)).map(Self)
    }

    /// Returns the value for `token`, or `None` if the token is too long to keep.
    #[inline]
    pub fn get_or_make(
        &mut self,
        token: &str,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Option<&T>> {
        let Some(key) = key_of(token.as_bytes()) else { return Ok(None) };
        let slot = &mut self.0[absorb(key.0, key.1.rotate_left(29)) as usize % SLOTS];
        if slot.as_ref().is_none_or(|(known, _)| *known != key) {
            *slot = Some((key, make()?));
        }
        Ok(slot.as_ref().map(|(_, value)| value))
    }
}

#[inline]
fn key_of(token: &[u8]) -> Option<Key> {
    let len = token.len();
    let (first, last) = match len {
        0 | 17.. => return None,
        1..4 => (u16::from_le_bytes([token[0], token[len / 2]]).into(), token[len - 1].into()),
        4..8 => (
            u32::from_le_bytes(*token.first_chunk()?).into(),
            u32::from_le_bytes(*token.last_chunk()?).into(),
        ),
        8.. => {
            (u64::from_le_bytes(*token.first_chunk()?), u64::from_le_bytes(*token.last_chunk()?))
        }
    };
    Some((first, last, len))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_never_gets_the_value_of_another() {
        let (mut random, mut recent) = (fastrand::Rng::with_seed(0), RecentTokens::new().unwrap());
        let mut made = 0;
        for _ in 0..100_000 {
            let letters = (0..random.usize(..20)).map(|_| if random.bool() { 'a' } else { '\0' });
            let token: String = letters.collect();
            let make = || {
                made += 1;
                Ok(token.clone())
            };
            let found = recent.get_or_make(&token, make).unwrap();
            assert_eq!(found, (1..=16).contains(&token.len()).then_some(&token));
        }
        assert!(made < 50_000);
    }
}
