//! Lowercasing and accent stripping. The same pass records each character's symbol, which is what
//! token patterns match.

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::alphabet::{Alphabet, CAPITAL_SIGMA, PAGE_LEN, Replacement};
use super::document::wrong_kind;
use super::{Document, LongText, utf8};
use crate::intern::{PADDING, Span, check_length};
use crate::memory::Scratch;
use crate::parallel::CancellationCheck;
use crate::simd::Simd;
use crate::{Error, Result};

/// The amount of input that is handled between two checks for buffer space and for cancellation.
const CHUNK: usize = 4096;

/// The number of characters of a long text that are fetched at once.
const PIECE: usize = 1 << 18;

/// ASCII is copied this many bytes at a time, even in a document that has other characters.
const RUN: usize = 16;

/// A normalised document, or several short ones with spaces between.
#[derive(Default)]
pub(crate) struct Normalized {
    text: Scratch<u8>,
    /// The symbol for each byte of `text`. It is unused for an ASCII document, whose bytes are
    /// their own symbols.
    symbols: Scratch<u8>,
    narrow: Scratch<u8>,
    /// The number of bytes in use after the end of the text: its padding, and then the copies that
    /// `prefixed` makes.
    used_after_end: usize,
    pub was_ascii: bool,
    pub has_surrogates: bool,
}

/// The unit in which a document is stored: a UTF-8 byte or a code point.
pub(super) trait CodeUnit: Copy + Into<u32> {
    fn decode(units: &[Self]) -> (u32, usize);
    fn starts_character(self) -> bool;
}

impl CodeUnit for u8 {
    #[inline(always)]
    fn decode(units: &[u8]) -> (u32, usize) {
        utf8::decode(units)
    }

    fn starts_character(self) -> bool {
        !utf8::is_continuation(self)
    }
}

impl CodeUnit for u32 {
    #[inline(always)]
    fn decode(units: &[u32]) -> (u32, usize) {
        (units[0], 1)
    }

    fn starts_character(self) -> bool {
        true
    }
}

#[inline(always)]
fn fold_case(byte: u8, lowercase: bool) -> u8 {
    byte | u8::from(lowercase & byte.is_ascii_uppercase()) << 5
}

/// Writes a byte for each unit: ASCII in its normal form, and anything else with its top bit set.
/// Returns all the bytes' bits together.
#[inline(always)]
fn narrow<U: CodeUnit>(units: &[U], bytes: &mut [u8], lowercase: bool) -> u8 {
    const STEP: usize = 32;
    let narrowed = |unit: U| fold_case(unit.into().min(0xFF) as u8, lowercase);
    let Some(last) = units.len().checked_sub(STEP) else {
        bytes.iter_mut().zip(units).for_each(|(byte, &unit)| *byte = narrowed(unit));
        return bytes[..units.len()].iter().fold(0, |all, byte| all | byte);
    };
    // The last step overlaps the one before it, so that a short text needs no slow loop at its end.
    let mut all_bits = [0; STEP];
    for start in (0..units.len()).step_by(STEP).map(|start| start.min(last)) {
        let (units, bytes) = (&units[start..start + STEP], &mut bytes[start..start + STEP]);
        for at in 0..STEP {
            bytes[at] = narrowed(units[at]);
            all_bits[at] |= bytes[at];
        }
    }
    all_bits.iter().fold(0, |all, byte| all | byte)
}

impl Normalized {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// The text and its padding, which starts with a space.
    pub fn text(&self) -> &[u8] {
        self.text.with_spare()
    }

    pub fn symbols(&self) -> &[u8] {
        if self.was_ascii { self.text() } else { self.symbols.with_spare() }
    }

    /// Sets `bit` in the symbols of the non-ASCII characters that `test` picks.
    pub fn mark(&mut self, bit: u8, test: impl Fn(u32) -> bool) {
        let mut at = 0;
        while at < self.symbols.len() {
            let (code_point, len) = utf8::decode(&self.text[at..]);
            if len > 1 && test(code_point) {
                self.symbols[at..at + len].iter_mut().for_each(|symbol| *symbol |= bit);
            }
            at += len;
        }
    }

    /// Writes `prefix` and a copy of `word` after the end of the text, and returns their span.
    pub fn prefixed(&mut self, prefix: &[u8], word: Span) -> Result<Span> {
        let start = self.len() + self.used_after_end;
        let end = start + prefix.len() + word.len as usize;
        check_length(end)?;
        self.used_after_end = end - self.len();
        self.text.spare(self.used_after_end + PADDING)?;
        let text = self.text.with_spare_mut();
        text[start..start + prefix.len()].copy_from_slice(prefix);
        text.copy_within(word.start as usize..word.end(), start + prefix.len());
        Ok(Span::new(start, end))
    }

