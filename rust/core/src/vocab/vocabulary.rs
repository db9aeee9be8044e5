//! The fitted vocabulary, and the checks on one that is loaded from a file.

use crate::intern::{Gram, NONE, StringList, gram_parts};
use crate::parallel::ThreadPool;
use crate::simd::{PREFETCH_DISTANCE, prefetch_at};
use crate::text::{Alphabet, is_well_formed};
use crate::{Error, Result, memory};

/// The most terms that one fit can hold, so that columns fit an `i32`.
pub const MOST_TERMS: usize = i32::MAX as usize;

pub(super) fn check_term_count(count: usize) -> Result<()> {
    if count > MOST_TERMS {
        return Err(Error::invalid(format!(
            "takes the number of distinct terms past the limit of {MOST_TERMS}; use hashing"
        )));
    }
    Ok(())
}

const TERMS_PER_TASK: usize = 1 << 13;

/// The terms that a fit kept, by column. An n-gram's text is made on request.
pub struct Vocabulary {
    /// The text between the words of a gram, or `None` if there are no grams.
    pub(super) separator: Option<&'static [u8]>,
    pub(super) words: StringList,
    /// The node of each id. The first `width` ids are the columns, and the rest are only parts of
    /// grams. A word's node is the pair of [`NONE`] and its index in `words`.
    pub(super) nodes: Vec<Gram>,
    pub(super) width: usize,
}

/// Whether some chain of prefixes never ends at a word.
fn has_cycle(nodes: &[Gram]) -> Result<bool> {
    // For each id, the start of the first chain that reached it.
    let mut reached_by = memory::filled(nodes.len(), NONE)?;
    for start in 0..nodes.len() as u32 {
        let mut id = start;
        while id != NONE && reached_by[id as usize] >= start {
            if std::mem::replace(&mut reached_by[id as usize], start) == start {
                return Ok(true);
            }
            id = gram_parts(nodes[id as usize]).0;
        }
    }
    Ok(false)
}

impl Vocabulary {
    /// Rebuilds a stored vocabulary. Every part is checked, because the file may be damaged.
    pub fn from_parts(
        separator: Option<&[u8]>,
        words: StringList,
        nodes: Vec<Gram>,
        width: usize,
    ) -> Result<Self> {
        let damaged = |cause: &str| Error::invalid(format!("the vocabulary is damaged: {cause}"));
        let known = |text: &[u8]| [&b" "[..], b""].into_iter().find(|known| *known == text);
        let separator = separator
            .map(|text| known(text).ok_or_else(|| damaged("unknown separator")))
            .transpose()?;
        let is_text =
            words.parts().0.is_ascii() || (0..words.len()).all(|at| is_well_formed(words.get(at)));
        if width > nodes.len() || nodes.len() > MOST_TERMS || !is_text {
            return Err(damaged("its size or its text is impossible"));
        }
        let bits_of = |nodes: &[Gram]| {
            nodes.iter().rfold(0, |bits, &node| bits << 1 | u64::from(gram_parts(node).0 == NONE))
        };
        let are_words = memory::collect(nodes.chunks(64).map(bits_of))?;
        let is_word = |id: u32| {
            are_words.get(id as usize / 64).is_some_and(|bits| bits >> (id % 64) & 1 == 1)
        };
        let (mut all_fit, mut all_point_back) = (true, true);
        for (id, &node) in (0..).zip(&nodes) {
            let (prefix, last) = gram_parts(node);
            all_fit &= match prefix {
                NONE => (last as usize) < words.len(),
                _ => separator.is_some() && (prefix as usize) < nodes.len() && is_word(last),
            };
            all_point_back &= prefix.wrapping_add(1) <= id;
        }
        if !all_fit || (!all_point_back && has_cycle(&nodes)?) {
            return Err(damaged("a term refers to a part that it cannot have"));
        }
        Ok(Self { separator, words, nodes, width })
    }

