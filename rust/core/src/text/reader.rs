//! One thread's way from documents to windows of their units.

use super::forms::{Forms, Rewrite};
use super::letters::Letters;
use super::negation::{PREFIX, Scopes};
use super::normalize::Normalized;
use super::pattern::Scan;
use super::{Analyzer, Document, Unit, Window, scripts};
use crate::intern::{NONE, Span, WordTable};
use crate::memory::{self, Scratch};
use crate::parallel::Pulse;
use crate::simd::Simd;
use crate::{Error, Result};

/// Units in a window, beyond its overlap: few enough to stay in the cache.
const WINDOW: usize = 2048;

/// Takes the windows of documents, in order.
pub trait Listener {
    /// `is_last` ends the document in `row`. Every document has a last window.
    fn take(&mut self, row: usize, window: &Window, is_last: bool, pulse: &Pulse) -> Result<()>;
}

pub struct Reader<'a> {
    analyzer: &'a Analyzer,
    rewrite: Option<Rewrite<'a>>,
    cutter: Cutter,
    forms: Option<Forms>,
    units: Scratch<Span>,
    stop_ids: Scratch<u32>,
    /// The units met so far, and how many of them were not stop words.
    pub found: usize,
    pub kept: usize,
}

impl<'a> Reader<'a> {
    pub fn new(analyzer: &'a Analyzer, rewrite: Option<Rewrite<'a>>) -> Result<Self> {
        let forms = rewrite.is_some().then(Forms::new).transpose()?;
        let (cutter, units, stop_ids) = Default::default();
        Ok(Self { analyzer, rewrite, cutter, forms, units, stop_ids, found: 0, kept: 0 })
    }

    pub fn sibling(&self) -> Result<Self> {
        Self::new(self.analyzer, self.rewrite)
    }

    pub fn analyzer(&self) -> &'a Analyzer {
        self.analyzer
    }

    /// Reads consecutive documents, the first of which is in `first_row`.
    pub fn read(
        &mut self,
        documents: &[Document],
        first_row: usize,
        simd: Simd,
        pulse: &Pulse,
        listener: &mut impl Listener,
    ) -> Result<()> {
        let mut ends = Vec::new();
        self.forms.iter_mut().try_for_each(Forms::start_group)?;
        for (at, &document) in documents.iter().enumerate() {
            documents.get(at + 1).inspect(|next| next.prefetch());
            let row = first_row + at;
            self.cut(row, document, simd, pulse, listener).map_err(|error| error.in_row(row))?;
            self.forms.iter().try_for_each(|forms| memory::push(&mut ends, forms.waiting.len()))?;
        }
        let (Some(forms), Some(rewrite)) = (&mut self.forms, self.rewrite) else { return Ok(()) };

        forms.decide(rewrite)?;
        let (mut start, mut keys) = (0, Scratch::default());
        for (row, end) in (first_row..).zip(ends) {
            self.units.clear();
            let mut is_last = false;
            while !is_last {
                let (stop, seen) = (end.min(start + WINDOW), self.units.len());
                keys.drop_front(keys.len() - seen);
                forms.append(&forms.waiting[start..stop], &mut self.units, &mut keys)?;
                self.kept += self.units.len() - seen;
                (start, is_last) = (stop, stop == end);
                pulse.beat(WINDOW)?;
                let text = (forms.text(), forms.has_surrogates);
                pass_on(self.analyzer, text, &mut self.units, is_last, simd, |window| {
                    listener.take(
                        row,
                        &Window { keys: &keys, era: forms.era, ..window.clone() },
                        is_last,
                        pulse,
                    )
                })
                .map_err(|error| error.in_row(row))?;
            }
        }
        Ok(())
    }

    /// Passes the document's units on, or makes them wait for their forms.
    fn cut(
        &mut self,
        row: usize,
        mut document: Document,
        simd: Simd,
        pulse: &Pulse,
        listener: &mut impl Listener,
    ) -> Result<()> {
        let Self { analyzer, cutter, units, .. } = self;
        cutter.start(analyzer, document, simd, pulse)?;
        units.clear();
        let mut is_last = false;
        while !is_last {
            let seen = units.len();
            is_last = cutter.advance(analyzer, &mut document, simd, units)?;
            self.found += units.len() - seen;
            pulse.beat(WINDOW)?;
            let (text, stop_words) = (cutter.text(document).0, analyzer.stop_words.as_ref());
            if let Some(forms) = &mut self.forms {
                let waiting = forms.add(text, units, stop_words, simd)?;
                for &at in cutter.scopes.negated(&cutter.document, units)? {
                    waiting[at as usize] |= 1;
                }
                units.clear();
                continue;
            }
            if let Some(stop_words) = stop_words {
                drop_stop_words(stop_words, text, units, seen, &mut self.stop_ids, simd)?;
            }
            let fresh = &mut units[seen..];
            for &at in cutter.scopes.negated(&cutter.document, fresh)? {
                fresh[at as usize] = cutter.document.prefixed(PREFIX, fresh[at as usize])?;
            }
            let text = cutter.text(document);
            self.kept += units.len() - seen;
            pass_on(analyzer, text, units, is_last, simd, |window| {
                listener.take(row, window, is_last, pulse)
            })?;
        }
        Ok(())
    }
}

