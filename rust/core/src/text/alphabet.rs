//! Character tables, which say how each character is normalised and what kind it is.
//!
//! Unicode tables differ by version, so these are not compiled in. They are fetched from the host a
//! page at a time, when text first needs them.
//!
//! Token patterns never look at characters, only at *symbols*, of which there is one for each byte
//! of text. An ASCII character is its own symbol. Every byte of any other character has the symbol
//! `0x80` plus its kind (0 other, 1 space, 2 digit, 3 the rest of `\w`), perhaps with the flag
//! [`MARK`] or [`IDEOGRAPH`].

use once_cell::race::OnceBox;

use super::utf8;
use crate::{Error, Result};

pub const PAGE_LEN: usize = 128;
const PAGES: usize = 0x11_0000 / PAGE_LEN;
pub(crate) const SPACE_SYMBOL: u8 = 0x81;
pub(crate) const DIGIT_SYMBOL: u8 = 0x82;
pub(crate) const LETTER_SYMBOL: u8 = 0x83;
pub(super) const CAPITAL_SIGMA: u32 = 0x3A3;
const CASED: u8 = 1;
const CASE_IGNORABLE: u8 = 2;
/// The flag for a combining mark or a joiner.
pub(crate) const MARK: u8 = 8;
/// The flag for a Chinese or Japanese letter.
pub(super) const IDEOGRAPH: u8 = 16;

/// Every symbol that a character beyond ASCII can have.
pub(super) const KINDS: [u8; 6] =
    [0x80, SPACE_SYMBOL, DIGIT_SYMBOL, LETTER_SYMBOL, 0x80 | MARK, LETTER_SYMBOL | IDEOGRAPH];

/// Whether the symbol matches Python's `\s`.
pub(super) fn is_space(symbol: u8) -> bool {
    matches!(symbol, b'\t'..=b'\r' | 0x1C..=b' ' | SPACE_SYMBOL)
}

/// Whether the symbol matches Python's `\w`.
#[inline(always)]
pub(super) fn is_word(symbol: u8) -> bool {
    symbol.is_ascii_alphanumeric() || symbol == b'_' || symbol & 0x82 == 0x82
}

/// A page of characters after lowercasing and accent stripping.
pub struct Mapping {
    /// The normalised characters, one after another.
    pub text: Vec<u8>,
    /// The symbol of each character of `text`.
    pub symbols: Vec<u8>,
    /// How many characters of `text` each character of the page became.
    pub lengths: Vec<u8>,
}

/// The host's Unicode tables. Each method describes the page that starts at code point `first`.
pub trait CharacterSource: Send + Sync {
    fn mapping(&self, first: u32) -> Result<Mapping>;
    /// Returns, for each character, 2 if it is case-ignorable, 1 if it is otherwise cased, or else
    /// 0. These decide whether a sigma ends a word.
    fn casing(&self, first: u32) -> Result<Vec<u8>>;
}

/// The normalised form of one character.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
pub(super) struct Replacement {
    pub bytes: [u8; 4],
    pub len: u8,
    pub symbol: u8,
    /// Whether the character needs the slow path: it becomes several characters, depends on its
    /// neighbours, or is a surrogate.
    pub is_special: bool,
}

pub(super) struct Page {
    pub replacements: [Replacement; PAGE_LEN],
    /// The characters that each special one becomes.
    expansions: Vec<Vec<Replacement>>,
}

impl Page {
    fn new(first: u32, mapping: &Mapping) -> Option<Self> {
        let (mut text, mut symbols) = (&mapping.text[..], mapping.symbols.iter());
        let mut page = Self {
            replacements: [Replacement::default(); PAGE_LEN],
            expansions: vec![Vec::new(); PAGE_LEN],
        };
        for (offset, code_point) in (first..).take(PAGE_LEN).enumerate() {
            let is_special = *mapping.lengths.get(offset)? > 1
                || code_point == CAPITAL_SIGMA
                || char::from_u32(code_point).is_none();
            for _ in 0..mapping.lengths[offset] {
                let character = text.split_off(..utf8::width(*text.first()?).min(4))?;
                let replacement = &mut page.replacements[offset];
                replacement.bytes[..character.len()].copy_from_slice(character);
                (replacement.len, replacement.symbol) = (character.len() as u8, *symbols.next()?);
                if is_special {
                    page.expansions[offset].push(*replacement);
                }
            }
            page.replacements[offset].is_special = is_special;
        }
        Some(page)
    }

