//! The whole way from a document to windows of its units.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::letters::Letters;
use super::normalize::Normalized;
use super::pattern::Scan;
use super::{Alphabet, Span, TokenPattern, Window};
use crate::memory::Scratch;
use crate::parallel::Pulse;
use crate::simd::{Simd, prefetch};
use crate::vocab::{NONE, WordTable};
use crate::{Error, Result};

/// Units in a window, beyond its overlap: few enough to stay in the cache.
const WINDOW: usize = 2048;

#[derive(Clone, Copy)]
pub enum Document<'a> {
    /// Checked when read, and refused if it is not UTF-8.
    Utf8(&'a [u8]),
    CodePoints(&'a [u32]),
    /// Already cut up by the host. `text` ends with [`super::PADDING`].
    Tokens {
        text: &'a [u8],
        tokens: &'a [Span],
        has_surrogates: bool,
    },
    Missing,
}

impl Document<'_> {
    /// Roughly its bytes, for sharing out work.
    pub fn size(&self) -> usize {
        match self {
            Self::Utf8(bytes) => bytes.len(),
            Self::CodePoints(code_points) => code_points.len(),
            Self::Tokens { tokens, .. } => 4 * tokens.len(),
            Self::Missing => 0,
        }
    }

    /// Starts loading the front of the text, which may lie anywhere in memory.
    pub fn prefetch(&self) {
        if let Self::Utf8(bytes) = self {
            bytes.iter().step_by(64).take(16).for_each(prefetch);
        }
    }
}

/// What n-grams are made of.
pub enum Unit {
    Word(Box<TokenPattern>),
    Character,
    /// Characters, within words padded by a space on each side.
    CharacterInWord,
    /// Tokens that the host supplies.
    Token,
}

pub struct Analyzer {
    alphabet: Arc<Alphabet>,
    unit: Unit,
    orders: RangeInclusive<usize>,
    stop_words: Option<WordTable>,
}

/// One thread's buffers.
#[derive(Default)]
pub struct Workspace {
    document: Normalized,
    scan: Scan,
    units: Scratch<Span>,
    stop_ids: Scratch<u32>,
    /// The units met so far, and how many of them were not stop words.
    pub found: usize,
    pub kept: usize,
}

impl Analyzer {
    pub fn new(
        alphabet: Arc<Alphabet>,
        unit: Unit,
        orders: RangeInclusive<usize>,
        stop_words: Option<WordTable>,
    ) -> Result<Self> {
        if orders.is_empty() || *orders.start() == 0 {
            return Err(Error::invalid("n-gram orders must start at 1 or more"));
        }
        Ok(Self { alphabet, unit, orders, stop_words })
    }

    /// The separator, if an n-gram can be known by the ids of its units.
    /// Otherwise, only its text tells which term it is and where it sorts.
    pub fn chain_separator(&self) -> Option<&'static [u8]> {
        let chains = match &self.unit {
            _ if *self.orders.end() == 1 => false,
            Unit::Word(pattern) => pattern.joins_unambiguously(),
            Unit::Character => true,
            // From order 4, a padded word can be too short for any n-gram.
            Unit::CharacterInWord => *self.orders.start() <= 3,
            Unit::Token => false,
        };
        chains.then_some(self.separator())
    }

    fn separator(&self) -> &'static [u8] {
        match self.unit {
            Unit::Word(_) | Unit::Token => b" ",
            Unit::Character | Unit::CharacterInWord => b"",
        }
    }

    /// Roughly the nanoseconds that a byte of text takes.
    pub fn work_per_byte(&self) -> usize {
        let per_order = if self.separator().is_empty() { 10 } else { 2 };
        per_order * (*self.orders.end()).min(16)
    }

    /// Calls `take` with each window of `document` in turn.
    pub fn analyze(
        &self,
        document: Document,
        workspace: &mut Workspace,
        simd: Simd,
        pulse: &Pulse,
        mut take: impl FnMut(&Window) -> Result<()>,
    ) -> Result<()> {
        let Workspace { document: normalized, scan, units, stop_ids, found, kept } = workspace;
        match document {
            Document::Missing => return Ok(()),
            Document::Tokens { .. } => {}
            Document::Utf8(bytes) => normalized.read_utf8(bytes, &self.alphabet, simd, pulse)?,
            Document::CodePoints(all) => normalized.read(all, &self.alphabet, simd, pulse)?,
        }
        if let Unit::Word(pattern) = &self.unit {
            pattern.start(normalized, scan);
        }
        let (text, mut given, has_surrogates) = match (document, &self.unit) {
            (Document::Tokens { text, tokens, has_surrogates }, Unit::Token) => {
                (text, tokens, has_surrogates)
            }
            (Document::Tokens { .. }, _) | (_, Unit::Token) => {
                return Err(Error::invalid("is not of the kind that the analyzer reads"));
            }
            _ => (normalized.text(), &[][..], normalized.has_surrogates),
        };

        let overlap = *self.orders.end();
        let mut letters = Letters::default();
        units.clear();
        loop {
            let seen = units.len();
            let has_ended = match &self.unit {
                Unit::Word(pattern) => pattern.advance(normalized, scan, simd, units)?,
                Unit::Character => letters.advance(normalized, units)?,
                Unit::CharacterInWord => letters.advance_in_words(normalized, units)?,
                Unit::Token => {
                    units.extend(given.split_off(..given.len().min(WINDOW)).unwrap_or_default())?;
                    given.is_empty()
                }
            };
            *found += units.len() - seen;
            if let Some(stop_words) = &self.stop_words {
                let ids = stop_ids.reset(units.len() - seen)?;
                stop_words.find_all(text, &units[seen..], ids);
                let (fresh, mut count) = (&mut units[seen..], 0);
                for (at, &id) in ids.iter().enumerate() {
                    fresh[count] = fresh[at];
                    count += usize::from(id == NONE);
                }
                units.truncate(seen + count);
            }
            *kept += units.len() - seen;
            pulse.beat(WINDOW)?;

            let owned = if has_ended { units.len() } else { units.len().saturating_sub(overlap) };
            if has_ended || owned >= WINDOW {
                take(&Window {
                    text,
                    units,
                    owned,
                    has_gaps: matches!(self.unit, Unit::CharacterInWord),
                    has_surrogates,
                    orders: self.orders.clone(),
                    separator: self.separator(),
                })?;
                units.drop_front(owned);
            }
            if has_ended {
                return Ok(());
            }
        }
    }
}