fn drop_stop_words(
    stop_words: &WordTable,
    text: &[u8],
    units: &mut Scratch<Span>,
    from: usize,
    ids: &mut Scratch<u32>,
    simd: Simd,
) -> Result<()> {
    let (fresh, mut count) = (&mut units[from..], 0);
    let ids = ids.reset(fresh.len())?;
    stop_words.find_all(text, fresh, ids, simd);
    for (at, &id) in ids.iter().enumerate() {
        fresh[count] = fresh[at];
        count += usize::from(id == NONE);
    }
    units.truncate(from + count);
    Ok(())
}

/// Gives `take` a window, if there are units enough, and keeps its overlap.
fn pass_on(
    analyzer: &Analyzer,
    (text, has_surrogates): (&[u8], bool),
    units: &mut Scratch<Span>,
    is_last: bool,
    simd: Simd,
    take: impl FnOnce(&Window) -> Result<()>,
) -> Result<()> {
    let owned = units.len().saturating_sub(if is_last { 0 } else { *analyzer.orders.end() });
    if is_last || owned >= WINDOW {
        take(&Window {
            text,
            units,
            keys: &[],
            era: 0,
            owned,
            has_gaps: matches!(analyzer.unit, Unit::CharacterInWord),
            has_surrogates,
            orders: analyzer.orders.clone(),
            separator: analyzer.separator(),
            simd,
        })?;
        units.drop_front(owned);
    }
    Ok(())
}

/// Cuts one document into units, a step at a time.
#[derive(Default)]
struct Cutter {
    document: Normalized,
    scan: Scan,
    letters: Letters,
    scopes: Scopes,
    runs: Scratch<Span>,
}

impl Cutter {
    /// The text that units are spans of, and whether it has surrogates.
    fn text<'a>(&'a self, document: Document<'a>) -> (&'a [u8], bool) {
        match document {
            Document::Tokens { text, has_surrogates, .. } => (text, has_surrogates),
            _ => (self.document.text(), self.document.has_surrogates),
        }
    }

    fn start(
        &mut self,
        analyzer: &Analyzer,
        document: Document,
        simd: Simd,
        pulse: &Pulse,
    ) -> Result<()> {
        let (normalized, alphabet) = (&mut self.document, &analyzer.alphabet);
        match (document, matches!(analyzer.unit, Unit::Token)) {
            (Document::Tokens { .. }, true) => return Ok(()),
            (Document::Missing, _) => normalized.read_utf8(&[], alphabet, simd, pulse)?,
            (Document::Utf8(bytes), false) => normalized.read_utf8(bytes, alphabet, simd, pulse)?,
            (Document::CodePoints(all), false) => normalized.read(all, alphabet, simd, pulse)?,
            _ => return Err(Error::invalid("is not of the kind that the analyzer reads")),
        }
        if let Unit::Word(pattern) | Unit::WordOfAnyScript(pattern) = &analyzer.unit {
            if let Some(negation) = &analyzer.negation {
                negation.find(normalized, &mut self.scan, simd, pulse, &mut self.scopes)?;
            }
            pattern.start(normalized, &mut self.scan);
        }
        self.letters = Letters::default();
        Ok(())
    }

    /// Appends the next units, and returns whether the document has ended.
    fn advance(
        &mut self,
        analyzer: &Analyzer,
        given: &mut Document,
        simd: Simd,
        units: &mut Scratch<Span>,
    ) -> Result<bool> {
        match (&analyzer.unit, given) {
            (Unit::Word(pattern), _) => {
                pattern.advance(&self.document, &mut self.scan, simd, units)
            }
            (Unit::WordOfAnyScript(pattern), _) => {
                self.runs.clear();
                let has_ended =
                    pattern.advance(&self.document, &mut self.scan, simd, &mut self.runs)?;
                scripts::split(&self.document, &self.runs, units).map(|()| has_ended)
            }
            (Unit::Character, _) => self.letters.advance(&self.document, units),
            (Unit::CharacterInWord, _) => self.letters.advance_in_words(&self.document, units),
            (Unit::Token, Document::Tokens { tokens, .. }) => {
                units.extend(tokens.split_off(..tokens.len().min(WINDOW)).unwrap_or_default())?;
                Ok(tokens.is_empty())
            }
            (Unit::Token, _) => Ok(true),
        }
    }
}