    pub fn expansion(&self, code_point: u32) -> &[Replacement] {
        &self.expansions[code_point as usize % PAGE_LEN]
    }
}

/// The character tables for one choice of lowercasing and accent stripping. Pages are published
/// without a lock, because a lock held during a `fork` would never be released in the child.
pub struct Alphabet {
    pub(super) lowercase: bool,
    /// Whether letters and their marks are composed, as in NFC, once each has been mapped.
    pub(super) composes: bool,
    source: Box<dyn CharacterSource>,
    pages: Vec<OnceBox<Page>>,
    casings: Vec<OnceBox<Vec<u8>>>,
}

impl Alphabet {
    pub fn new(lowercase: bool, source: Box<dyn CharacterSource>) -> Self {
        let (pages, casings) = (0..PAGES).map(|_| (OnceBox::new(), OnceBox::new())).unzip();
        Self { lowercase, composes: false, source, pages, casings }
    }

    /// The tables for the standard tokenizer. `source` must leave its own results as they are.
    pub fn standard(lowercase: bool, source: Box<dyn CharacterSource>) -> Self {
        Self { composes: true, ..Self::new(lowercase, source) }
    }

    #[inline(always)]
    pub(super) fn loaded_page(&self, code_point: u32) -> Option<&Page> {
        self.pages.get(code_point as usize / PAGE_LEN)?.get()
    }

    pub(super) fn page(&self, code_point: u32) -> Result<&Page> {
        let (slot, first) = slot_of(&self.pages, code_point)?;
        slot.get_or_try_init(|| {
            let page = Page::new(first, &self.source.mapping(first)?);
            page.map(Box::new).ok_or_else(|| Error::invalid("met an incomplete character table"))
        })
    }

    /// Whether well-formed text has a character of `\w`. The alphabet must change no character.
    pub fn has_word(&self, mut text: &[u8]) -> Result<bool> {
        while !text.is_empty() {
            let (code_point, len) = utf8::decode(text);
            if is_word(self.page(code_point)?.replacements[code_point as usize % PAGE_LEN].symbol) {
                return Ok(true);
            }
            text = &text[len..];
        }
        Ok(false)
    }

    /// Whether the first of `code_points` that is not case-ignorable is cased.
    pub(super) fn next_is_cased(&self, code_points: impl Iterator<Item = u32>) -> Result<bool> {
        for code_point in code_points {
            match self.casing(code_point)? {
                CASE_IGNORABLE => {}
                other => return Ok(other == CASED),
            }
        }
        Ok(false)
    }

    /// Whether a text can be cut between two of these characters without changing how any sigma in
    /// it is lowercased.
    pub(super) fn shields_sigmas(&self, code_point: u32) -> Result<bool> {
        Ok(code_point != CAPITAL_SIGMA && self.casing(code_point)? != CASE_IGNORABLE)
    }

    fn casing(&self, code_point: u32) -> Result<u8> {
        let (slot, first) = slot_of(&self.casings, code_point)?;
        let casing = slot.get_or_try_init(|| self.source.casing(first).map(Box::new))?;
        Ok(casing.get((code_point - first) as usize).copied().unwrap_or(0))
    }
}

fn slot_of<T>(slots: &[T], code_point: u32) -> Result<(&T, u32)> {
    let slot = slots.get(code_point as usize / PAGE_LEN);
    let slot = slot.ok_or_else(|| Error::invalid("has a character beyond U+10FFFF"))?;
    Ok((slot, code_point - code_point % PAGE_LEN as u32))
}
