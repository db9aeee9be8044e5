//! Sorting the words of several tables. Their first bytes are compared as one number, and the rest
//! only to break a tie.

use std::cmp::Ordering;
use std::sync::atomic::AtomicU32;

use bytemuck::Zeroable;

use super::sample_sort::{Keyed, Order, rank};
use crate::intern::{SHORT, StringList, WordTable};
use crate::parallel::ThreadPool;
use crate::{Result, memory};

/// The flag in the origin of a long word, whose other bits are then its index among the long words.
/// No id is large enough to have this bit.
const LONG: u32 = 1 << 31;
const WORDS_PER_TASK: usize = 1 << 12;

/// A word's first [`SHORT`] bytes, as a number. One is added to each byte, so that the zeros after
/// a shorter word sort before any real byte.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(4))]
struct WordPrefix {
    low: u32,
    high: u64,
}

impl WordPrefix {
    #[inline(always)]
    fn new(raised: [u8; 16]) -> Self {
        let number = u128::from_be_bytes(raised);
        Self { low: (number >> 32) as u32, high: (number >> 64) as u64 }
    }

    #[inline(always)]
    fn number(self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low) << 32
    }
}

#[derive(Default)]
struct LongWords {
    words: StringList,
    ids: Vec<u32>,
}

impl LongWords {
    #[inline(always)]
    fn word(&self, origin: u32) -> Option<&[u8]> {
        origin.checked_sub(LONG).map(|number| self.words.get(number as usize))
    }
}

impl Order<WordPrefix> for LongWords {
    type Number = u128;
    type Output = Keyed<WordPrefix>;

    #[inline(always)]
    fn number(key: WordPrefix) -> u128 {
        key.number()
    }

    #[inline(always)]
    fn output(item: Keyed<WordPrefix>) -> Keyed<WordPrefix> {
        item
    }

    #[inline(always)]
    fn is_prefix(key: WordPrefix) -> bool {
        key.low as u8 != 0
    }

    fn break_tie(&self, a: u32, b: u32) -> Ordering {
        self.word(a).cmp(&self.word(b))
    }

    fn prefetch(&self, items: &[Keyed<WordPrefix>]) {
        for item in items {
            self.words.prefetch(item.origin.saturating_sub(LONG) as usize);
        }
    }

    #[inline(always)]
    fn place(&self, origin: u32) -> u32 {
        *self.ids.get((origin ^ LONG) as usize).unwrap_or(&origin)
    }
}

/// Returns the distinct words of all tables in order. The position of the word with id `i` in table
/// `t` is written to `ranks[firsts[t] + i]`.
pub(super) fn rank_words(
    pool: &ThreadPool,
    tables: Vec<WordTable>,
    firsts: &[u32],
    ranks: &[AtomicU32],
) -> Result<StringList> {
    let threads = pool.threads_for(tables.iter().map(|table| table.len() * 8).sum());
    let first_longs: Vec<u32> = (tables.iter())
        .scan(0, |next, table| Some(std::mem::replace(next, *next + table.long_len() as u32)))
        .collect();
    let tasks = tables.into_iter().zip(firsts).zip(first_longs);
    let parts = pool.map(threads, tasks, |((table, &first), first_long), _| {
        list_words(table, first, first_long)
    })?;
    let (mut lists, mut long) = (Vec::new(), LongWords::default());
    for (list, its_long) in parts {
        lists.push(list);
        long.words.append(&its_long.words)?;
        memory::extend(&mut long.ids, &its_long.ids)?;
    }

    let sorted = rank(pool, lists, &long, ranks, 0)?;
    let pieces = pool.map(threads, sorted.chunks(WORDS_PER_TASK), |items, _| {
        let mut words = StringList::default();
        long.prefetch(items);
        for item in items {
            if let Some(word) = long.word(item.origin) {
                words.push(word)?;
            } else {
                let number = item.key.number();
                let bytes = number.to_be_bytes().map(|raised| raised.wrapping_sub(1));
                words.push_short(&bytes, 16 - number.trailing_zeros() as usize / 8)?;
            }
        }
        Ok(words)
    })?;
    // Long n-grams can be most of a fit's memory, so there are never three copies of them.
    drop((long, sorted));
    StringList::concatenate(&pieces)
}

fn list_words(
    table: WordTable,
    first: u32,
    first_long: u32,
) -> Result<(Vec<Keyed<WordPrefix>>, LongWords)> {
    let (slots, words) = table.into_parts();
    let mut ids: Vec<u32> = memory::zeroed(words.len() + 1)?;
    let (mut list, mut count) = (memory::zeroed::<Keyed<WordPrefix>>(slots.len() + 1)?, 0);
    for slot in &slots {
        let (origin, long_number) = (first + slot.id(), slot.long_number());
        list[count] = Keyed { origin, key: WordPrefix::new(slot.raised_bytes()) };
        count += usize::from(long_number.is_none());
        ids[long_number.unwrap_or(words.len())] = origin;
    }
    ids.pop();
    list.pop();
    for (number, item) in list[count..].iter_mut().enumerate() {
        let mut raised = [0; 16];
        raised.iter_mut().zip(&words.get(number)[..SHORT]).for_each(|(to, byte)| *to = byte + 1);
        *item = Keyed { origin: LONG | (first_long + number as u32), key: WordPrefix::new(raised) };
    }
    Ok((list, LongWords { words, ids }))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn agrees_with_a_sorted_set_also_when_the_fronts_are_all_alike() {
        let mut random = fastrand::Rng::with_seed(6);
        for shared in [0, 9, 12, 20] {
            let mut word = || -> Vec<u8> {
                let tail =
                    (0..random.usize(..10)).map(|_| [0, b'a', b'b', 0xFE][random.usize(..4)]);
                std::iter::repeat_n(b'x', shared).chain(tail).collect()
            };
            let sets: [BTreeSet<_>; 3] = [(); 3].map(|()| (0..20_000).map(|_| word()).collect());
            let (mut tables, mut firsts) = (Vec::new(), vec![0]);
            for set in &sets {
                let mut words = StringList::default();
                set.iter().for_each(|word| words.push(word).unwrap());
                firsts.push(firsts[tables.len()] + set.len() as u32);
                tables.push(WordTable::from_words(&words, |at| at as u32).unwrap());
            }
            let ranks: Vec<AtomicU32> = memory::zeroed(firsts[3] as usize).unwrap();
            let sorted = rank_words(&ThreadPool::for_tests(3), tables, &firsts, &ranks).unwrap();

            let expected: BTreeSet<&[u8]> = sets.iter().flatten().map(Vec::as_slice).collect();
            assert!((0..sorted.len()).map(|at| sorted.get(at)).eq(expected));
            let ranked = ranks.iter().map(|rank| sorted.get(rank.load(Relaxed) as usize));
            assert!(ranked.eq(sets.iter().flatten()));
        }
    }
}
