//! Matching token patterns with bitmasks. Only patterns whose matches are *runs*, the longest
//! stretches of one class of symbols, are supported. Others go to [`super::automaton`].

use std::ops::RangeInclusive;

use super::alphabet::{is_space, is_word};
use super::normalize::Normalized;
use super::utf8;
use crate::Result;
use crate::intern::{LOW_BYTES, Span};
use crate::memory::Scratch;
use crate::simd::{ByteSet, Simd};

/// The flag in the symbol of a non-ASCII character that the pattern lists explicitly.
pub(super) const LISTED: u8 = 4;

/// The number of 64-byte blocks that one step scans.
const BLOCKS: usize = 64;

/// What `\b` on both sides of a pattern does to a run.
#[derive(Clone)]
pub enum Edges {
    /// There is no `\b`: the token goes from the run's first head symbol to its end.
    Free,
    /// Runs hold only word characters, which are the given set. A run that touches another word
    /// character is not a token.
    Whole(ByteSet),
    /// Runs hold all word characters, which are the given set, and some others. Those others are
    /// trimmed from both ends.
    Trimmed(ByteSet),
}

#[derive(Clone)]
pub struct TokenPattern {
    /// The symbols that runs are made of.
    pub body: ByteSet,
    /// The symbols that may start a token, if not all of `body`.
    pub head: Option<ByteSet>,
    /// Symbols outside `body` whose characters are each a token on their own, called *singles*.
    pub single: Option<ByteSet>,
    /// The lengths that a token may have, in characters.
    pub length: RangeInclusive<usize>,
    pub edges: Edges,
    /// The non-ASCII characters that the pattern names, sorted and disjoint.
    pub listed: Vec<RangeInclusive<u32>>,
}

/// The position that a scan has reached in a document, and its buffers.
#[derive(Default)]
pub(super) struct Scan {
    block: usize,
    /// Whether the last byte was in a run, and whether it was in a single.
    carry: (u64, u64),
    /// Whether some run so far has a character of several bytes. It is noted only if tokens have a
    /// least length.
    has_wide_runs: bool,
    masks: Scratch<u64>,
    more_masks: Scratch<u64>,
    /// The positions at which runs start and end, alternating.
    edges: Scratch<u32>,
    /// A pattern with singles keeps starts and ends apart, because one token may start at the very
    /// position where another ends.
    starts: Scratch<u32>,
    ends: Scratch<u32>,
}

impl TokenPattern {
    /// The pattern `\w{shortest,}`.
    pub fn words(shortest: usize) -> Self {
        Self {
            body: ByteSet::of(is_word),
            head: None,
            single: None,
            length: shortest..=usize::MAX,
            edges: Edges::Free,
            listed: Vec::new(),
        }
    }

    /// The pattern `\w+|[^\w\s]`.
    pub fn words_and_symbols() -> Self {
        let single = ByteSet::of(|symbol| !is_word(symbol) && !is_space(symbol));
        Self { single: Some(single), ..Self::words(1) }
    }

    /// Whether no token can contain a space or a lower byte. If so, the text "a b" sorts as the
    /// pair (a, b) does, and can be split in only one way.
    pub(super) fn joins_unambiguously(&self) -> bool {
        let in_tokens = |byte| self.body.contains(byte) || self.is_single(byte);
        !(0..=b' ').any(in_tokens)
    }

    #[inline(always)]
    fn is_single(&self, symbol: u8) -> bool {
        self.single.as_ref().is_some_and(|single| single.contains(symbol))
    }

    pub(super) fn start(&self, document: &mut Normalized, scan: &mut Scan) {
        (scan.block, scan.carry, scan.has_wide_runs) = (0, (0, 0), false);
        scan.edges.clear();
        scan.starts.clear();
        if !self.listed.is_empty() {
            document.mark(LISTED, |code_point| {
                let nearest = self.listed.partition_point(|range| *range.end() < code_point);
                self.listed.get(nearest).is_some_and(|range| range.contains(&code_point))
            });
        }
    }

