use std::cmp::{Ordering, Reverse};
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use super::{Census, Lexicon, MOST_TERMS, Sums, check_term_count};
use crate::intern::{Gram, NONE, Strings, gram, gram_parts};
use crate::parallel::{Crew, Pulse};
use crate::{Error, Result, memory};

/// The terms that a fit kept, by column. An n-gram's text is made on request.
pub struct Vocabulary {
    /// What joins the words of a gram; `None` if there are only words.
    pub(super) separator: Option<&'static [u8]>,
    pub(super) words: Strings,
    /// By id, which for the first `width` is the column. A word has the prefix
    /// [`NONE`] and its place in `words`. The other ids are parts of grams.
    pub(super) nodes: Vec<Gram>,
    pub(super) width: usize,
}

/// Whether some chain of prefixes never ends at a word.
fn has_cycle(nodes: &[Gram]) -> Result<bool> {
    // By id: the first chain to reach it.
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
    /// Rebuilds a stored vocabulary, trusting none of it.
    pub fn from_parts(
        separator: Option<&[u8]>,
        words: Strings,
        nodes: Vec<Gram>,
        width: usize,
    ) -> Result<Self> {
        let damaged = |cause: &str| Error::invalid(format!("the vocabulary is damaged: {cause}"));
        let known = |text: &[u8]| [&b" "[..], b""].into_iter().find(|known| *known == text);
        let separator = separator
            .map(|text| known(text).ok_or_else(|| damaged("unknown separator")))
            .transpose()?;
        if width > nodes.len() || nodes.len() > MOST_TERMS || words.parts().0.contains(&0xFF) {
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

    pub fn parts(&self) -> (Option<&'static [u8]>, &Strings, &[Gram]) {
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

    /// The kept terms of all `parts` in order and, for each part, where its columns went.
    pub fn merge(crew: &Crew, parts: &[(&Self, &[bool])]) -> Result<(Self, Vec<Vec<u32>>)> {
        if parts.iter().any(|(part, _)| part.separator != parts[0].0.separator) {
            return Err(Error::invalid("the analysis has changed since the earlier batches"));
        }
        if parts.iter().any(|(part, is_kept)| part.width != is_kept.len()) {
            return Err(Error::invalid("the sums do not fit the terms"));
        }
        if parts.iter().all(|(part, _)| part.separator.is_none()) {
            return Self::merge_words(&crew.pulse(), parts);
        }
        let threads = crew.threads_for(parts.iter().map(|(part, _)| 16 * part.width).sum());
        let lexicons =
            crew.map(threads, parts, |(part, is_kept), pulse| Lexicon::of(part, is_kept, pulse))?;
        let (census, Sums { mut positions, .. }) = Census::merge(crew, lexicons)?;
        positions.iter_mut().zip(parts).for_each(|(ids, (part, _))| ids.truncate(part.width));
        Ok((census.vocabulary(&memory::collect(0..census.len() as u32)?)?, positions))
    }

    /// Without grams, the parts are sorted lists, and need neither tables nor a sort.
    fn merge_words(pulse: &Pulse, parts: &[(&Self, &[bool])]) -> Result<(Self, Vec<Vec<u32>>)> {
        let head = |list: usize, from: usize| {
            let (part, is_kept) = parts[list];
            let column = from + is_kept[from..].iter().position(|&is_kept| is_kept)?;
            Some(Reverse((part.words.get(gram_parts(part.nodes[column]).1 as usize), list, column)))
        };
        let mut heads: BinaryHeap<_> = (0..parts.len()).filter_map(|list| head(list, 0)).collect();
        let positions = parts.iter().map(|(part, _)| memory::filled(part.width, NONE));
        let mut positions = positions.collect::<Result<Vec<_>>>()?;
        let (mut words, mut last) = (Strings::default(), None);
        while let Some(mut first) = heads.peek_mut() {
            let Reverse((word, list, column)) = *first;
            match last.cmp(&Some(word)) {
                Ordering::Less => words.push(word)?,
                Ordering::Equal
                    if !positions[list][..column].ends_with(&[words.len() as u32 - 1]) => {}
                _ => return Err(Error::invalid("the vocabulary is damaged: it is not in order")),
            }
            (positions[list][column], last) = (words.len() as u32 - 1, Some(word));
            match head(list, column + 1) {
                Some(next) => *first = next,
                None => _ = PeekMut::pop(first),
            }
            pulse.beat(20)?;
        }
        check_term_count(words.len())?;
        let nodes = memory::collect((0..words.len() as u32).map(|word| gram(NONE, word)))?;
        Ok((Self { separator: None, width: words.len(), words, nodes }, positions))
    }

    /// The text of a column's term, which may be built in `buffer`.
    pub fn spell<'a>(&'a self, column: usize, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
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

    pub fn spell_all(&self) -> Result<Strings> {
        let (mut terms, mut buffer) = (Strings::default(), Vec::new());
        for column in 0..self.width {
            terms.push(self.spell(column, &mut buffer)?)?;
        }
        Ok(terms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rebuild(nodes: &[(u32, u32)]) -> Result<Vocabulary> {
        let words = Strings::from_parts(b"oakelm".to_vec(), vec![3, 6])?;
        let nodes: Vec<Gram> = nodes.iter().map(|&(prefix, last)| gram(prefix, last)).collect();
        Vocabulary::from_parts(Some(b" "), words, nodes, 1)
    }

    #[test]
    fn spells_a_chain_of_prefixes() {
        let vocabulary = rebuild(&[(1, 2), (2, 3), (NONE, 0), (NONE, 1)]).unwrap();
        assert_eq!(vocabulary.spell(0, &mut Vec::new()).unwrap(), b"oak elm oak");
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
