//! Turning Python strings into the core's text.
//!
//! Asking a non-ASCII string for its UTF-8 would cache a copy inside it for the rest of its life,
//! and would fail on a lone surrogate. So only ASCII strings are read that way, and the others are
//! copied as code points.

#![allow(unsafe_code)]

use std::ops::Range;

use fastbow_core::intern::StringList;
use fastbow_core::memory::Scratch;
use fastbow_core::simd::prefetch_address;
use fastbow_core::text::{self, LongText};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyCFunction, PyList, PySlice, PyString};
use pyo3::{ffi, intern};

use crate::errors::{OrRaise, from_python};

/// The number of characters to copy between two checks for Ctrl-C.
const LONGEST_COPY: usize = 1 << 22;

/// A list's strings are prefetched this many places ahead.
const TERMS_AHEAD: usize = 24;

/// The number of terms to handle between two checks for Ctrl-C.
pub const SIGNAL_INTERVAL: usize = 1 << 16;

/// The C function behind `str.isascii`, if it is of the usual kind.
fn isascii_function(py: Python) -> PyResult<Option<ffi::PyCFunction>> {
    let method = PyString::new(py, "").getattr(intern!(py, "isascii"))?;
    let Ok(method) = method.cast::<PyCFunction>() else { return Ok(None) };
    // SAFETY: `method` is a live built-in function, which is all that these two calls ask for.
    let (flags, function) = unsafe {
        (ffi::PyCFunction_GetFlags(method.as_ptr()), ffi::PyCFunction_GetFunction(method.as_ptr()))
    };
    Ok(function.filter(|_| flags == ffi::METH_NOARGS))
}

/// A call through Python would take longer than all the other work on a token.
#[inline(always)]
pub fn is_ascii(string: &Bound<PyString>) -> PyResult<bool> {
    static FUNCTION: PyOnceLock<Option<ffi::PyCFunction>> = PyOnceLock::new();
    let py = string.py();
    let answer = match FUNCTION.get_or_try_init(py, || isascii_function(py))? {
        // SAFETY: a method of `str` that takes no arguments gets a live string and null, and
        // returns a new reference or null. Its code is the interpreter's, so it stays loaded.
        Some(function) => unsafe {
            Bound::from_owned_ptr_or_err(py, function(string.as_ptr(), std::ptr::null_mut()))
        },
        None => py.get_type::<PyString>().call_method1(intern!(py, "isascii"), (string,)),
    };
    Ok(answer?.is(PyBool::new(py, true)))
}

pub fn append_code_points(
    string: &Bound<PyString>,
    code_points: &mut Scratch<u32>,
) -> PyResult<()> {
    let len = string.code_point_len()?;
    if len > LONGEST_COPY {
        for start in (0..len).step_by(LONGEST_COPY) {
            append_slice(string, code_points, start..start + LONGEST_COPY)?;
            string.py().check_signals()?;
        }
        return Ok(());
    }
    let room = code_points.spare(len).or_raise()?;
    // SAFETY: `room` has the `len` places that the call is told of, and no terminator is asked for.
    if unsafe { ffi::PyUnicode_AsUCS4(string.as_ptr(), room.as_mut_ptr(), len as isize, 0) }
        .is_null()
    {
        return Err(PyErr::fetch(string.py()));
    }
    code_points.advance(len);
    Ok(())
}

/// Starts loading the string that a list has a few places after `at`.
pub fn prefetch_ahead(list: &Bound<PyList>, at: usize) {
    if at + TERMS_AHEAD < list.len() {
        // SAFETY: the GIL is held, and the place is within the list.
        prefetch_string(unsafe { ffi::PyList_GetItem(list.as_ptr(), (at + TERMS_AHEAD) as isize) });
    }
}

/// A string's text follows its header, and often starts in the next cache line.
#[inline(always)]
fn prefetch_string(string: *mut ffi::PyObject) {
    prefetch_address(string.cast::<u8>());
    prefetch_address(string.cast::<u8>().wrapping_add(64));
}

fn append_slice(
    string: &Bound<PyString>,
    code_points: &mut Scratch<u32>,
    range: Range<usize>,
) -> PyResult<()> {
    let py = string.py();
    let slice = PySlice::new(py, range.start as isize, range.end as isize, 1);
    let piece =
        py.get_type::<PyString>().call_method1(intern!(py, "__getitem__"), (string, slice))?;
    append_code_points(piece.cast()?, code_points)
}

/// A string from which the thread that reads it copies a piece at a time.
pub struct LongString {
    string: Py<PyString>,
    length: usize,
}