    /// Replaces the text by that of a document.
    pub fn read(
        &mut self,
        document: Document,
        alphabet: &Alphabet,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        self.clear();
        self.append(document, alphabet, simd, cancel)?;
        self.pad()
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.symbols.clear();
        (self.was_ascii, self.has_surrogates) = (true, false);
    }

    pub fn append(
        &mut self,
        document: Document,
        alphabet: &Alphabet,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let start = self.len();
        match document {
            Document::Utf8(bytes) => self.append_utf8(bytes, alphabet, simd, cancel),
            Document::CodePoints(all) => self.append_units(all, alphabet, simd, cancel),
            Document::Long(text) => self.append_long(text, alphabet, simd, cancel),
            Document::Missing => Ok(()),
            Document::Tokens { .. } => Err(wrong_kind()),
        }?;
        if alphabet.composes && !self.was_ascii {
            self.compose(start, alphabet, simd, cancel)?;
        }
        Ok(())
    }

    /// Puts the text from `start` on in NFC. Unicode never changes how a character composes, so the
    /// host's tables are not needed for that.
    fn compose(
        &mut self,
        start: usize,
        alphabet: &Alphabet,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        // Nothing below U+0300 composes, and that is the first character to start with this byte.
        if self.text[start..].iter().fold(0, |most, &byte| byte.max(most)) < 0xCC {
            return Ok(());
        }
        let text = String::from_utf8_lossy(&self.text[start..]);
        if is_nfc_quick(text.chars()) == IsNormalized::Yes {
            return Ok(());
        }
        let mut composed: Vec<u32> = Vec::new();
        for character in text.nfc().map(u32::from) {
            // Lowercasing a Turkish capital leaves its dot on a letter that has one already.
            if character != 0x307 || composed.last() != Some(&'i'.into()) {
                crate::memory::push(&mut composed, character)?;
            }
            cancel.check(20)?;
        }
        self.text.truncate(start);
        self.symbols.truncate(start);
        self.append_units(&composed, alphabet, simd, cancel)
    }

    pub fn append_space(&mut self) -> Result<()> {
        self.text.push(b' ')?;
        if self.was_ascii { Ok(()) } else { self.symbols.push(b' ') }
    }

    /// Adds the padding that the text needs before it can be tokenized.
    pub fn pad(&mut self) -> Result<()> {
        self.used_after_end = PADDING + 1;
        self.text.spare(self.used_after_end)?[0] = b' ';
        self.symbols.spare(PADDING).map(drop)
    }

    fn append_utf8(
        &mut self,
        bytes: &[u8],
        alphabet: &Alphabet,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        check_length(bytes.len())?;
        let start = self.len();
        for chunk in bytes.chunks(CHUNK) {
            let (copy, lowercase) = (self.text.spare(chunk.len())?, alphabet.lowercase);
            let all_bits = simd.run(
                #[inline(always)]
                move || narrow(chunk, copy, lowercase),
            );
            if !all_bits.is_ascii() {
                str::from_utf8(bytes).map_err(|e| Error::invalid(format!("is not UTF-8: {e}")))?;
                self.text.truncate(start);
                return self.append_units(bytes, alphabet, simd, cancel);
            }
            self.text.advance(chunk.len());
            cancel.check(chunk.len())?;
        }
        if self.was_ascii { Ok(()) } else { self.symbols.extend(&self.text[start..]) }
    }

    fn append_long(
        &mut self,
        text: &dyn LongText,
        alphabet: &Alphabet,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let mut held = Scratch::default();
        for start in (0..text.length()).step_by(PIECE) {
            let earlier = held.len();
            text.append_to(&mut held, start..text.length().min(start + PIECE))?;
            for cut in (earlier + 1..held.len()).rev() {
                if alphabet.shields_sigmas(held[cut])? && alphabet.shields_sigmas(held[cut - 1])? {
                    self.append_units(&held[..cut], alphabet, simd, cancel)?;
                    held.drop_front(cut);
                    break;
                }
            }
            cancel.check(PIECE)?;
        }
        self.append_units(&held, alphabet, simd, cancel)
    }

