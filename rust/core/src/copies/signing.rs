//! The pass that makes each document's signature.

use super::signature::{self, Signature, Sketches};
use crate::bits::{self, GROUP};
use crate::hashing::{absorb, hash_bytes};
use crate::memory::Scratch;
use crate::parallel::{CancellationCheck, Padded, ThreadPool};
use crate::simd::Simd;
use crate::text::{
    Alphabet, DIGIT_SYMBOL, Document, LETTER_SYMBOL, MARK, Normalized, SPACE_SYMBOL, utf8,
};
use crate::{Result, memory};

/// The amount of a text that is handled between two checks for cancellation.
const CHUNK: usize = 1 << 16;

/// The fixed cost of a document, expressed as a number of bytes of text.
const DOCUMENT_OVERHEAD: usize = 64;

/// In a text with no letters, this many characters count as one letter. There are so few digits
/// that short numbers would otherwise all be near-copies of each other.
const CHARACTERS_PER_LETTER: usize = 4;

/// A text of coded words has at least one digit in this many bytes.
const BYTES_PER_DIGIT: usize = 32;

pub struct Signing<'a> {
    alphabet: &'a Alphabet,
    signers: Vec<Padded<Signer>>,
    signatures: Vec<Signature>,
}

impl<'a> Signing<'a> {
    /// The alphabet should lowercase.
    pub fn new(alphabet: &'a Alphabet) -> Self {
        Self { alphabet, signers: Vec::new(), signatures: Vec::new() }
    }

    /// Reads the next batch. The calling thread also runs `side_task`.
    pub fn read(
        &mut self,
        pool: &ThreadPool,
        batch: &[Document],
        side_task: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (first, alphabet, simd) = (self.signatures.len(), self.alphabet, pool.simd);
        let mut bytes_before = memory::with_capacity(batch.len() + 1)?;
        bytes_before.push(0);
        for (at, document) in batch.iter().enumerate() {
            bytes_before.push(bytes_before[at] + document.size() + DOCUMENT_OVERHEAD);
        }
        let (ranges, threads) = pool.ranges(batch.len(), |at| bytes_before[at]);
        self.signers.resize_with(threads.max(self.signers.len()), || Padded(Signer::default()));
        self.signatures.try_reserve(batch.len())?;
        self.signatures.resize(first + batch.len(), bytemuck::Zeroable::zeroed());
        let places = memory::split(&mut self.signatures[first..], ranges.iter().map(|r| r.len()));
        let sign = |Padded(signer): &mut Padded<Signer>,
                    (start, places): (usize, &mut [Signature]),
                    cancel: &CancellationCheck| {
            for (at, place) in (start..).zip(places) {
                batch.get(at + 1).inspect(|next| next.prefetch());
                let signature = simd.run(
                    #[inline(always)]
                    || signer.sign(batch[at], alphabet, simd, cancel),
                );
                *place = signature.map_err(|error| error.in_row(first + at))?;
            }
            Ok(())
        };
        let tasks = ranges.iter().map(|range| range.start).zip(places);
        pool.run_with_side_task(side_task, &mut self.signers[..threads], tasks, sign).map(drop)
    }

    /// Returns the signatures, one after another.
    pub fn finish(self) -> Vec<u64> {
        bytemuck::cast_vec(self.signatures)
    }
}

/// One thread's buffers.
#[derive(Default)]
struct Signer {
    lowercased: Normalized,
    /// The characters by which the text is compared.
    kept: Scratch<u8>,
    exact: Scratch<u8>,
    code_points: Scratch<u32>,
}

/// Whether a symbol is that of a letter or a mark.
#[inline(always)]
fn is_letter(symbol: u8) -> bool {
    symbol.is_ascii_alphabetic()
        | (symbol & LETTER_SYMBOL == LETTER_SYMBOL)
        | (symbol == 0x80 | MARK)
}

#[inline(always)]
fn is_digit(symbol: u8) -> bool {
    symbol.is_ascii_digit() | (symbol == DIGIT_SYMBOL)
}

/// A bit for each of the first `len` symbols that passes the test.
#[inline(always)]
fn mask_of(symbols: &[u8; GROUP], len: usize, test: impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0; GROUP];
    for (flag, &symbol) in flags.iter_mut().zip(symbols) {
        *flag = u8::from(test(symbol));
    }
    bits::mask(&flags) & u64::MAX >> GROUP.saturating_sub(len)
}

/// Whether most words mix letters and digits, as in "w12 w873". The digits then spell the words.
#[inline(always)]
fn has_coded_words(text: &Normalized) -> bool {
    // Sums of single bytes fill the SIMD lanes.
    let (len, mut digits) = (text.len(), 0);
    for block in text.symbols()[..len].chunks(3 * GROUP) {
        digits +=
            usize::from(block.iter().fold(0, |sum, &symbol| sum + u8::from(is_digit(symbol))));
    }
    // Prose has few digits for its length, which spares it the pass over its words.
    if digits * BYTES_PER_DIGIT < len {
        return false;
    }
    let (mut carries, mut lead) = ([0; 4], 0);
    let mut count_words = |visible: u64, kinds: [u64; 4]| {
        // Adding some of a word's bits to all of them carries into the place after the word.
        let [any, letters, digits, others] = std::array::from_fn(|at| {
            let sum = u128::from(visible) + u128::from(kinds[at] & visible) + carries[at];
            carries[at] = sum >> GROUP;
            sum as u64 & !visible
        });
        // Only ASCII counts, because in a script without spaces a whole sentence is one such word.
        let coded = letters & digits & !others;
        lead += 2 * i64::from(coded.count_ones()) - i64::from(any.count_ones());
    };
    for (start, symbols) in (0..len).step_by(GROUP).zip(text.symbols().as_chunks().0) {
        let visible = mask_of(symbols, len - start, is_visible);
        let letters = mask_of(symbols, GROUP, |symbol| symbol.is_ascii_alphabetic());
        let digits = mask_of(symbols, GROUP, |symbol| symbol.is_ascii_digit());
        let others = mask_of(symbols, GROUP, |symbol| !symbol.is_ascii());
        count_words(visible, [visible, letters, digits, others]);
    }
    count_words(0, [0; 4]);
    lead > 0
}

