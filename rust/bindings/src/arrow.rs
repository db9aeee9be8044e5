//! Reading text in place from a stream of Arrow's C data interface.
//!
//! The interface gives no buffer sizes, so the producer is trusted to follow it in those. Lengths,
//! null pointers, offsets, views and dictionary keys are checked here, and the core checks that the
//! text is UTF-8.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;

use fastbow_core::memory;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::OrRaise;

#[repr(C)]
struct Schema {
    format: *const c_char,
    name: *const c_char,
    metadata: *const c_char,
    flags: i64,
    n_children: i64,
    children: *mut *mut Schema,
    dictionary: *mut Schema,
    release: Option<unsafe extern "C" fn(*mut Schema)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct Array {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *const *const u8,
    children: *mut *mut Array,
    dictionary: *mut Array,
    release: Option<unsafe extern "C" fn(*mut Array)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct Stream {
    get_schema: Option<unsafe extern "C" fn(*mut Stream, *mut Schema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Stream, *mut Array) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Stream) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Stream)>,
    private_data: *mut c_void,
}

/// How an array stores its strings.
#[derive(Clone, Copy)]
enum StringLayout {
    Offsets32,
    Offsets64,
    Views,
}

#[derive(Clone, Copy)]
struct Layout {
    strings: StringLayout,
    /// The format letter of the keys, if the array is dictionary-encoded.
    key_format: Option<u8>,
}

impl Schema {
    /// # Safety
    /// The schema must be as its producer filled it in.
    unsafe fn layout(&self) -> Option<Layout> {
        if self.format.is_null() {
            return None;
        }
        // SAFETY: a schema's format is a C string, and its dictionary is null or a schema.
        let (format, dictionary) =
            unsafe { (CStr::from_ptr(self.format), self.dictionary.as_ref()) };
        let Some(dictionary) = dictionary else {
            let strings = match format.to_bytes() {
                b"u" => StringLayout::Offsets32,
                b"U" => StringLayout::Offsets64,
                b"vu" => StringLayout::Views,
                _ => return None,
            };
            return Some(Layout { strings, key_format: None });
        };
        let &[key_format @ (b'c' | b'C' | b's' | b'S' | b'i' | b'I' | b'l' | b'L')] =
            format.to_bytes()
        else {
            return None;
        };
        // SAFETY: the producer filled in the dictionary too.
        let values = unsafe { dictionary.layout() }.filter(|values| values.key_format.is_none())?;
        Some(Layout { strings: values.strings, key_format: Some(key_format) })
    }
}

/// What is wrong with one row.
pub enum Malformed {
    OutOfRange,
    MissingBuffer,
}

impl Malformed {
    pub fn in_row(self, row: usize) -> PyErr {
        let cause = match self {
            Self::OutOfRange => "its offset, length or key is out of range",
            Self::MissingBuffer => "the buffer that holds its text is missing",
        };
        PyValueError::new_err(format!("The Arrow array is malformed at row {row}: {cause}."))
    }
}

/// No buffer of 16-byte views can be longer, so no position below this overflows.
const MOST_ROWS: i64 = (isize::MAX / 16) as i64;

impl Array {
    /// Checks what does not depend on a row, and says what is wrong.
    ///
    /// # Safety
    /// The array must be as its producer filled it in.
    unsafe fn check(&self, layout: Layout) -> Result<(), String> {
        let Self { length, offset, null_count, n_buffers, .. } = *self;
        if length < 0 {
            return Err(format!("length is negative ({length})"));
        }
        if offset < 0 {
            return Err(format!("offset is negative ({offset})"));
        }
        if length.saturating_add(offset) > MOST_ROWS {
            return Err(format!("offset ({offset}) and length ({length}) are too large"));
        }
        // Producers leave out the buffers of an empty array, and none of them is read.
        if length == 0 {
            return Ok(());
        }
        let (needed, places) = match (layout.key_format, layout.strings) {
            (Some(_), _) => (2, "keys"),
            (None, StringLayout::Views) => (2, "views"),
            (None, _) => (3, "offsets"),
        };
        if n_buffers < needed || self.buffers.is_null() {
            return Err("buffers are missing".into());
        }
        if null_count > 0 && self.buffer(0).is_err() {
            return Err("buffer of validity bits is missing, though it has nulls".into());
        }
        if self.buffer(1).is_err() {
            return Err(format!("buffer of {places} is missing"));
        }
        if layout.key_format.is_none() {
            return Ok(());
        }
        // SAFETY: the dictionary is null, or an array that the producer filled in too.
        unsafe {
            let values = self.dictionary.as_ref().ok_or("dictionary is missing")?;
            let outcome = values.check(Layout { key_format: None, ..layout });
            outcome.map_err(|cause| format!("dictionary's {cause}"))
        }
    }