    fn append_units<U: CodeUnit>(
        &mut self,
        units: &[U],
        alphabet: &Alphabet,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        if std::mem::take(&mut self.was_ascii) {
            self.symbols.extend(&self.text)?;
        }
        let mut at = 0;
        for (first, chunk) in (0..).step_by(CHUNK).zip(units.chunks(CHUNK)) {
            let (bytes, lowercase) = (self.narrow.reset(chunk.len() + RUN)?, alphabet.lowercase);
            bytes[chunk.len()..][..RUN].fill(0);
            simd.run(
                #[inline(always)]
                move || narrow(chunk, bytes, lowercase),
            );
            let end = first + chunk.len();
            while at < end {
                let room = 4 * (end - at) + 5 * RUN;
                let (text, symbols) = (self.text.spare(room)?, self.symbols.spare(room)?);
                let (stop, written) =
                    replace_plain(units, (first, &self.narrow), at, alphabet, text, symbols);
                self.text.advance(written);
                self.symbols.advance(written);
                cancel.check(stop - at + RUN)?;
                at = if stop < end {
                    stop + self.replace_special(units, stop, alphabet)?
                } else {
                    stop
                };
                check_length(self.len())?;
            }
        }
        Ok(())
    }

    /// The slow path, which can normalise any one character and loads its page if need be. Returns
    /// the character's length in `units`.
    fn replace_special<U: CodeUnit>(
        &mut self,
        units: &[U],
        at: usize,
        alphabet: &Alphabet,
    ) -> Result<usize> {
        let (mut code_point, len) = U::decode(&units[at..]);
        self.has_surrogates |= char::from_u32(code_point).is_none();
        if code_point == CAPITAL_SIGMA && alphabet.lowercase {
            let character =
                |at: usize| units[at].starts_character().then(|| U::decode(&units[at..]).0);
            if alphabet.next_is_cased((0..at).rev().filter_map(character))?
                && !alphabet.next_is_cased((at + len..units.len()).filter_map(character))?
            {
                code_point = 'ς'.into();
            }
        }
        let page = alphabet.page(code_point)?;
        let only = &page.replacements[code_point as usize % PAGE_LEN];
        let all =
            if only.is_special { page.expansion(code_point) } else { std::slice::from_ref(only) };
        for &Replacement { bytes, len, symbol, .. } in all {
            self.text.extend(&bytes[..len.into()])?;
            self.symbols.extend(&[symbol; 4][..len.into()])?;
        }
        Ok(len)
    }
}

/// The fast path. It normalises characters from `at` until the chunk ends, or until one is special
/// or has no loaded page. Returns where it stopped and how many bytes it wrote.
///
/// `narrow` has one byte for each unit of the chunk, which starts at `first`, followed by [`RUN`]
/// zeros. Its ASCII bytes are already normalised, and any other byte has its top bit set.
#[inline(always)]
fn replace_plain<U: CodeUnit>(
    units: &[U],
    (first, narrow): (usize, &[u8]),
    mut at: usize,
    alphabet: &Alphabet,
    text: &mut [u8],
    symbols: &mut [u8],
) -> (usize, usize) {
    let (end, mut written) = (first + narrow.len() - RUN, 0);
    while at < end {
        let run: [u8; RUN] = *narrow[at - first..].first_chunk().expect("padded");
        text[written..written + RUN].copy_from_slice(&run);
        symbols[written..written + RUN].copy_from_slice(&run);
        let others = u128::from_le_bytes(run) & u128::from_le_bytes([0x80; RUN]);
        if others == 0 {
            let len = RUN.min(end - at);
            (at, written) = (at + len, written + len);
            continue;
        }
        // Characters are looked up one by one from the first non-ASCII unit of these 16 to the
        // last.
        let (ascii, run_end) =
            (others.trailing_zeros() as usize / 8, at + RUN - others.leading_zeros() as usize / 8);
        (at, written) = (at + ascii, written + ascii);
        let room = written..written + 5 * RUN;
        let (text, symbols) = (&mut text[room.clone()], &mut symbols[room]);
        let (mut rest, after, mut offset) = (&units[at..], units.len().saturating_sub(run_end), 0);
        while rest.len() > after {
            let (code_point, len) = U::decode(rest);
            let page = alphabet.loaded_page(code_point);
            let replacement = page.map(|page| &page.replacements[code_point as usize % PAGE_LEN]);
            let Some(replacement) = replacement.filter(|replacement| !replacement.is_special)
            else {
                return (units.len() - rest.len(), written + offset);
            };
            // The offset is always below `4 * RUN`. The remainder tells the compiler so, which
            // removes the bounds checks.
            let place = offset % (4 * RUN);
            text[place..place + 4].copy_from_slice(&replacement.bytes);
            symbols[place..place + 4].fill(replacement.symbol);
            (rest, offset) = (&rest[len..], offset + usize::from(replacement.len));
        }
        (at, written) = (units.len() - rest.len(), written + offset);
    }
    (at, written)
}

#[cfg(test)]
mod tests;
