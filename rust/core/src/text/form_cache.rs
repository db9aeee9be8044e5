//! Replacing words by their *forms*, which are stems or lemmas.
//!
//! Forms come from the host, which is slow to call. So each distinct word's form is cached, and
//! documents are held here as word ids until a whole group has been read. One call then resolves
//! all the group's new words.

use super::first_surrogate;
use super::negation::PREFIX;
use crate::intern::{NONE, PADDING, Span, StringList, WordTable, check_length};
use crate::memory::Scratch;
use crate::simd::Simd;
use crate::{Error, Result};

/// The cache is emptied once it passes this many words or bytes, so that vectorizing by hashing
/// needs only bounded memory.
const MOST_WORDS: usize = 1 << 22;
const MOST_TEXT: usize = 1 << 28;

/// The form of a stop word. No real form starts at 0, because a prefix comes before each.
const DROPPED: Span = Span { start: 0, len: 0 };

/// The host's stemmer or lemmatizer, which returns one form for each word.
pub type Rewrite<'a> = &'a (dyn Fn(&StringList) -> Result<StringList> + Sync);

pub(super) struct FormCache {
    words: WordTable,
    /// For each word id, the span of its form in `text`. The negation prefix is stored just before
    /// every form, so widening the span negates it.
    forms: Scratch<Span>,
    text: Scratch<u8>,
    pub has_surrogates: bool,
    has_stop_words: bool,
    /// The number of times that the cache has been emptied. Ids are valid within one generation.
    pub generation: usize,
    /// The words that still need a form, and their ids.
    unresolved: StringList,
    unresolved_ids: Scratch<u32>,
    /// The words of the current group, in order. Each *entry* is twice the word's id, plus one if
    /// it is negated.
    pub pending: Scratch<u32>,
    fresh: Vec<usize>,
}

impl FormCache {
    pub fn new() -> Result<Self> {
        let (forms, text, unresolved, unresolved_ids, pending, fresh) = Default::default();
        Ok(Self {
            words: WordTable::new()?,
            forms,
            text,
            has_surrogates: false,
            has_stop_words: false,
            generation: 0,
            unresolved,
            unresolved_ids,
            pending,
            fresh,
        })
    }

    pub fn start_group(&mut self) -> Result<()> {
        if self.forms.len() > MOST_WORDS || self.text.len() > MOST_TEXT {
            *self = Self { generation: self.generation + 1, ..Self::new()? };
        }
        self.pending.clear();
        Ok(())
    }

    /// Appends `words` to the pending ones, and returns their entries so that the caller can mark
    /// the negated ones.
    pub fn add(
        &mut self,
        text: &[u8],
        words: &[Span],
        stop_words: Option<&WordTable>,
        simd: Simd,
    ) -> Result<&mut [u32]> {
        let (first, known) = (self.pending.len(), self.forms.len());
        let (ids, fresh) = (self.pending.spare(words.len())?, &mut self.fresh);
        fresh.clear();
        self.words.intern_all(text, words, ids, simd, |at| {
            fresh.push(at);
            (known + fresh.len() - 1) as u32
        })?;
        ids.iter_mut().for_each(|id| *id <<= 1);
        for &at in &self.fresh {
            let mut stop_id = [NONE];
            stop_words.inspect(|stop_words| {
                stop_words.find_all(text, &words[at..=at], &mut stop_id, simd)
            });
            self.has_stop_words |= stop_id != [NONE];
            if stop_id == [NONE] {
                self.unresolved.push(words[at].of(text))?;
                self.unresolved_ids.push(self.forms.len() as u32)?;
            }
            self.forms.push(DROPPED)?;
        }
        self.pending.advance(words.len());
        Ok(&mut self.pending[first..])
    }

    /// Asks the host for the forms of all words that lack one.
    pub fn resolve(&mut self, rewrite: Rewrite) -> Result<()> {
        let words = std::mem::take(&mut self.unresolved);
        let forms = if words.is_empty() { words } else { rewrite(&words)? };
        if forms.len() != self.unresolved_ids.len() {
            return Err(Error::invalid(
                "A stemmer or lemmatizer must give one form for each word.",
            ));
        }
        self.has_surrogates |= first_surrogate(forms.parts().0).is_some();
        for (at, &id) in self.unresolved_ids.iter().enumerate() {
            self.text.extend(PREFIX)?;
            let start = self.text.len();
            self.text.extend(forms.get(at))?;
            check_length(self.text.len())?;
            self.forms[id as usize] = Span::new(start, self.text.len());
        }
        self.unresolved_ids.clear();
        self.text.spare(PADDING).map(drop)
    }

    /// Returns a number that is greater than every entry so far.
    pub fn entry_count(&self) -> usize {
        2 * self.forms.len()
    }

    pub fn text(&self) -> &[u8] {
        self.text.with_spare()
    }

    /// Appends the forms of `pending` entries to `units`, and the entries themselves to `keys`.
    /// Stop words are left out.
    pub fn append(
        &self,
        pending: &[u32],
        units: &mut Scratch<Span>,
        keys: &mut Scratch<u32>,
    ) -> Result<()> {
        let (spans, forms) = (units.spare(pending.len())?, &self.forms[..]);
        let (mut count, mut all_entries) = (pending.len(), 0);
        for (span, &entry) in spans.iter_mut().zip(pending) {
            *span = forms[entry as usize >> 1];
        }
        let entries = keys.spare(pending.len())?;
        for (kept, &entry) in entries.iter_mut().zip(pending) {
            (*kept, all_entries) = (entry, all_entries | entry);
        }
        if self.has_stop_words {
            count = 0;
            for (at, &entry) in pending.iter().enumerate() {
                let span = spans[at];
                (spans[count], entries[count]) = (span, entry);
                count += usize::from(span.start != DROPPED.start);
            }
        }
        if all_entries & 1 != 0 {
            for (span, entry) in spans[..count].iter_mut().zip(entries) {
                let prefix = (*entry & 1) * PREFIX.len() as u32;
                *span = Span { start: span.start - prefix, len: span.len + prefix };
            }
        }
        units.advance(count);
        keys.advance(count);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
