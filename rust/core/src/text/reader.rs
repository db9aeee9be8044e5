//! The reader, which takes one thread's documents through tokenizing, stop words, negation and
//! stemming, and passes their units to a consumer in windows.

use super::document::Section;
use super::form_cache::{FormCache, Rewrite};
use super::negation::PREFIX;
use super::tokenizer::Tokenizer;
use super::window::WINDOW;
use super::{Analyzer, Document, Window};
use crate::Result;
use crate::intern::{NONE, Span, WordTable};
use crate::memory::{self, Scratch};
use crate::parallel::CancellationCheck;
use crate::simd::Simd;

/// Consecutive short documents are joined into a *bundle* of up to this many bytes and documents. A
/// bundle is tokenized and looked up as one text, which saves the fixed cost of each document.
const BUNDLE_SIZE: usize = 4096;
const BUNDLE_DOCUMENTS: usize = 64;

/// Receives the windows of documents, in order.
pub trait WindowConsumer {
    /// Receives a window of the document in `row`. Every document, even an empty one, ends with a
    /// window for which `is_last` is true.
    fn consume(
        &mut self,
        row: usize,
        window: &Window,
        is_last: bool,
        cancel: &CancellationCheck,
    ) -> Result<()>;

    /// Receives units before the windows that have them, so that it can look them up together: the
    /// units of a bundle of short documents, or a stemmer's new forms. If it writes an id for each
    /// unit to `ids`, the windows will carry those ids.
    fn prepare_bundle(&mut self, _bundle: &Window, _ids: &mut Scratch<u32>) -> Result<()> {
        Ok(())
    }
}

pub struct Reader<'a> {
    analyzer: &'a Analyzer,
    rewrite: Option<Rewrite<'a>>,
    tokenizer: Tokenizer,
    forms: Option<FormCache>,
    units: Scratch<Span>,
    ids: Scratch<u32>,
    /// The number of units found so far, and how many of them were not stop words.
    pub found: usize,
    pub kept: usize,
}

impl<'a> Reader<'a> {
    pub fn new(analyzer: &'a Analyzer, rewrite: Option<Rewrite<'a>>) -> Result<Self> {
        let forms = rewrite.map(|_| FormCache::new(analyzer.negation.is_some())).transpose()?;
        let (tokenizer, units, ids) = Default::default();
        Ok(Self { analyzer, rewrite, tokenizer, forms, units, ids, found: 0, kept: 0 })
    }

    pub fn for_new_thread(&self) -> Result<Self> {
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
        cancel: &CancellationCheck,
        consumer: &mut impl WindowConsumer,
    ) -> Result<()> {
        let mut ends = Vec::new();
        self.forms.iter_mut().try_for_each(FormCache::start_group)?;
        let (may_bundle, mut at) = (self.forms.is_none() && self.analyzer.splits_at_spaces(), 0);
        while at < documents.len() {
            let (row, rest) = (first_row + at, &documents[at..]);
            let count = if may_bundle { bundle_len(rest) } else { 1 };
            rest[count..].iter().take(count).for_each(Document::prefetch);
            if count > 1 {
                self.read_bundle(row, &rest[..count], simd, cancel, consumer)?;
            } else {
                self.read_document(row, rest[0], simd, cancel, consumer)
                    .map_err(|error| error.in_row(row))?;
            }
            self.forms.iter().try_for_each(|forms| memory::push(&mut ends, forms.pending.len()))?;
            at += count;
        }
        self.emit_forms(first_row, &ends, simd, cancel, consumer)
    }

    /// If there is a stemmer, passes on the documents that wait for it. `ends` says where each
    /// one's words end among the pending ones.
    fn emit_forms(
        &mut self,
        first_row: usize,
        ends: &[usize],
        simd: Simd,
        cancel: &CancellationCheck,
        consumer: &mut impl WindowConsumer,
    ) -> Result<()> {
        let Self { analyzer, forms: Some(forms), rewrite: Some(rewrite), units, ids, .. } = self
        else {
            return Ok(());
        };
        forms.resolve(*rewrite)?;
        forms.identify(|text, forms, ids| {
            let bundle = Window::new(analyzer, text, forms, simd);
            consumer.prepare_bundle(&bundle, ids).map_err(|error| error.in_row(first_row))?;
            cancel.check(8 * WINDOW)
        })?;
        let (longest, mut start) = (WINDOW.saturating_add(*analyzer.orders.end()), 0);
        for (row, &end) in (first_row..).zip(ends) {
            let mut rest = forms.drop_stop_words(std::mem::replace(&mut start, end)..end);
            self.kept += rest.len();
            let mut is_last = false;
            while !is_last {
                is_last = rest.len() <= longest;
                let owned = if is_last { rest.len() } else { WINDOW };
                forms.look_up(rest.start..rest.start + rest.len().min(longest), units, ids)?;
                let window =
                    Window { ids, owned, ..Window::new(analyzer, forms.text(), units, simd) };
                consumer
                    .consume(row, &window, is_last, cancel)
                    .map_err(|error| error.in_row(row))?;
                rest.start += owned;
                cancel.check(WINDOW)?;
            }
        }
        Ok(())
    }

