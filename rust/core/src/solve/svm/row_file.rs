//! Labelled rows in a temporary file, in chunks that can be read in any order.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytemuck::Pod;

use crate::intern::NONE;
use crate::memory::{self, Scratch};
use crate::parallel::ThreadPool;
use crate::solve::{Labels, check_len};
use crate::sparse::{Csr, Number};
use crate::{Error, Result};

/// A chunk ends once its cells, and this many for each row, reach `CHUNK_CELLS`. A larger one
/// would be given a whole huge page when it is kept in memory.
const ROW_CELLS: usize = 16;
const CHUNK_CELLS: usize = 3 << 14;

/// A file that has no name, so that the system removes it even after a kill.
pub(super) struct TemporaryFile(Mutex<File>);

impl TemporaryFile {
    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self(Mutex::new(tempfile::tempfile_in(folder)?)))
    }

    fn at<T, R>(
        &self,
        place: usize,
        work: impl FnOnce(&mut File) -> std::io::Result<R>,
    ) -> Result<R> {
        let mut file = self.0.lock().map_err(|_| Error::Stopped)?;
        file.seek(SeekFrom::Start(place as u64 * size_of::<T>() as u64))?;
        Ok(work(&mut file)?)
    }

    /// Places count items, not bytes.
    pub fn read<T: Pod>(&self, place: usize, items: &mut [T]) -> Result<()> {
        self.at::<T, _>(place, |file| file.read_exact(bytemuck::cast_slice_mut(items)))
    }

    pub fn write<T: Pod>(&self, place: usize, items: &[T]) -> Result<()> {
        self.at::<T, _>(place, |file| file.write_all(bytemuck::cast_slice(items)))
    }
}

pub(super) struct Chunk {
    pub rows: Range<usize>,
    /// Its place in the file, in words of four bytes.
    pub words: Range<usize>,
}

/// One row. Its words are its place in its chunk, its weight, its two lengths, and these three lists.
pub(super) struct Record<'a> {
    pub place: usize,
    pub weight: f64,
    pub classes: &'a [u32],
    pub columns: &'a [u32],
    pub values: &'a [f32],
    pub words: &'a [u32],
}

pub(super) fn records(mut rest: &[u32]) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || {
        let [place, weight, classes, cells] = rest.first_chunk()?.map(|word| word as usize);
        let words = rest.split_off(..4 + classes + 2 * cells)?;
        let (classes, cells) = words[4..].split_at(classes);
        let (columns, values) = cells.split_at(cells.len() / 2);
        let weight = f32::from_bits(weight as u32).into();
        Some(Record {
            place,
            weight,
            classes,
            columns,
            values: bytemuck::cast_slice(values),
            words,
        })
    })
}

pub struct RowFile {
    pub(super) folder: PathBuf,
    file: TemporaryFile,
    pub(super) chunks: Vec<Chunk>,
    /// The term of each column. With the common terms side by side, their weights stay in the cache.
    pub(super) terms: Vec<u32>,
    /// The column of each term, or [`NONE`] until a row has it.
    pub(super) columns: Vec<u32>,
    /// Whether some row may have a column twice.
    pub(super) may_repeat: bool,
}

impl RowFile {
    pub fn new(folder: PathBuf, width: usize) -> Result<Self> {
        let (file, columns) = (TemporaryFile::new(&folder)?, memory::filled(width, NONE)?);
        Ok(Self { folder, file, chunks: Vec::new(), terms: Vec::new(), columns, may_repeat: false })
    }

    pub(super) fn height(&self) -> usize {
        self.chunks.last().map_or(0, |chunk| chunk.rows.end)
    }

    pub fn append<T: Number>(
        &mut self,
        pool: &ThreadPool,
        matrix: &Csr<T>,
        labels: Labels,
    ) -> Result<()> {
        check_len("columns", Some(&self.columns), matrix.width())?;
        self.number_terms(matrix)?;
        self.may_repeat |= !matrix.is_canonical();
        let (first_chunk, first_row) = (self.chunks.len(), self.height());
        let mut word = self.chunks.last().map_or(0, |chunk| chunk.words.end);
        let mut cells = CHUNK_CELLS;
        for row in 0..matrix.height() {
            if cells >= CHUNK_CELLS {
                let rows = first_row + row..first_row + row;
                memory::push(&mut self.chunks, Chunk { rows, words: word..word })?;
                cells = 0;
            }
            let (len, chunk) = (matrix.row(row).0.len(), self.chunks.last_mut().expect("pushed"));
            (cells, word) = (cells + ROW_CELLS + len, word + 4 + labels.of(row).len() + 2 * len);
            (chunk.rows.end, chunk.words.end) = (chunk.rows.end + 1, word);
        }
        let threads = pool.threads_for(4 * matrix.columns().len());
        let mut buffers = Vec::from_iter((0..threads).map(|_| Vec::<u32>::new()));
        pool.run(&mut buffers, &self.chunks[first_chunk..], |words, chunk, cancel| {
            words.clear();
            words.try_reserve(chunk.words.len())?;
            for (place, row) in chunk.rows.clone().map(|row| row - first_row).enumerate() {
                let ((columns, values), classes) = (matrix.row(row), labels.of(row));
                let weight = (labels.weight(row) as f32).to_bits();
                words.extend([place as u32, weight, classes.len() as u32, columns.len() as u32]);
                words.extend_from_slice(classes);
                words.extend(columns.iter().map(|&term| self.columns[term as usize]));
                words.extend(values.iter().map(|value| (value.to_f64() as f32).to_bits()));
            }
            self.file.write(chunk.words.start, words)?;
            cancel.check(words.len())
        })
        .map(drop)
    }

    /// Gives the new terms their columns, the commonest first.
    fn number_terms<T>(&mut self, matrix: &Csr<T>) -> Result<()> {
        let mut new = Vec::new();
        for &term in matrix.columns() {
            if self.columns[term as usize] == NONE {
                memory::push(&mut new, term)?;
            }
        }
        let mut counts: Vec<u32> = memory::zeroed(self.columns.len())?;
        new.retain(|&term| {
            counts[term as usize] += 1;
            counts[term as usize] == 1
        });
        new.sort_by_key(|&term| std::cmp::Reverse(counts[term as usize]));
        for (column, &term) in (self.terms.len() as u32..).zip(&new) {
            self.columns[term as usize] = column;
        }
        memory::extend(&mut self.terms, &new)
    }

    pub(super) fn read<'a>(&self, chunk: &Chunk, words: &'a mut Scratch<u32>) -> Result<&'a [u32]> {
        let words = words.reset(chunk.words.len())?;
        self.file.read(chunk.words.start, words)?;
        Ok(words)
    }
}
