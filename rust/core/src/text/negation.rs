//! Finding negation *scopes*: the stretches of text from a negator, such as "not", to the next
//! scope end, such as a full stop.
//!
//! Scopes are found in the text and not among the tokens, because most token patterns drop the
//! apostrophes and punctuation that open and close them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use super::TokenPattern;
use super::alphabet::is_word;
use super::normalize::Normalized;
use super::pattern::Scan;
use crate::Result;
use crate::intern::{Span, StringList, WordTable};
use crate::memory::{self, Scratch};
use crate::parallel::CancellationCheck;
use crate::simd::Simd;

pub(super) const PREFIX: &[u8] = b"NOT_";

/// Text that opens or closes a scope.
pub struct Cue {
    pub text: Vec<u8>,
    /// The end of `text`: a whole word, or one other character.
    pub last_piece: Vec<u8>,
    pub opens: bool,
    /// Whether it may start inside a word, as "n't" does.
    pub is_suffix: bool,
}

pub struct Negation {
    /// Splits text into *pieces*: whole words, and other characters one by one. A cue is looked up
    /// by its last piece.
    pieces: TokenPattern,
    last_pieces: WordTable,
    /// A quick filter before the table. For each first byte, it has a bit for the length (modulo
    /// 32) of every last piece that starts with that byte.
    lengths: [u32; 256],
    /// For each last piece's id, the cues that end with it. The first one that matches counts.
    cues: Vec<Vec<Cue>>,
    /// No last piece with this id or a higher one has a cue that opens a scope.
    opening: usize,
}

/// One document's scopes.
#[derive(Default)]
pub(super) struct Scopes {
    pub ranges: Scratch<Span>,
    /// The index of the first scope that a later token can still fall in.
    next: usize,
    pieces: Scratch<Span>,
    ids: Scratch<u32>,
}

impl Negation {
    pub fn new(mut all: Vec<Cue>) -> Result<Self> {
        // Of the cues that end at one place, a negator counts first, and then a longer one.
        all.sort_unstable_by_key(|cue| (!cue.opens, Reverse(cue.text.len())));
        let (mut last_pieces, mut ids) = (StringList::default(), HashMap::new());
        let mut cues = Vec::new();
        for cue in all {
            let id = *ids.entry(cue.last_piece.clone()).or_insert(cues.len());
            if id == cues.len() {
                last_pieces.push(&cue.last_piece)?;
                memory::push(&mut cues, Vec::new())?;
            }
            memory::push(&mut cues[id], cue)?;
        }
        let opening = cues
            .iter()
            .rposition(|cues| cues.iter().any(|cue| cue.opens))
            .map_or(0, |last| last + 1);
        let mut lengths = [0; 256];
        for piece in (0..last_pieces.len()).map(|at| last_pieces.get(at)) {
            piece.first().inspect(|&&first| lengths[usize::from(first)] |= 1 << (piece.len() % 32));
        }
        Ok(Self {
            pieces: TokenPattern::words_and_symbols(),
            last_pieces: WordTable::from_words(&last_pieces, |at| at as u32)?,
            lengths,
            cues,
            opening,
        })
    }

    pub(super) fn find(
        &self,
        document: &mut Normalized,
        scan: &mut Scan,
        simd: Simd,
        cancel: &CancellationCheck,
        scopes: &mut Scopes,
    ) -> Result<()> {
        let Scopes { ranges, next, pieces, ids } = scopes;
        ranges.clear();
        *next = 0;
        self.pieces.start(document, scan);
        let (text, mut opened, mut has_ended) = (document.text(), None, false);
        while !has_ended {
            pieces.clear();
            has_ended = self.pieces.advance(document, scan, simd, pieces)?;
            let (all, mut count) = (&mut pieces[..], 0);
            for at in 0..all.len() {
                let Span { start, len } = all[at];
                all[count] = all[at];
                count +=
                    (self.lengths[usize::from(text[start as usize])] >> (len % 32) & 1) as usize;
            }
            let ids = ids.reset(count)?;
            self.last_pieces.find_all(text, &pieces[..count], ids, simd);
            for (piece, &id) in pieces.iter().zip(&*ids) {
                // Outside a scope, only a cue that opens one matters.
                if opened.is_none() && id as usize >= self.opening {
                    continue;
                }
                let cues = self.cues.get(id as usize).map_or(&[][..], Vec::as_slice);
                match (
                    cues.iter()
                        .find_map(|cue| Some((cue.opens, cue.ending_at(document, piece.end())?))),
                    opened,
                ) {
                    (Some((true, cue)), None) => opened = Some(cue.end),
                    (Some((false, cue)), Some(start)) => {
                        ranges.push(Span::new(start, cue.start.max(start)))?;
                        opened = None;
                    }
                    _ => {}
                }
            }
            cancel.check(8 * pieces.len())?;
        }
        opened.map_or(Ok(()), |start| ranges.push(Span::new(start, document.len())))
    }
}

impl Cue {
    fn ending_at(&self, document: &Normalized, end: usize) -> Option<Range<usize>> {
        let (start, symbols) = (end.checked_sub(self.text.len())?, document.symbols());
        let splits_word = start > 0 && is_word(symbols[start - 1]) && is_word(symbols[start]);
        (document.text()[start..end] == self.text && (self.is_suffix || !splits_word))
            .then_some(start..end)
    }
}

impl Scopes {
    /// Returns the indices of those `tokens` that start in a scope and contain a word character.
    /// Calls must go through the document in order.
    pub fn negated(&mut self, document: &Normalized, tokens: &[Span]) -> Result<&[u32]> {
        self.ids.clear();
        while let Some(scope) = self.ranges.get(self.next) {
            let first = tokens.partition_point(|token| token.start < scope.start);
            for (at, token) in tokens.iter().enumerate().skip(first) {
                if token.start as usize >= scope.end() {
                    break;
                }
                if token.of(document.symbols()).iter().any(|&symbol| is_word(symbol)) {
                    self.ids.push(at as u32)?;
                }
            }
            if tokens.last().is_none_or(|last| (last.start as usize) < scope.end()) {
                break;
            }
            self.next += 1;
        }
        Ok(&self.ids)
    }
}

#[cfg(test)]
mod tests;
