//! A batch of Python documents, held in a form that the core can read without the GIL.

use std::mem::replace;
use std::ops::Range;

use fastbow_core::intern::{LONGEST_DOCUMENT, PADDING, Span};
use fastbow_core::memory::{self, Scratch};
use fastbow_core::text::{Document, LongText};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyString;

use crate::encode::{self, LongString, TermWriter};
use crate::errors::OrRaise;

/// One document of a batch. ASCII text and very long text stay in their Python strings, and
/// anything else is copied into the batch's buffers.
enum StoredDocument {
    Ascii(PyBackedStr),
    CodePoints(Range<usize>),
    Long(LongString),
    Tokens { start: usize, tokens: Range<usize>, has_surrogates: bool },
    Missing,
}

#[derive(Default)]
pub struct Batch {
    documents: Vec<StoredDocument>,
    /// The approximate number of bytes that the documents take up.
    pub size: usize,
    code_points: Scratch<u32>,
    terms: TermWriter,
    tokens: Scratch<Span>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.documents.len()
    }

    pub fn add_missing(&mut self) {
        self.documents.push(StoredDocument::Missing);
    }

    pub fn add_text(&mut self, string: Bound<PyString>) -> PyResult<()> {
        let document = if encode::is_ascii(&string)? {
            let text = PyBackedStr::try_from(string)?;
            self.size += text.len();
            StoredDocument::Ascii(text)
        } else if let Some(text) = LongString::new(&string)? {
            self.size += 4 * text.length();
            StoredDocument::Long(text)
        } else {
            let start = self.code_points.len();
            encode::append_code_points(&string, &mut self.code_points)?;
            self.size += 4 * (self.code_points.len() - start);
            StoredDocument::CodePoints(start..self.code_points.len())
        };
        self.documents.push(document);
        Ok(())
    }

    pub fn add_tokens(
        &mut self,
        tokens: &Bound<PyAny>,
        encode_other: &Bound<PyAny>,
        row: usize,
    ) -> PyResult<()> {
        let (start, first) = (self.terms.text.len(), self.tokens.len());
        self.terms.has_surrogates = false;
        let mut token_start = 0;
        let appended = self.terms.append_all(
            tokens,
            encode_other,
            #[inline(always)]
            |text| {
                let token_end = text.len() - start;
                if token_end > LONGEST_DOCUMENT {
                    return Err(PyValueError::new_err(format!(
                        "the document in row {row} is longer than the limit of 2 GiB"
                    )));
                }
                self.tokens
                    .push(Span::new(replace(&mut token_start, token_end), token_end))
                    .or_raise()
            },
        );
        appended.inspect_err(|error| {
            let _ =
                error.add_note(tokens.py(), format!("This happened in the document in row {row}."));
        })?;
        self.size +=
            self.terms.text.len() - start + size_of::<Span>() * (self.tokens.len() - first);
        self.documents.push(StoredDocument::Tokens {
            start,
            tokens: first..self.tokens.len(),
            has_surrogates: self.terms.has_surrogates,
        });
        Ok(())
    }

    pub fn borrow(&mut self) -> PyResult<Vec<Document<'_>>> {
        self.terms.text.spare(PADDING).or_raise()?;
        let mut documents = memory::with_capacity(self.documents.len()).or_raise()?;
        for document in &self.documents {
            documents.push(match document {
                StoredDocument::Ascii(string) => Document::Utf8(string.as_bytes()),
                StoredDocument::CodePoints(range) => {
                    Document::CodePoints(&self.code_points[range.clone()])
                }
                StoredDocument::Tokens { start, tokens, has_surrogates } => Document::Tokens {
                    text: &self.terms.text.with_spare()[*start..],
                    tokens: &self.tokens[tokens.clone()],
                    has_surrogates: *has_surrogates,
                },
                StoredDocument::Long(text) => Document::Long(text),
                StoredDocument::Missing => Document::Missing,
            });
        }
        Ok(documents)
    }

    pub fn clear(&mut self) {
        self.documents.clear();
        self.code_points.clear();
        self.terms.text.clear();
        self.tokens.clear();
        self.size = 0;
    }
}
