//! What the tests of models share: small matrices, and thread pools of every kind.

use fastrand::Rng;

use crate::parallel::ThreadPool;
use crate::simd::Simd;
use crate::sparse::{Csr, CsrBuffers, OwnedCsr, Structure};

/// The `(column, value)` pairs of one row.
pub type Row = Vec<(usize, f64)>;

pub fn view(buffers: &CsrBuffers<f64>, width: usize) -> Csr<'_, f64> {
    let structure = Structure::new(&buffers.offsets, &buffers.columns, width, Simd::best());
    Csr::new(structure.unwrap(), &buffers.values).unwrap()
}

pub fn matrix(rows: &[Row], width: usize) -> OwnedCsr<f64> {
    let mut buffers = CsrBuffers { offsets: vec![0], columns: Vec::new(), values: Vec::new() };
    for row in rows {
        buffers.columns.extend(row.iter().map(|&(column, _)| column as i32));
        buffers.values.extend(row.iter().map(|&(_, value)| value));
        buffers.offsets.push(buffers.values.len() as i64);
    }
    OwnedCsr::new(&view(&buffers, width)).unwrap()
}

/// Rows that may be empty, are unsorted and repeat columns. Their values differ enough in size
/// that adding them in another order gives other bits.
pub fn random_rows(random: &mut Rng, height: usize, width: usize) -> Vec<Row> {
    let row = |_| {
        let len = random.usize(..60);
        let cell =
            |_| (random.usize(..width), (random.f64() - 0.5) * 10_f64.powi(random.i32(0..6)));
        (0..len).map(cell).collect()
    };
    (0..height).map(row).collect()
}

/// Like [`random_rows`], with values below one. About half of the columns in use are in one row only.
pub fn text_like_rows(random: &mut Rng, height: usize, width: usize) -> Vec<Row> {
    let row = |_| {
        let len = random.usize(..24);
        (0..len).map(|_| ((random.f64().powi(4) * width as f64) as usize, random.f64())).collect()
    };
    (0..height).map(row).collect()
}

/// A pool of one thread and a pool of three, on each SIMD level.
pub fn pools() -> impl Iterator<Item = ThreadPool<'static>> {
    Simd::available()
        .flat_map(|simd| [1, 3].map(|threads| ThreadPool::new(threads, simd, &|| Ok(()))))
}

/// A row that has a 1 for each word of `text`, in order. The columns are funny, boring, movie, cast
/// and good, and then one for any other word.
pub fn review(text: &str) -> Row {
    let words = ["funny", "boring", "movie", "cast", "good"];
    let column = |word| words.iter().position(|&known| known == word).unwrap_or(words.len());
    text.split(' ').map(|word| (column(word), 1.0)).collect()
}

/// A worked example for Naive Bayes, with its classes: 0 is positive and 1 is negative.
pub fn reviews() -> ([Row; 7], [i64; 7]) {
    let texts = [
        "good funny movie",
        "boring movie boring cast",
        "funny cast",
        "boring cast",
        "funny movie",
        "boring boring movie",
        "good cast good movie",
    ];
    (texts.map(review), [0, 1, 0, 1, 0, 1, 0])
}