#[inline(always)]
fn is_visible(symbol: u8) -> bool {
    symbol > b' ' && symbol != SPACE_SYMBOL
}

fn is_digit_or_emoji(symbol: u8) -> bool {
    is_visible(symbol) && !symbol.is_ascii_punctuation()
}

impl Signer {
    #[inline(always)]
    fn sign(
        &mut self,
        document: Document,
        alphabet: &Alphabet,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<Signature> {
        self.lowercased.read(document, alphabet, simd, cancel)?;
        let is_coded = has_coded_words(&self.lowercased);
        let mut hash =
            self.keep(|symbol| is_letter(symbol) | is_coded & is_digit(symbol), simd, cancel)?;
        let has_letters = !self.kept.is_empty();
        for test in [is_digit_or_emoji, is_visible] {
            if self.kept.is_empty() {
                hash = self.keep(test, simd, cancel)?;
            }
        }
        let (mut sketches, length) = (Sketches::new(), self.kept.len());
        self.kept.spare(GROUP + 3)?;
        for start in (0..length).step_by(GROUP) {
            let block = self.kept.with_spare()[start..].first_chunk().expect("padded");
            sketches.add(block, length - start);
            cancel.check(GROUP)?;
        }
        let (weight, numbers) = if has_letters && !is_coded {
            (length, self.digit_sum())
        } else {
            (length / CHARACTERS_PER_LETTER, 0)
        };
        let exact = match document {
            Document::Utf8(bytes) => bytes,
            _ => {
                self.encode(document, cancel)?;
                &self.exact
            }
        };
        Ok(sketches.finish(signature::key(hash, exact), length, weight, numbers))
    }

    /// Keeps a byte for each character whose symbol passes `test`. Returns those characters' hash.
    #[inline(always)]
    fn keep(
        &mut self,
        test: impl Fn(u8) -> bool,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<u64> {
        let (len, text) = (self.lowercased.len(), &self.lowercased);
        let blocks = text.text().as_chunks::<GROUP>().0.iter().zip(text.symbols().as_chunks().0);
        let (kept, mut count) = (self.kept.reset(len + GROUP)?, 0);
        for (start, (bytes, symbols)) in (0..len).step_by(GROUP).zip(blocks) {
            let mask = mask_of(symbols, len - start, &test);
            simd.select_bytes(bytes, mask, kept[count..].first_chunk_mut().expect("padded"));
            count += mask.count_ones() as usize;
            cancel.check(GROUP)?;
        }
        self.kept.truncate(count);
        let others = if self.kept.is_ascii() { 0 } else { self.narrow(cancel)? };
        Ok(absorb(hash_bytes(&self.kept), others))
    }

    /// Replaces each kept character by one byte, which differs among neighbours in an alphabet.
    /// Returns a hash of those that are not ASCII, or zero if none is left.
    fn narrow(&mut self, cancel: &CancellationCheck) -> Result<u64> {
        const FINAL_SIGMA: u32 = 'ς' as u32;
        let (kept, mut count, mut at, mut hash) = (&mut *self.kept, 0, 0, 0);
        while at < kept.len() {
            let end = kept.len().min(at + CHUNK);
            cancel.check(end - at)?;
            while at < end {
                let (code_point, width) = utf8::decode(&kept[at..]);
                at += width;
                let code_point = match code_point {
                    // These marks are parts of emoji, and not of letters.
                    0x200C | 0x200D | 0x20E3 | 0xFE00..=0xFE0F => continue,
                    // Which sigma a capital becomes depends on the spacing.
                    FINAL_SIGMA => 'σ'.into(),
                    other => other,
                };
                if width > 1 {
                    hash = absorb(hash, code_point.into());
                }
                kept[count] = (code_point + 37 * (code_point >> 8)) as u8;
                count += 1;
            }
        }
        self.kept.truncate(count);
        Ok(hash)
    }

    #[inline(always)]
    fn digit_sum(&self) -> u8 {
        let text = &self.lowercased.text()[..self.lowercased.len()];
        text.iter().zip(self.lowercased.symbols()).fold(0, |sum: u8, (&byte, &symbol)| {
            sum.wrapping_add(if is_digit(symbol) { byte } else { 0 })
        })
    }

    /// Writes the document to `exact` as UTF-8, so that its hash does not depend on how it came.
    fn encode(&mut self, document: Document, cancel: &CancellationCheck) -> Result<()> {
        self.exact.clear();
        let mut append = |code_points: &[u32]| {
            let (room, mut count) = (self.exact.spare(4 * code_points.len())?, 0);
            for &code_point in code_points {
                let (bytes, width) = utf8::encode(code_point);
                room[count..count + 4].copy_from_slice(&bytes);
                count += width;
            }
            self.exact.advance(count);
            cancel.check(code_points.len())
        };
        match document {
            Document::CodePoints(all) => all.chunks(CHUNK).try_for_each(append),
            Document::Long(text) => (0..text.length()).step_by(CHUNK).try_for_each(|start| {
                self.code_points.clear();
                text.append_to(&mut self.code_points, start..text.length().min(start + CHUNK))?;
                append(&self.code_points)
            }),
            _ => Ok(()),
        }
    }
}