    /// Tokenizes short documents as one text, and then passes each on as a window of its own.
    fn read_bundle(
        &mut self,
        first_row: usize,
        documents: &[Document],
        simd: Simd,
        cancel: &CancellationCheck,
        consumer: &mut impl WindowConsumer,
    ) -> Result<()> {
        let Self { analyzer, tokenizer, units, ids, .. } = self;
        let (joined, mut ends) = (&mut tokenizer.document, [0; BUNDLE_DOCUMENTS]);
        joined.clear();
        for ((row, &document), end) in (first_row..).zip(documents).zip(&mut ends) {
            joined.append(document, &analyzer.alphabet, simd, cancel).map_err(|e| e.in_row(row))?;
            *end = joined.len() as u32;
            joined.append_space()?;
        }
        joined.pad()?;
        tokenizer.rewind(analyzer, simd, cancel)?;
        units.clear();
        while !tokenizer.advance(analyzer, &mut Document::Missing, simd, units)? {}
        self.found += units.len();
        let text = tokenizer.text(Document::Missing);
        if let Some(stop_words) = &analyzer.stop_words {
            drop_stop_words(stop_words, text.0, units, 0, ids, simd)?;
        }
        self.kept += units.len();

        let bundle = Window::new(analyzer, text, units, simd);
        ids.clear();
        consumer.prepare_bundle(&bundle, ids).map_err(|error| error.in_row(first_row))?;
        let mut first = 0;
        for (row, &end) in (first_row..).zip(&ends[..documents.len()]) {
            let owned = count_before(&units[first..], end);
            let (units, ids) = (&units[first..][..owned], ids.get(first..first + owned));
            let window = Window { units, ids: ids.unwrap_or_default(), owned, ..bundle.clone() };
            consumer.consume(row, &window, true, cancel).map_err(|error| error.in_row(row))?;
            first += owned;
        }
        cancel.check(BUNDLE_SIZE)
    }

    /// Reads a long text in sections that end at spaces, if that leaves its units unchanged. It is
    /// then never normalised whole.
    fn read_document(
        &mut self,
        row: usize,
        document: Document,
        simd: Simd,
        cancel: &CancellationCheck,
        consumer: &mut impl WindowConsumer,
    ) -> Result<()> {
        self.units.clear();
        let (Document::Long(text), true) = (document, self.analyzer.splits_at_spaces()) else {
            return self.read_section(row, (document, true), simd, cancel, consumer);
        };
        let mut next = Some(0);
        while let Some(start) = next {
            let section = Section::starting_at(text, start, cancel)?;
            next = section.next_start();
            self.read_section(
                row,
                (Document::Long(&section), next.is_none()),
                simd,
                cancel,
                consumer,
            )?;
        }
        Ok(())
    }

    /// Passes the units of a document, or of a section of one, to the consumer. If there is a
    /// stemmer, it adds them to the pending words instead.
    fn read_section(
        &mut self,
        row: usize,
        (mut document, ends_row): (Document, bool),
        simd: Simd,
        cancel: &CancellationCheck,
        consumer: &mut impl WindowConsumer,
    ) -> Result<()> {
        let Self { analyzer, tokenizer, units, .. } = self;
        tokenizer.start(analyzer, document, units, simd, cancel)?;
        let mut has_ended = false;
        while !has_ended {
            let seen = units.len();
            has_ended = tokenizer.advance(analyzer, &mut document, simd, units)?;
            let is_last = has_ended && ends_row;
            self.found += units.len() - seen;
            cancel.check(WINDOW)?;
            let (text, stop_words) = (tokenizer.text(document).0, analyzer.stop_words.as_ref());
            if let Some(forms) = &mut self.forms {
                let pending = forms.add(text, units, stop_words, simd)?;
                for &at in tokenizer.scopes.negated(&tokenizer.document, units)? {
                    pending[at as usize] |= 1;
                }
                units.clear();
                continue;
            }
            if let Some(stop_words) = stop_words {
                drop_stop_words(stop_words, text, units, seen, &mut self.ids, simd)?;
            }
            let fresh = &mut units[seen..];
            for &at in tokenizer.scopes.negated(&tokenizer.document, fresh)? {
                fresh[at as usize] = tokenizer.document.prefixed(PREFIX, fresh[at as usize])?;
            }
            self.kept += units.len() - seen;
            // The units that overlap with the next window stay for it.
            let owned =
                units.len().saturating_sub(if is_last { 0 } else { *analyzer.orders.end() });
            if is_last || owned >= WINDOW {
                let window = Window::new(analyzer, tokenizer.text(document), units, simd);
                consumer.consume(row, &Window { owned, ..window }, is_last, cancel)?;
                units.drop_front(owned);
            }
        }
        Ok(())
    }
}

/// Returns how many of the first documents to read as one bundle, which is at least one.
fn bundle_len(documents: &[Document]) -> usize {
    let mut size = 0;
    let fitting = documents.iter().take(BUNDLE_DOCUMENTS).take_while(|document| {
        size += document.size();
        size <= BUNDLE_SIZE
    });
    fitting.count().max(1)
}

/// Returns how many units start before `end`. Most short documents need one group, and so no branch
/// that is hard to predict.
#[inline(always)]
fn count_before(units: &[Span], end: u32) -> usize {
    const GROUP: usize = 16;
    let passed = units.iter().skip(GROUP - 1).step_by(GROUP).take_while(|unit| unit.start < end);
    let first = GROUP * passed.count();
    let count = |units: &[Span]| units.iter().map(|unit| u32::from(unit.start < end)).sum::<u32>();
    first
        + units[first..].first_chunk::<GROUP>().map_or_else(|| count(&units[first..]), |g| count(g))
            as usize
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

#[cfg(test)]
mod tests;
