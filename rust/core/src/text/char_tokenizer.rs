//! Splitting a document into characters, for `char` and `char_wb` n-grams.

use once_cell::race::OnceBox;

use super::alphabet::is_space;
use super::normalize::Normalized;
use super::utf8;
use crate::intern::Span;
use crate::memory::Scratch;
use crate::simd::{ByteSet, Simd};
use crate::{Result, bits};

/// The number of 64-byte blocks that one step handles.
const BLOCKS: usize = 32;

/// The number of characters that are copied at once, which is enough for most words.
const COPY: usize = 16;

/// The symbols that match Python's `\s`, which has four more control characters than Rust's
/// whitespace.
fn spaces() -> &'static ByteSet {
    static SET: OnceBox<ByteSet> = OnceBox::new();
    SET.get_or_init(|| Box::new(ByteSet::of(is_space)))
}

/// The position reached in a document. Both `advance` methods append the next units, and return
/// whether the document has ended.
#[derive(Default)]
pub(super) struct CharTokenizer {
    at: usize,
    after_space: bool,
    in_word: bool,
    starts: Scratch<u32>,
    /// The characters of the current step, and the indices of those that are whitespace.
    all: Scratch<Span>,
    spaces: Scratch<u32>,
}

impl CharTokenizer {
    pub fn rewind(&mut self) {
        (self.at, self.after_space, self.in_word) = (0, false, false);
    }

    /// Appends every character, but replaces each run of two or more whitespace characters by one
    /// space.
    #[inline(always)]
    pub fn advance(
        &mut self,
        document: &Normalized,
        simd: Simd,
        units: &mut Scratch<Span>,
    ) -> Result<bool> {
        let has_ended = self.find_characters(document, simd)?;
        let (len, symbols, all) = (document.len(), document.symbols(), self.all.with_spare());
        let (spare, mut count, mut from) = (units.spare(self.all.len() + COPY)?, 0, 0);
        for &space in self.spaces.iter() {
            let (space, next) = (space as usize, all[space as usize].end());
            count += copy(&all[from..], space - from, &mut spare[count..]);
            let starts_run = (next < len) & spaces().contains(symbols[next]);
            spare[count] = if starts_run { Span::new(len, len + 1) } else { all[space] };
            count += usize::from((space > from) | !self.after_space);
            (from, self.after_space) = (space + 1, true);
        }
        count += copy(&all[from..], self.all.len() - from, &mut spare[count..]);
        self.after_space &= from == self.all.len();
        units.advance(count);
        Ok(has_ended)
    }

    /// Appends, for each word, an empty span that marks the gap before it, a space, its characters
    /// and another space.
    #[inline(always)]
    pub fn advance_in_words(
        &mut self,
        document: &Normalized,
        simd: Simd,
        units: &mut Scratch<Span>,
    ) -> Result<bool> {
        let has_ended = self.find_characters(document, simd)?;
        let (len, all, last) = (document.len(), self.all.with_spare(), self.all.len());
        let (gap, space) = (Span::new(len, len), Span::new(len, len + 1));
        let (spare, mut count, mut from) = (units.spare(3 * last + 3 + COPY)?, 0, 0);
        self.spaces.push(last as u32)?;
        for end in self.spaces.iter().map(|&end| end as usize) {
            spare[count..count + 2].copy_from_slice(&[gap, space]);
            count += 2 * usize::from((end > from) & !self.in_word);
            count += copy(&all[from..], end - from, &mut spare[count..]);
            let (has_chars, may_go_on) = (self.in_word | (end > from), (end == last) & !has_ended);
            spare[count] = space;
            count += usize::from(has_chars & !may_go_on);
            (from, self.in_word) = (end + 1, has_chars & may_go_on);
        }
        units.advance(count);
        Ok(has_ended)
    }

    /// Finds the characters that start in the next step, and returns whether it is the last step.
    #[inline(always)]
    fn find_characters(&mut self, document: &Normalized, simd: Simd) -> Result<bool> {
        let (first, text) = (self.at, document.text());
        self.at = document.len().min(first + 64 * BLOCKS);
        let blocks = first / 64..self.at.div_ceil(64);
        let (mut leads, mut are_spaces) = ([0; BLOCKS], [0; BLOCKS]);
        let leads = &mut leads[..blocks.len()];
        simd.classify(&text.as_chunks().0[blocks.clone()], utf8::continuations(), leads);
        simd.classify(&document.symbols().as_chunks().0[blocks], spaces(), &mut are_spaces);
        leads.iter_mut().for_each(|mask| *mask = !*mask);
        if let Some(mask) = leads.last_mut() {
            *mask &= u64::MAX >> (self.at.wrapping_neg() % 64);
        }

        let starts = self.starts.reset(64 * leads.len() + 1)?;
        let count = simd.positions(leads, first as u32, starts);
        if let Some(&last) = starts[..count].last() {
            starts[count] = last + utf8::width(text[last as usize]) as u32;
        }
        let all = self.all.reset(count)?;
        for ((span, &start), &end) in all.iter_mut().zip(&*starts).zip(&starts[1..]) {
            *span = Span { start, len: end - start };
        }
        self.all.spare(COPY)?;

        let (places, mut found, mut before) = (self.spaces.reset(count)?, 0, 0);
        for (&leads, are_spaces) in leads.iter().zip(are_spaces) {
            for at in bits::ones(leads & are_spaces) {
                places[found] = before + (leads & ((1 << at) - 1)).count_ones();
                found += 1;
            }
            before += leads.count_ones();
        }
        self.spaces.truncate(found);
        Ok(self.at == document.len())
    }
}

/// Copies `len` characters and returns `len`. It may also overwrite up to [`COPY`] places after
/// them, since a copy of fixed size is faster.
#[inline(always)]
fn copy(chars: &[Span], len: usize, to: &mut [Span]) -> usize {
    to[..COPY].copy_from_slice(&chars[..COPY]);
    if len > COPY {
        to[..len].copy_from_slice(&chars[..len]);
    }
    len
}

#[cfg(test)]
mod tests;