    pub fn parts(&self) -> (Option<&'static [u8]>, &StringList, &[Gram]) {
        (self.separator, &self.words, &self.nodes)
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The ids of the words, then of the grams of order 2, 3 and so on.
    pub(super) fn ids_by_order(&self) -> Result<Vec<Vec<u32>>> {
        let mut orders: Vec<u32> = memory::zeroed(self.nodes.len())?;
        let (mut lists, mut chain) = (Vec::new(), Vec::new());
        for mut id in 0..self.nodes.len() as u32 {
            while id != NONE && orders[id as usize] == 0 {
                memory::push(&mut chain, id)?;
                id = gram_parts(self.nodes[id as usize]).0;
            }
            let known = orders.get(id as usize).copied().unwrap_or(0);
            for (id, order) in chain.drain(..).rev().zip(known + 1..) {
                orders[id as usize] = order;
                if lists.len() < order as usize {
                    memory::push(&mut lists, Vec::new())?;
                }
                memory::push(&mut lists[order as usize - 1], id)?;
            }
        }
        Ok(lists)
    }

    /// For each column, whether [`Alphabet::has_word`] holds for its term.
    pub fn have_words(&self, alphabet: &Alphabet) -> Result<Vec<bool>> {
        let mut found: Vec<bool> = memory::zeroed(self.nodes.len())?;
        for id in self.ids_by_order()?.into_iter().flatten() {
            found[id as usize] = match gram_parts(self.nodes[id as usize]) {
                (NONE, word) => {
                    // The placeholder for a term that is no string counts as a word.
                    let word = self.words.get(word as usize);
                    !is_well_formed(word) || alphabet.has_word(word)?
                }
                (prefix, last) => found[prefix as usize] || found[last as usize],
            };
        }
        found.truncate(self.width);
        Ok(found)
    }

    /// The text of a column's term, which may be built in `buffer`.
    pub fn term_text<'a>(&'a self, column: usize, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let (mut prefix, mut last) = gram_parts(self.nodes[column]);
        if prefix == NONE {
            return Ok(self.words.get(last as usize));
        }
        // The chain runs from the last word to the first, so write backwards.
        buffer.clear();
        loop {
            let word = if prefix == NONE { last } else { gram_parts(self.nodes[last as usize]).1 };
            let word = self.words.get(word as usize);
            buffer.try_reserve(word.len() + 1)?;
            buffer.extend(word.iter().rev());
            if prefix == NONE {
                buffer.reverse();
                return Ok(buffer);
            }
            buffer.extend(self.separator.unwrap_or_default());
            (prefix, last) = gram_parts(self.nodes[prefix as usize]);
        }
    }

    /// The texts of these columns, in consecutive pieces.
    pub fn term_texts(&self, pool: &ThreadPool, columns: &[u32]) -> Result<Vec<StringList>> {
        if columns.iter().any(|&column| column as usize >= self.width) {
            return Err(Error::invalid("the columns do not fit the terms"));
        }
        let threads = pool.threads_for(40 * columns.len());
        pool.map(threads, columns.chunks(TERMS_PER_TASK), |columns, _| {
            let (mut terms, mut buffer) = (StringList::default(), Vec::new());
            for (at, &column) in columns.iter().enumerate() {
                if let Some(&later) = columns.get(at + PREFETCH_DISTANCE) {
                    prefetch_at(&self.nodes, later as usize);
                    let sooner = self.nodes[columns[at + PREFETCH_DISTANCE / 2] as usize];
                    let parts = <[u32; 2]>::from(gram_parts(sooner));
                    parts.into_iter().for_each(|id| prefetch_at(&self.nodes, id as usize));
                }
                terms.push(self.term_text(column as usize, &mut buffer)?)?;
            }
            Ok(terms)
        })
    }

    pub fn all_term_texts(&self) -> Result<StringList> {
        let (mut terms, mut buffer) = (StringList::default(), Vec::new());
        for column in 0..self.width {
            terms.push(self.term_text(column, &mut buffer)?)?;
        }
        Ok(terms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::intern::gram;

    fn rebuild(nodes: &[(u32, u32)]) -> Result<Vocabulary> {
        let words = StringList::from_parts(b"oakelm".to_vec(), vec![3, 6])?;
        let nodes: Vec<Gram> = nodes.iter().map(|&(prefix, last)| gram(prefix, last)).collect();
        Vocabulary::from_parts(Some(b" "), words, nodes, 1)
    }

    #[test]
    fn spells_a_chain_of_prefixes() {
        let vocabulary = rebuild(&[(1, 2), (2, 3), (NONE, 0), (NONE, 1)]).unwrap();
        assert_eq!(vocabulary.term_text(0, &mut Vec::new()).unwrap(), b"oak elm oak");
    }

    #[test]
    fn refuses_cycles_and_dangling_parts() {
        assert!(rebuild(&[(1, 2), (0, 2), (NONE, 0)]).is_err());
        assert!(rebuild(&[(7, 1), (NONE, 0)]).is_err());
        assert!(rebuild(&[(1, 0), (NONE, 0)]).is_err());
        assert!(rebuild(&[(NONE, 2)]).is_err());
        assert!(rebuild(&[]).is_err());
    }
}
