//! One column of two tables, read into weighted words and character 3-grams.

use std::collections::HashMap;
use std::ops::Range;

use any_ascii::any_ascii_char;
use foldhash::fast::RandomState;
use unicode_normalization::char::decompose_canonical;

use crate::hashing::absorb;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::Simd;
use crate::sparse::CsrBuffers;
use crate::text::{Alphabet, Document, Kind, Normalized, Tokens};
use crate::{Result, memory};

/// A word in brackets usually explains a name, and so has this share of its weight.
const IN_BRACKETS: f32 = 0.3;

/// The tone marks of Vietnamese: grave, acute, tilde, hook and dot below.
const TONES: [char; 5] = ['\u{300}', '\u{301}', '\u{303}', '\u{309}', '\u{323}'];

#[derive(Clone, Copy)]
pub(super) struct Word {
    pub hash: u64,
    /// Its place among the characters of its name.
    pub start: u32,
    pub end: u32,
    pub weight: f32,
    /// A bit for each of its characters, modulo 32.
    pub letters: u32,
    /// A bit for each of the [`TONES`] that it had.
    pub tones: u8,
    pub kind: Kind,
    follows_space: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Name<'a> {
    /// The words' characters, with nothing between the words.
    pub characters: &'a [char],
    pub words: &'a [Word],
    /// The 3-grams in rising order, and their weights, whose squares add up to 1.
    pub grams: &'a [u32],
    pub gram_weights: &'a [f32],
    /// 1 if no other row of either table has the same words, and nearly 0 if all do.
    pub rarity: f32,
}

impl<'a> Name<'a> {
    pub fn spelling(&self, word: &Word) -> &'a [char] {
        &self.characters[word.start as usize..word.end as usize]
    }
}

/// The names of some consecutive rows.
#[derive(Default)]
struct Part {
    characters: Vec<char>,
    words: Vec<Word>,
    /// The 3-grams' characters, until they are numbered.
    keys: Vec<u64>,
    grams: Vec<u32>,
    gram_weights: Vec<f32>,
    /// Where each name's characters, words and 3-grams end.
    ends: Vec<[usize; 3]>,
}

/// The number of rows in a [`Part`].
const PART: usize = 1024;

pub(super) struct Names {
    parts: Vec<Part>,
    /// The number of distinct 3-grams.
    pub width: usize,
    rarities: Vec<f32>,
}

/// Writes a character without the marks that people leave out. A mark that makes another letter,
/// as in Japanese, Thai or Cyrillic, stays.
fn push_bare(character: char, bare: &mut Vec<char>, tones: &mut u8) {
    let mut base = None;
    let mut note = |part: char| {
        *tones |= TONES.iter().position(|&tone| tone == part).map_or(0, |at| 1 << at);
        base.get_or_insert(part);
    };
    match character as u32 {
        0xC0..=0x2AF | 0x1D00..=0x1D9A | 0x1E00..=0x1EFF | 0x2C60..=0x2C7F | 0xA722..=0xA7FF
            if character.is_alphabetic() =>
        {
            decompose_canonical(character, note);
            bare.extend(any_ascii_char(character).chars().map(|c| c.to_ascii_lowercase()));
        }
        // Greek, and the Russian letter that is mostly written without its dots.
        0x370..=0x3FF | 0x1F00..=0x1FFF | 0x451 => {
            decompose_canonical(character, note);
            bare.extend(base);
        }
        0x300..=0x36F => note(character),
        // The vowel points of Hebrew and Arabic.
        0x591..=0x5C7 | 0x640 | 0x64B..=0x65F | 0x670 => {}
        _ => bare.push(character),
    }
}

/// Whether commas only group the thousands of a number.
fn has_thousands(number: &str) -> bool {
    let whole = number.split('.').next().unwrap_or(number);
    whole.split(',').skip(1).all(|group| group.len() == 3) && !whole.starts_with("0,")
}

impl Part {
    fn ranges(&self, at: usize) -> [Range<usize>; 3] {
        let starts = at.checked_sub(1).map_or([0; 3], |before| self.ends[before]);
        [0, 1, 2].map(|list| starts[list]..self.ends[at][list])
    }