    fn buffer(&self, number: usize) -> Result<*const u8, Malformed> {
        // SAFETY: `buffers` has `n_buffers` entries.
        let buffer =
            (number < self.n_buffers as usize).then(|| unsafe { *self.buffers.add(number) });
        buffer.filter(|buffer| !buffer.is_null()).ok_or(Malformed::MissingBuffer)
    }

    /// # Safety
    /// The buffer must hold more than `index` integers of type `T`.
    unsafe fn item<T>(&self, buffer: usize, index: usize) -> Result<T, Malformed> {
        // SAFETY: in bounds by the caller's promise. Alignment is only recommended.
        Ok(unsafe { self.buffer(buffer)?.cast::<T>().add(index).read_unaligned() })
    }

    /// # Safety
    /// The array must be as its producer filled it in, and have passed `check` with this layout.
    unsafe fn text(&self, layout: Layout, index: usize) -> Result<Option<&[u8]>, Malformed> {
        if index >= self.length as usize {
            return Err(Malformed::OutOfRange);
        }
        let (at, end) = (self.offset as usize + index, (self.offset + self.length) as usize);
        // SAFETY: for `end` rows, the interface promises a validity bit, a key or a view
        // each, or `end + 1` offsets. It promises text up to the last offset or to the
        // size stated for a view's buffer, and each string is checked against those.
        unsafe {
            if self.null_count != 0
                && self.item::<u8>(0, at / 8).is_ok_and(|bits| bits >> (at % 8) & 1 == 0)
            {
                return Ok(None);
            }
            if let Some(key_format) = layout.key_format {
                // The cast turns a negative key into a huge one, which is then out of range.
                let key = match key_format {
                    b'c' => self.item::<i8>(1, at)? as usize,
                    b'C' => self.item::<u8>(1, at)? as usize,
                    b's' => self.item::<i16>(1, at)? as usize,
                    b'S' => self.item::<u16>(1, at)? as usize,
                    b'i' => self.item::<i32>(1, at)? as usize,
                    b'I' => self.item::<u32>(1, at)? as usize,
                    _ => self.item::<u64>(1, at)? as usize,
                };
                let values = self.dictionary.as_ref().ok_or(Malformed::MissingBuffer)?;
                return values.text(Layout { key_format: None, ..layout }, key);
            }
            let (buffer, start, stop, size) = match layout.strings {
                StringLayout::Offsets32 => {
                    let offset = |at| self.item::<i32>(1, at).map(i64::from);
                    (2, offset(at)?, offset(at + 1)?, offset(end)?)
                }
                StringLayout::Offsets64 => {
                    (2, self.item(1, at)?, self.item(1, at + 1)?, self.item(1, end)?)
                }
                StringLayout::Views => match self.item::<[i32; 4]>(1, at)?.map(i64::from) {
                    [len @ 0..=12, ..] => {
                        (1, 16 * at as i64 + 4, 16 * at as i64 + 4 + len, 16 * end as i64)
                    }
                    [len, _, number, start] if (0..self.n_buffers - 3).contains(&number) => {
                        let size = self.item(self.n_buffers as usize - 1, number as usize)?;
                        (2 + number as usize, start, start + len, size)
                    }
                    _ => return Err(Malformed::OutOfRange),
                },
            };
            match [0, start, stop, size].is_sorted() {
                false => Err(Malformed::OutOfRange),
                true if start == stop => Ok(Some(&[])),
                true => Ok(Some(std::slice::from_raw_parts(
                    self.buffer(buffer)?.add(start as usize),
                    (stop - start) as usize,
                ))),
            }
        }
    }
}

/// One array of a stream. It is released when this value is dropped.
pub struct Chunk {
    array: Array,
    layout: Layout,
}

