//! Replacing words by their forms: stems or lemmas, marked if negated.
//!
//! A form is decided once for each distinct word. Deciding may need the host,
//! which is slow to ask, so documents wait here as ids until a whole group of
//! them has been read.

use super::first_surrogate;
use super::negation::PREFIX;
use crate::intern::{NONE, PADDING, Span, Strings, WordTable, check_length};
use crate::memory::Scratch;
use crate::simd::Simd;
use crate::{Error, Result};

/// Past this many words all are forgotten, so that hashing needs bounded memory.
const MOST_WORDS: usize = 1 << 22;
const MOST_TEXT: usize = 1 << 28;

/// A stop word's form.
const DROPPED: Span = Span { start: 0, len: 0 };

/// Gives the form of each word.
pub type Rewrite<'a> = &'a (dyn Fn(&Strings) -> Result<Strings> + Sync);

pub(super) struct Forms {
    words: WordTable,
    /// By word id: its form in `text`, where the prefix stands before each.
    forms: Scratch<Span>,
    text: Scratch<u8>,
    pub has_surrogates: bool,
    /// How many times all words have been forgotten.
    pub era: usize,
    /// The words that still need a form, and their ids.
    undecided: Strings,
    undecided_ids: Scratch<u32>,
    /// The waiting words: twice the id, plus one if negated.
    pub waiting: Scratch<u32>,
    fresh: Vec<usize>,
}

impl Forms {
    pub fn new() -> Result<Self> {
        let (forms, text, undecided, undecided_ids, waiting, fresh) = Default::default();
        Ok(Self {
            words: WordTable::new()?,
            forms,
            text,
            has_surrogates: false,
            era: 0,
            undecided,
            undecided_ids,
            waiting,
            fresh,
        })
    }

    pub fn start_group(&mut self) -> Result<()> {
        if self.forms.len() > MOST_WORDS || self.text.len() > MOST_TEXT {
            *self = Self { era: self.era + 1, ..Self::new()? };
        }
        self.waiting.clear();
        Ok(())
    }

    /// Makes `words` wait, and returns their entries so that they can be marked.
    pub fn add(
        &mut self,
        text: &[u8],
        words: &[Span],
        stop_words: Option<&WordTable>,
        simd: Simd,
    ) -> Result<&mut [u32]> {
        let (first, known) = (self.waiting.len(), self.forms.len());
        let (ids, fresh) = (self.waiting.spare(words.len())?, &mut self.fresh);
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
            if stop_id == [NONE] {
                self.undecided.push(words[at].of(text))?;
                self.undecided_ids.push(self.forms.len() as u32)?;
            }
            self.forms.push(DROPPED)?;
        }
        self.waiting.advance(words.len());
        Ok(&mut self.waiting[first..])
    }

    pub fn decide(&mut self, rewrite: Rewrite) -> Result<()> {
        let words = std::mem::take(&mut self.undecided);
        let forms = if words.is_empty() { words } else { rewrite(&words)? };
        if forms.len() != self.undecided_ids.len() {
            return Err(Error::invalid(
                "A stemmer or lemmatizer must give one form for each word.",
            ));
        }
        self.has_surrogates |= first_surrogate(forms.parts().0).is_some();
        for (at, &id) in self.undecided_ids.iter().enumerate() {
            self.text.extend(PREFIX)?;
            let start = self.text.len();
            self.text.extend(forms.get(at))?;
            check_length(self.text.len())?;
            self.forms[id as usize] = Span::new(start, self.text.len());
        }
        self.undecided_ids.clear();
        self.text.spare(PADDING).map(drop)
    }

    pub fn text(&self) -> &[u8] {
        self.text.with_spare()
    }

    /// Appends the forms of waiting words, and their entries, without the stop words.
    pub fn append(
        &self,
        waiting: &[u32],
        units: &mut Scratch<Span>,
        keys: &mut Scratch<u32>,
    ) -> Result<()> {
        let (spans, entries, mut count) =
            (units.spare(waiting.len())?, keys.spare(waiting.len())?, 0);
        for &entry in waiting {
            let (form, prefix) =
                (self.forms[entry as usize >> 1], (entry & 1) * PREFIX.len() as u32);
            spans[count] = Span { start: form.start.wrapping_sub(prefix), len: form.len + prefix };
            entries[count] = entry;
            count += usize::from(form.start != DROPPED.start);
        }
        units.advance(count);
        keys.advance(count);
        Ok(())
    }
}