    /// Appends the next tokens, and returns whether the document has ended.
    pub(super) fn advance(
        &self,
        document: &Normalized,
        scan: &mut Scan,
        simd: Simd,
        tokens: &mut Scratch<Span>,
    ) -> Result<bool> {
        // One byte past the end is scanned, to close a run that reaches the end.
        let all_blocks = document.len() / 64 + 1;
        let blocks = scan.block..all_blocks.min(scan.block + BLOCKS);
        let (count, first, is_last) =
            (blocks.len(), blocks.start as u32 * 64, blocks.end == all_blocks);
        scan.block = blocks.end;

        let symbols = &document.symbols().as_chunks().0[blocks.clone()];
        let classify = |symbols, set, masks: &mut [u64]| {
            simd.classify(symbols, set, masks);
            if is_last {
                masks[count - 1] &= (1 << (document.len() % 64)) - 1;
            }
        };
        let (starts, ends) = scan.masks.reset(2 * count)?.split_at_mut(count);
        classify(symbols, &self.body, starts);
        if *self.length.start() > 1 {
            drop_lone_bits(starts, scan.carry.0);
            if !document.was_ascii && !scan.has_wide_runs {
                simd.classify(
                    &document.text().as_chunks().0[blocks.clone()],
                    utf8::continuations(),
                    ends,
                );
                scan.has_wide_runs =
                    starts.iter().zip(&*ends).any(|(runs, tails)| runs & tails != 0);
            }
        }
        for (start, end) in starts.iter_mut().zip(&mut *ends) {
            let (inside, after) = (*start, *start << 1 | scan.carry.0);
            (*start, *end, scan.carry.0) = (inside & !after, after & !inside, inside >> 63);
        }
        let append_positions = |masks: &[u64], positions: &mut Scratch<u32>| {
            let found = simd.positions(masks, first, positions.spare(count * 64)?);
            positions.advance(found);
            Result::Ok(())
        };
        if let Some(single) = &self.single {
            let (singles, tails) = scan.more_masks.reset(2 * count)?.split_at_mut(count);
            classify(symbols, single, singles);
            classify(&document.text().as_chunks().0[blocks], utf8::continuations(), tails);
            for block in 0..count {
                starts[block] |= singles[block] & !tails[block];
                ends[block] |= (singles[block] << 1 | scan.carry.1) & !tails[block];
                scan.carry.1 = singles[block] >> 63;
            }
            scan.ends.clear();
            append_positions(starts, &mut scan.starts)?;
            append_positions(ends, &mut scan.ends)?;
            let runs = scan.edges.reset(2 * scan.ends.len())?.as_chunks_mut().0;
            for (run, (&start, &end)) in runs.iter_mut().zip(scan.starts.iter().zip(&*scan.ends)) {
                *run = [start, end];
            }
            scan.starts.drop_front(scan.ends.len());
        } else {
            starts.iter_mut().zip(ends).for_each(|(starts, ends)| *starts |= *ends);
            append_positions(starts, &mut scan.edges)?;
        }

        let runs = scan.edges.as_chunks().0;
        let kept = tokens.spare(runs.len())?;
        let kept = simd.run(
            #[inline(always)]
            || self.select(document, runs, scan.has_wide_runs, kept),
        );
        tokens.advance(kept);
        scan.edges.drop_front(2 * runs.len());
        Ok(is_last)
    }

    /// Writes the tokens among the runs, and returns how many there are.
    #[inline(always)]
    fn select(
        &self,
        document: &Normalized,
        edges: &[[u32; 2]],
        are_wide: bool,
        tokens: &mut [Span],
    ) -> usize {
        let runs = edges.iter().map(|&[start, end]| Span { start, len: end - start });
        let (text, symbols) = (document.text(), &document.symbols()[..document.len()]);
        let (shortest, longest) = (*self.length.start(), *self.length.end());
        let runs_are_tokens = matches!(self.edges, Edges::Free)
            && self.head.is_none()
            && (self.single.is_none() || shortest == 1)
            && longest == usize::MAX;
        if runs_are_tokens {
            // Usually every run is long enough. This loop assumes so, which lets it vectorise, and
            // the result is checked afterwards.
            let mut least = u32::MAX;
            for (token, run) in tokens.iter_mut().zip(runs.clone()) {
                (*token, least) = (run, least.min(run.len));
            }
            let widest = if are_wide { 4 } else { 1 };
            if least as usize > shortest.saturating_sub(1).saturating_mul(widest) {
                return edges.len();
            }
        }
        let mut kept = 0;
        if runs_are_tokens && shortest == 2 {
            for run in runs {
                tokens[kept] = run;
                kept += usize::from(run.len as usize > utf8::width(text[run.start as usize]));
            }
        } else {
            for run in runs {
                let is_single = self.is_single(symbols[run.start as usize]);
                let token =
                    if is_single | runs_are_tokens { run } else { self.narrow(run, symbols) };
                tokens[kept] = token;
                kept += usize::from(is_single | self.length.contains(&characters(token, text)));
            }
        }
        kept
    }

    /// The part of `run` that the head and the edges allow, which may be empty.
    #[inline(always)]
    fn narrow(&self, run: Span, symbols: &[u8]) -> Span {
        let (start, end) = (run.start as usize, run.end());
        let first_of =
            |set: &ByteSet| (start..end).find(|&at| set.contains(symbols[at])).unwrap_or(end);
        match &self.edges {
            Edges::Free => Span::new(self.head.as_ref().map_or(start, first_of), end),
            Edges::Whole(word) => {
                let is_word =
                    |at: usize| symbols.get(at).is_some_and(|&symbol| word.contains(symbol));
                let is_token = !is_word(start.wrapping_sub(1))
                    && !is_word(end)
                    && self.head.as_ref().is_none_or(|head| head.contains(symbols[start]));
                Span::new(start, if is_token { end } else { start })
            }
            Edges::Trimmed(word) => {
                let start = first_of(word);
                let last = (start..end).rfind(|&at| word.contains(symbols[at]));
                Span::new(start, last.map_or(start, |last| last + 1))
            }
        }
    }
}

/// Clears runs that are one byte long. A run at the very end stays, because it may continue in the
/// next step.
#[inline(always)]
fn drop_lone_bits(masks: &mut [u64], mut before: u64) {
    for at in 0..masks.len() {
        let (mask, after) = (masks[at], masks.get(at + 1).map_or(1, |next| next & 1));
        masks[at] &= mask << 1 | before | mask >> 1 | after << 63;
        before = mask >> 63;
    }
}

/// Counts the characters of a token.
#[inline(always)]
fn characters(token: Span, text: &[u8]) -> usize {
    let tails = match LOW_BYTES.get(token.len as usize) {
        Some(mask) => {
            let bytes = u128::from_le_bytes(token.front(text)) & mask;
            (bytes & !(bytes << 1) & u128::from_le_bytes([0x80; 16])).count_ones() as usize
        }
        None => token.of(text).iter().filter(|&&byte| utf8::is_continuation(byte)).count(),
    };
    token.len as usize - tails
}

#[cfg(test)]
mod tests;