impl Chunk {
    /// Yields each row's bytes, or `None` for a null.
    pub fn texts(&self) -> impl Iterator<Item = Result<Option<&[u8]>, Malformed>> {
        // SAFETY: the stream filled in the array, and `next_chunks` checked it with this layout.
        (0..self.array.length as usize).map(|index| unsafe { self.array.text(self.layout, index) })
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: the array is ours and is released once. The interface lets it be moved.
        self.array.release.into_iter().for_each(|release| unsafe { release(&mut self.array) });
    }
}

/// An Arrow stream. The Python capsule keeps ownership of it, and releases it.
pub struct ArrowStream<'py> {
    _capsule: Bound<'py, PyCapsule>,
    stream: NonNull<Stream>,
    layout: Option<Layout>,
}

impl<'py> ArrowStream<'py> {
    pub fn new(capsule: &Bound<'py, PyCapsule>) -> PyResult<Self> {
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast();
        let mut opened = Self { _capsule: capsule.clone(), stream, layout: None };
        // SAFETY: `Schema` is integers and pointers; once filled in, it is read and then released.
        unsafe {
            let mut schema: Schema = opened.fetch(|stream| stream.get_schema)?;
            opened.layout = schema.release.and_then(|_| schema.layout());
            schema.release.into_iter().for_each(|release| release(&mut schema));
        }
        Ok(opened)
    }

    /// Calls one of the stream's callbacks, and returns the `T` that it filled in.
    ///
    /// # Safety
    /// All zeros must be a valid `T`.
    unsafe fn fetch<T>(
        &mut self,
        pick: fn(&Stream) -> Option<unsafe extern "C" fn(*mut Stream, *mut T) -> c_int>,
    ) -> PyResult<T> {
        let failed = |cause: &str| {
            PyValueError::new_err(format!("The Arrow stream cannot be read: {cause}"))
        };
        let stream = self.stream.as_ptr();
        // SAFETY: a capsule of that name holds a stream, whose callbacks may be called
        // until it is released. Its last error is null or a C string.
        unsafe {
            let callback = (*stream)
                .release
                .and(pick(&*stream))
                .ok_or_else(|| failed("it was already used."))?;
            let mut answer = std::mem::zeroed();
            if callback(stream, &mut answer) == 0 {
                return Ok(answer);
            }
            let message =
                (*stream).get_last_error.map(|get| get(stream)).filter(|text| !text.is_null());
            Err(failed(
                &message
                    .map_or(c"no cause was given.", |text| CStr::from_ptr(text))
                    .to_string_lossy(),
            ))
        }
    }

    /// Reads chunks until they hold at least `rows` rows. The result is empty once the stream has
    /// ended.
    pub fn next_chunks(&mut self, rows: usize) -> PyResult<Vec<Chunk>> {
        let layout = self
            .layout
            .ok_or_else(|| PyValueError::new_err("The Arrow stream does not hold text."))?;
        let (mut chunks, mut held) = (Vec::new(), 0);
        while held < rows {
            // SAFETY: `Array` is integers and pointers.
            let array: Array = unsafe { self.fetch(|stream| stream.get_next) }?;
            if array.release.is_none() {
                break;
            }
            // As a chunk, the array is released even if it is refused.
            let chunk = Chunk { array, layout };
            // SAFETY: the stream has just filled in the array.
            unsafe { chunk.array.check(layout) }.map_err(|cause| {
                PyValueError::new_err(format!("The Arrow array is malformed: its {cause}."))
            })?;
            held += chunk.array.length as usize;
            chunks.push(chunk);
        }
        Ok(chunks)
    }
}

/// The text, or the null, in every row of the chunks.
pub fn all_texts(chunks: &[Chunk]) -> PyResult<Vec<Option<&[u8]>>> {
    let mut texts = Vec::new();
    for text in chunks.iter().flat_map(Chunk::texts) {
        let text = text.map_err(|fault| fault.in_row(texts.len()))?;
        memory::push(&mut texts, text).or_raise()?;
    }
    Ok(texts)
}

#[pyfunction]
pub fn arrow_holds_text(capsule: &Bound<PyCapsule>) -> PyResult<bool> {
    Ok(ArrowStream::new(capsule)?.layout.is_some())
}