    fn read(&mut self, document: &Normalized, cancel: &CancellationCheck) -> Result<()> {
        let (text, origin, first_word) = (document.text(), self.characters.len(), self.words.len());
        let (mut last_end, mut depth) = (0, 0usize);
        for (span, kind) in Tokens::new(document, 0) {
            let gap = &text[std::mem::replace(&mut last_end, span.end())..span.start as usize];
            for byte in gap {
                depth += usize::from(b"([{".contains(byte));
                depth = depth.saturating_sub(b")]}".contains(byte).into());
            }
            let token = String::from_utf8_lossy(span.of(text));
            let drops_commas = kind == Kind::Number && has_thousands(&token);
            // No character has more than four in its bare form for each of its bytes.
            self.characters.try_reserve(4 * token.len())?;
            let mut goes_on = gap == b"'";
            let mut follows_space = gap.iter().any(|&byte| byte <= b' ' || byte >= 0x80);
            for character in token.chars().filter(|&c| !(drops_commas && c == ',')) {
                let (start, mut tones) = ((self.characters.len() - origin) as u32, 0);
                if character == '_' {
                    (goes_on, follows_space) = (false, true);
                    continue;
                }
                push_bare(character, &mut self.characters, &mut tones);
                let end = (self.characters.len() - origin) as u32;
                // A code such as "LX350H" has a number in it.
                let kind = if character.is_ascii_digit() { Kind::Number } else { kind };
                match self.words[first_word..].last_mut() {
                    Some(word) if (goes_on && word.kind == kind) || start == end => {
                        (word.end, word.tones) = (end, word.tones | tones);
                    }
                    _ if start == end => {}
                    _ => {
                        let weight = if depth > 0 { IN_BRACKETS } else { 1.0 };
                        let (hash, letters) = (0, 0);
                        let word =
                            Word { hash, start, end, weight, letters, tones, kind, follows_space };
                        memory::push(&mut self.words, word)?;
                    }
                }
                (goes_on, follows_space) = (true, false);
            }
            cancel.check(20 * token.len())?;
        }
        let (characters, words) = (&self.characters[origin..], &mut self.words[first_word..]);
        for word in &mut *words {
            for &character in &characters[word.start as usize..word.end as usize] {
                word.hash = absorb(word.hash, character.into());
                word.letters |= 1 << (character as u32 % 32);
            }
        }
        // The 3-grams run across punctuation, so "PS-LX350" has those of "PSLX350".
        self.keys.try_reserve(characters.len())?;
        for run in words.chunk_by(|_, next| !next.follows_space) {
            let run = &characters[run[0].start as usize..run[run.len() - 1].end as usize];
            let mut key = u64::from(' ') << 21 | u64::from(run[0]);
            for &character in run[1..].iter().chain(&[' ']) {
                key = (key << 21 | u64::from(character)) & (u64::MAX >> 1);
                self.keys.push(key);
            }
        }
        memory::push(&mut self.ends, [self.characters.len(), self.words.len(), self.keys.len()])
    }

    fn of(
        texts: &[&[u8]],
        alphabet: &Alphabet,
        simd: Simd,
        cancel: &CancellationCheck,
    ) -> Result<Self> {
        let (mut part, mut document) = (Self::default(), Normalized::default());
        for text in texts {
            document.read(Document::Utf8(text), alphabet, simd, cancel)?;
            part.read(&document, cancel)?;
        }
        Ok(part)
    }

    /// Sorts each name's 3-grams, drops the repeated ones, and weights them and the words.
    fn weight(&mut self, words: &Frequencies, grams: &[f32]) -> Result<()> {
        for word in &mut self.words {
            word.weight *= words.rarity(words.ids[&word.hash] as usize).powi(2);
        }
        self.gram_weights = memory::with_capacity(self.grams.len())?;
        let (mut start, mut kept) = (0, 0);
        for [.., end] in &mut self.ends {
            self.grams[start..*end].sort_unstable();
            let first = kept;
            for at in std::mem::replace(&mut start, *end)..*end {
                if kept == first || self.grams[kept - 1] != self.grams[at] {
                    self.grams[kept] = self.grams[at];
                    self.gram_weights.push(grams[self.grams[at] as usize]);
                    kept += 1;
                }
            }
            let weights = &mut self.gram_weights[first..];
            let norm = weights.iter().map(|weight| weight * weight).sum::<f32>().sqrt();
            weights.iter_mut().for_each(|weight| *weight /= norm);
            *end = kept;
        }
        Ok(())
    }
}

/// How many rows of each table have each word, or each 3-gram.
#[derive(Default)]
struct Frequencies {
    ids: HashMap<u64, u32, RandomState>,
    /// The count in each table, and one more than the last row that was counted.
    counts: Vec<[u32; 3]>,
    /// The height of the taller table.
    height: usize,
}

