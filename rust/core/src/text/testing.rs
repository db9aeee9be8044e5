//! What the tests of this folder share: character tables built from the standard library's in
//! place of the host's, and a way to list the terms that an analyzer finds.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use fastrand::Rng;

use super::alphabet::{IDEOGRAPH, MARK, SPACE_SYMBOL};
use super::{
    Alphabet, Analyzer, CharacterSource, Cue, Document, LongText, Mapping, Negation, NgramWriter,
    PAGE_LEN, Reader, Rewrite, TokenPattern, Unit, Window, WindowConsumer, encode,
};
use crate::Result;
use crate::intern::{StringList, WordTable};
use crate::memory::Scratch;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::Simd;

pub const ACUTE: char = '\u{301}';

pub fn symbol(character: char) -> u8 {
    match character {
        '\0'..='\x7F' => character as u8,
        ACUTE => 0x80 | MARK,
        '\u{3040}'..='\u{30FF}' | '\u{4E00}'..='\u{9FFF}' => 0x83 | IDEOGRAPH,
        _ if character.is_whitespace() => SPACE_SYMBOL,
        _ if character.is_numeric() => 0x82,
        _ if character.is_alphabetic() => 0x83,
        _ => 0x80,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tables {
    pub lowercase: bool,
    pub strip_accents: bool,
}

impl Tables {
    pub const LOWERCASE: Self = Self { lowercase: true, strip_accents: false };

    pub fn alphabet(self) -> Alphabet {
        Alphabet::new(self.lowercase, Box::new(self))
    }

    /// Normalises a whole text. Stripping knows only enough characters to shorten, delete and
    /// expand one.
    pub fn normalize(self, text: &str) -> String {
        let text = if self.lowercase { text.to_lowercase() } else { text.to_owned() };
        if !self.strip_accents {
            return text;
        }
        text.replace('é', "e").replace(ACUTE, "").replace('ﬃ', "ffi").replace('㍿', "株式会社")
    }
}

impl CharacterSource for Tables {
    fn mapping(&self, first: u32) -> Result<Mapping> {
        let mut page = Mapping { text: Vec::new(), symbols: Vec::new(), lengths: Vec::new() };
        for code_point in (first..).take(PAGE_LEN) {
            if let Some(character) = char::from_u32(code_point) {
                let text = self.normalize(&character.to_string());
                page.text.extend(text.bytes());
                page.symbols.extend(text.chars().map(symbol));
                page.lengths.push(text.chars().count() as u8);
            } else {
                page.text.extend(&encode(code_point).0[..3]);
                page.symbols.push(0x80);
                page.lengths.push(1);
            }
        }
        Ok(page)
    }

    /// The standard library shows these properties only in how it lowercases a sigma.
    fn casing(&self, first: u32) -> Result<Vec<u8>> {
        let is_final_after = |text: String| (text + "Σ").to_lowercase().ends_with('ς');
        let casing = |code_point| match char::from_u32(code_point) {
            Some(character) if is_final_after(character.into()) => 1,
            Some(character) if is_final_after(format!("A{character}")) => 2,
            _ => 0,
        };
        Ok((first..).take(PAGE_LEN).map(casing).collect())
    }
}

impl LongText for Vec<u32> {
    fn length(&self) -> usize {
        self.len()
    }

    fn append_to(&self, to: &mut Scratch<u32>, range: Range<usize>) -> Result<()> {
        to.extend(&self[range])
    }
}

pub fn words(shortest: usize) -> TokenPattern {
    TokenPattern::words(shortest)
}

/// An analyzer that lowercases, with no stop words and no negation.
pub fn analyzer(unit: Unit, orders: RangeInclusive<usize>) -> Analyzer {
    Analyzer {
        alphabet: Arc::new(Tables::LOWERCASE.alphabet()),
        unit,
        orders,
        stop_words: None,
        negation: None,
        has_free_forms: false,
    }
}

pub fn word_analyzer(pattern: TokenPattern, orders: RangeInclusive<usize>) -> Analyzer {
    analyzer(Unit::Word(Box::new(pattern)), orders)
}

pub fn string_list(strings: impl IntoIterator<Item: AsRef<[u8]>>) -> StringList {
    let mut list = StringList::default();
    strings.into_iter().for_each(|string| list.push(string.as_ref()).unwrap());
    list
}

pub fn stop_words(words: &[&str]) -> Option<WordTable> {
    Some(WordTable::from_words(&string_list(words), |_| 0).unwrap())
}

/// Negation that "not", "no longer" and "n't" open, and that "but" and "." close.
pub fn negation() -> Option<Negation> {
    let cues = ["not", "no longer", "n't", "but", "."].map(|text| Cue {
        text: text.into(),
        last_piece: text.rsplit([' ', '\'']).next().unwrap().into(),
        opens: text.starts_with('n'),
        is_suffix: text == "n't",
    });
    Some(Negation::new(cues.into()).unwrap())
}

/// Joins `len` pieces. Each call favours the first few to a different degree, so that some texts
/// are pure ASCII or one long run, and others are thoroughly mixed.
pub fn random_text(random: &mut Rng, pieces: &[&str], len: usize) -> String {
    let favoured = random.usize(1..=pieces.len());
    let others_in_1000 = [0, 10, 300][random.usize(..3)];
    let piece = |_| {
        let choices = if random.usize(..1000) < others_in_1000 { pieces.len() } else { favoured };
        pieces[random.usize(..choices)]
    };
    (0..len).map(piece).collect()
}

/// The n-grams of `units`, written out one order after another.
pub fn ngrams(units: &[String], orders: RangeInclusive<usize>, separator: &str) -> Vec<String> {
    orders.flat_map(|order| units.windows(order)).map(|ngram| ngram.join(separator)).collect()
}

pub fn sorted(mut terms: Vec<String>) -> Vec<String> {
    terms.sort_unstable();
    terms
}

/// Collects the terms of each document, and checks that documents arrive in order.
#[derive(Default)]
pub struct Collector {
    writer: NgramWriter,
    current: Vec<String>,
    pub rows: Vec<Vec<String>>,
    pub windows: usize,
}

impl WindowConsumer for Collector {
    fn consume(
        &mut self,
        row: usize,
        window: &Window,
        is_last: bool,
        _: &CancellationCheck,
    ) -> Result<()> {
        assert_eq!(row, self.rows.len());
        self.windows += 1;
        self.writer.write(window, |text, terms| {
            let to_string = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
            self.current.extend(terms.iter().map(|term| to_string(term.of(text))));
            Ok(())
        })?;
        if is_last {
            self.rows.push(std::mem::take(&mut self.current));
        }
        Ok(())
    }
}

pub fn documents(texts: &[impl AsRef<str>]) -> Vec<Document<'_>> {
    texts.iter().map(|text| Document::Utf8(text.as_ref().as_bytes())).collect()
}

pub fn read(reader: &mut Reader, documents: &[Document], simd: Simd) -> Result<Collector> {
    let (pool, mut collector) = (ThreadPool::for_tests(1), Collector::default());
    reader.read(documents, 0, simd, &pool.cancellation_check(), &mut collector)?;
    Ok(collector)
}

/// Returns each text's terms, after checking that every SIMD level finds the same ones.
pub fn terms_of_each(
    analyzer: &Analyzer,
    rewrite: Option<Rewrite>,
    texts: &[impl AsRef<str>],
) -> Vec<Vec<String>> {
    let on_level = |simd| {
        read(&mut Reader::new(analyzer, rewrite).unwrap(), &documents(texts), simd).unwrap().rows
    };
    let mut results: Vec<_> = Simd::available().map(on_level).collect();
    results.dedup();
    assert_eq!(results.len(), 1, "the SIMD levels disagree");
    results.remove(0)
}

pub fn terms(analyzer: &Analyzer, text: &str) -> Vec<String> {
    terms_of_each(analyzer, None, &[text]).remove(0)
}