impl LongString {
    /// Returns `None` for a string that is short enough to copy whole.
    pub fn new(string: &Bound<PyString>) -> PyResult<Option<Self>> {
        let length = string.code_point_len()?;
        Ok((length > LONGEST_COPY).then(|| Self { string: string.clone().unbind(), length }))
    }
}

impl LongText for LongString {
    fn length(&self) -> usize {
        self.length
    }

    fn append_to(&self, to: &mut Scratch<u32>, range: Range<usize>) -> fastbow_core::Result<()> {
        Python::attach(|py| append_slice(self.string.bind(py), to, range)).map_err(from_python)
    }
}

/// A buffer to which Python terms are appended as UTF-8.
#[derive(Default)]
pub struct TermWriter {
    pub text: Scratch<u8>,
    pub has_surrogates: bool,
    code_points: Scratch<u32>,
}

impl TermWriter {
    /// Appends each of the terms, and calls `done` with the text after each.
    #[inline]
    pub fn append_all(
        &mut self,
        terms: &Bound<PyAny>,
        encode_other: &Bound<PyAny>,
        mut done: impl FnMut(&mut Scratch<u8>) -> PyResult<()>,
    ) -> PyResult<()> {
        let Ok(list) = terms.cast_exact::<PyList>() else {
            for (at, term) in terms.try_iter()?.enumerate() {
                self.append(&term?, encode_other)?;
                done(&mut self.text)?;
                check_signals_at(at, terms.py())?;
            }
            return Ok(());
        };
        // Counting references to a list's items would write to the memory of every one of them.
        let borrow = |at: usize| {
            // SAFETY: the GIL is held, and callers check that `at` is within the list. The item is
            // used only until Python code can run, which might take it out of the list.
            unsafe {
                Borrowed::from_ptr(list.py(), ffi::PyList_GetItem(list.as_ptr(), at as isize))
            }
        };
        let (mut at, mut len) = (0, list.len());
        (0..len.min(TERMS_AHEAD)).for_each(|at| prefetch_string(borrow(at).as_ptr()));
        while at < len {
            if at + TERMS_AHEAD < len {
                prefetch_string(borrow(at + TERMS_AHEAD).as_ptr());
            }
            let term = borrow(at);
            match term.cast_exact::<PyString>() {
                Ok(string) if is_ascii(&string)? => {
                    self.text.extend_word(string.to_str()?.as_bytes()).or_raise()?;
                }
                _ => {
                    self.append(&term.to_owned(), encode_other)?;
                    len = list.len();
                }
            }
            done(&mut self.text)?;
            at += 1;
            if at.is_multiple_of(SIGNAL_INTERVAL) {
                terms.py().check_signals()?;
                len = list.len();
            }
        }
        Ok(())
    }

    /// Appends a string, or the bytes that `encode_other` gives for anything else.
    #[inline]
    fn append(&mut self, term: &Bound<PyAny>, encode_other: &Bound<PyAny>) -> PyResult<()> {
        let Ok(string) = term.cast::<PyString>() else {
            return self
                .text
                .extend(encode_other.call1((term,))?.cast::<PyBytes>()?.as_bytes())
                .or_raise();
        };
        if is_ascii(string)? {
            return self.text.extend(string.to_str()?.as_bytes()).or_raise();
        }
        self.code_points.clear();
        append_code_points(string, &mut self.code_points)?;
        let (room, mut written) = (self.text.spare(4 * self.code_points.len()).or_raise()?, 0);
        for &code_point in self.code_points.iter() {
            let (bytes, len) = text::encode(code_point);
            room[written..written + 4].copy_from_slice(&bytes);
            written += len;
            self.has_surrogates |= char::from_u32(code_point).is_none();
        }
        self.text.advance(written);
        Ok(())
    }
}

pub fn encode_strings(strings: &Bound<PyAny>) -> PyResult<StringList> {
    encode_terms(strings, strings.py().None().bind(strings.py()))
}

pub fn encode_terms(terms: &Bound<PyAny>, encode_other: &Bound<PyAny>) -> PyResult<StringList> {
    let (mut encoded, mut writer) = (StringList::default(), TermWriter::default());
    writer.append_all(terms, encode_other, |text| {
        encoded.push(text).or_raise()?;
        text.clear();
        Ok(())
    })?;
    Ok(encoded)
}

#[inline]
fn check_signals_at(term: usize, py: Python) -> PyResult<()> {
    if (term + 1).is_multiple_of(SIGNAL_INTERVAL) { py.check_signals() } else { Ok(()) }
}