impl Frequencies {
    fn count(&mut self, key: u64, row: usize, is_right: bool) -> Result<u32> {
        self.ids.try_reserve(1)?;
        let id = *self.ids.entry(key).or_insert(self.counts.len() as u32);
        if id as usize == self.counts.len() {
            memory::push(&mut self.counts, [0; 3])?;
        }
        let counts = &mut self.counts[id as usize];
        counts[usize::from(is_right)] += u32::from(counts[2] != row as u32 + 1);
        counts[2] = row as u32 + 1;
        Ok(id)
    }

    /// The tables' counts are not added, or a word would look commoner for being in both of a pair.
    fn rarity(&self, id: usize) -> f32 {
        let [left, right, _] = self.counts[id];
        ((self.height + 1) as f64 / f64::from(left.max(right))).ln() as f32
    }
}

impl Names {
    /// The first `left` of the texts are the left table's.
    pub fn new(
        pool: &ThreadPool,
        alphabet: &Alphabet,
        texts: &[&[u8]],
        left: usize,
    ) -> Result<Self> {
        let threads = pool.threads_for(texts.iter().map(|text| 100 + 10 * text.len()).sum());
        let simd = pool.simd;
        let read = |texts, cancel: &CancellationCheck| Part::of(texts, alphabet, simd, cancel);
        let mut parts = pool.map(threads, texts.chunks(PART), read)?;

        let height = left.max(texts.len() - left);
        let [mut wholes, mut words, mut grams] =
            [(); 3].map(|()| Frequencies { height, ..Default::default() });
        let (cancel, mut ids) = (pool.cancellation_check(), memory::with_capacity(texts.len())?);
        for (first, part) in (0..).step_by(PART).zip(&mut parts) {
            part.grams = memory::with_capacity(part.keys.len())?;
            for (row, at) in (first..).zip(0..part.ends.len()) {
                let [_, its_words, its_grams] = part.ranges(at);
                cancel.check(10 * its_grams.len())?;
                let mut whole = 0;
                for word in &part.words[its_words] {
                    words.count(word.hash, row, row >= left)?;
                    whole = absorb(whole, word.hash);
                }
                ids.push(wholes.count(whole, row, row >= left)? as usize);
                for &key in &part.keys[its_grams] {
                    part.grams.push(grams.count(key, row, row >= left)?);
                }
            }
            part.keys = Vec::new();
        }
        let rarities = memory::collect((0..grams.counts.len()).map(|id| grams.rarity(id)))?;
        pool.map(threads, &mut parts, |part, _| part.weight(&words, &rarities))?;
        let most = ((height + 1) as f64).ln() as f32;
        let width = rarities.len();
        Ok(Self {
            parts,
            width,
            rarities: memory::collect(ids.iter().map(|&id| wholes.rarity(id) / most))?,
        })
    }

    pub fn get(&self, row: usize) -> Name<'_> {
        let part = &self.parts[row / PART];
        let [characters, words, grams] = part.ranges(row % PART);
        Name {
            characters: &part.characters[characters],
            words: &part.words[words],
            grams: &part.grams[grams.clone()],
            gram_weights: &part.gram_weights[grams],
            rarity: self.rarities[row],
        }
    }
}

/// The 3-grams of some rows, with the weighted columns side by side. Each row has unit norm.
pub(super) fn gram_rows(columns: &[(Names, f32)], rows: Range<usize>) -> Result<CsrBuffers<f32>> {
    let mut matrix = CsrBuffers::empty();
    for row in rows {
        let cells = columns.iter().map(|(names, weight)| (names.get(row), weight));
        let present = cells.filter(|(name, _)| !name.grams.is_empty());
        let (total, mut first) = (present.map(|(name, w)| w * name.rarity).sum::<f32>(), 0);
        for (names, weight) in columns {
            let name = names.get(row);
            let scale = (weight * name.rarity / total).sqrt();
            matrix.columns.try_reserve(name.grams.len())?;
            matrix.values.try_reserve(name.grams.len())?;
            matrix.columns.extend(name.grams.iter().map(|&gram| (first + gram as usize) as i32));
            matrix.values.extend(name.gram_weights.iter().map(|weight| weight * scale));
            first += names.width;
        }
        matrix.push_row(&[], &[])?;
    }
    Ok(matrix)
}
