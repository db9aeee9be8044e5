//! The kernel functions, and computing them between a block of rows and one other row.

use std::sync::Mutex;

pub(super) use super::row_block::BLOCK;
use super::row_block::RowBlock;
use crate::solve::Lanes;
use crate::sparse::Csr;
use crate::{Error, Result, memory};

pub(super) type Values = Lanes<BLOCK>;

#[derive(Clone, Copy)]
pub enum Kernel {
    Linear,
    Polynomial { gamma: f64, offset: f64, degree: u32 },
    Rbf { gamma: f64 },
    Sigmoid { gamma: f64, offset: f64 },
}

impl Kernel {
    /// The value for two rows, from their dot product and the sum of their squared norms.
    pub(super) fn value(self, dot: f64, squares: f64) -> f64 {
        match self {
            Self::Rbf { gamma } => (-gamma * (squares - 2.0 * dot)).exp(),
            Self::Sigmoid { gamma, offset } => (gamma * dot + offset).tanh(),
            _ => self.estimate(Lanes([dot]), Lanes([squares])).0.0[0],
        }
    }

    /// Like [`Self::value`] in each lane. Returns the values, and how far off each may be.
    #[inline(always)]
    fn estimate<const L: usize>(self, dots: Lanes<L>, squares: Lanes<L>) -> (Lanes<L>, Lanes<L>) {
        const ERROR: f64 = 2e-15;
        match self {
            Self::Linear => (dots, Lanes::ZERO),
            Self::Polynomial { gamma, offset, mut degree } => {
                let (mut base, mut power) = (dots * gamma + offset, Lanes::ONE);
                while degree > 0 {
                    power = if degree % 2 == 1 { power * base } else { power };
                    (base, degree) = (base * base, degree / 2);
                }
                (power, Lanes::ZERO)
            }
            Self::Rbf { gamma } => {
                let values = ((squares - dots * 2.0) * -gamma).exp();
                (values, values * ERROR)
            }
            Self::Sigmoid { gamma, offset } => {
                let inputs = dots * gamma + offset;
                let small = (inputs.abs() * -2.0).exp();
                let values = ((Lanes::ONE - small) / (small + 1.0)).zip(inputs, f64::copysign);
                (values, inputs.map(|input| if input == 0.0 { 0.0 } else { ERROR }))
            }
        }
    }

    /// Whether rows with squared norms up to `square` keep every value finite as an `f32`, and lose
    /// few digits to cancellation.
    fn is_safe_for(self, square: f64) -> bool {
        match self {
            Self::Linear => square < 1e30,
            Self::Polynomial { gamma, offset, degree } => {
                (gamma * square + offset.abs()).powf(degree.into()) < 1e30
            }
            Self::Rbf { gamma } | Self::Sigmoid { gamma, .. } => gamma * square < 1e5,
        }
    }
}

/// Sorted rows, with what the kernel needs to know of each.
pub struct KernelRows<'a> {
    pub(super) kernel: Kernel,
    pub(super) matrix: Csr<'a, f64>,
    squares: Vec<f64>,
    /// Blocks that are not in use. Each has a table as long as a row is wide.
    spare: Mutex<Vec<RowBlock>>,
}

impl<'a> KernelRows<'a> {
    /// `squares` are the rows' squared norms, if the host must have them rounded in its own way.
    /// Returns `None` if a row is not canonical, or has values that are too large.
    pub fn new(
        kernel: Kernel,
        matrix: Csr<'a, f64>,
        squares: Option<&[f64]>,
    ) -> Result<Option<Self>> {
        let own = |row| matrix.row(row).1.iter().fold(0.0, |sum, value| sum + value * value);
        let squares = match squares {
            None => memory::collect((0..matrix.height()).map(own))?,
            Some(given) if given.len() == matrix.height() => {
                memory::collect(given.iter().copied())?
            }
            Some(_) => return Err(Error::invalid("The norms do not fit the rows.")),
        };
        let is_safe = squares.iter().all(|&square| kernel.is_safe_for(square));
        let spare = Mutex::default();
        Ok((is_safe && matrix.is_canonical()).then_some(Self { kernel, matrix, squares, spare }))
    }

    /// The kernel between a row and itself.
    pub(super) fn diagonal(&self, row: usize) -> f64 {
        self.kernel.value(self.squares[row], 2.0 * self.squares[row])
    }

    /// The work of comparing a block with one row.
    pub(super) fn work_per_row(&self) -> usize {
        2 * BLOCK + self.matrix.columns().len() / self.matrix.height().max(1)
    }

    /// Loads up to [`BLOCK`] of the rows, and lends them to `work`.
    #[inline(always)]
    pub(super) fn with_block<R>(
        &self,
        chosen: impl Iterator<Item = usize> + Clone,
        work: impl FnOnce(Block) -> Result<R>,
    ) -> Result<R> {
        let spare = self.spare.lock().ok().and_then(|mut spare| spare.pop());
        let mut terms = spare.map_or_else(|| RowBlock::new(self.matrix.width()), Ok)?;
        terms.load(&self.matrix, chosen.clone())?;
        let mut squares = Values::ZERO;
        squares.0.iter_mut().zip(chosen).for_each(|(square, row)| *square = self.squares[row]);
        let result = work(Block { terms: &terms, squares });
        if let Ok(mut spare) = self.spare.lock() {
            spare.push(terms);
        }
        result
    }
}

pub(super) struct Block<'a> {
    terms: &'a RowBlock,
    squares: Values,
}

impl Block<'_> {
    #[inline(always)]
    fn inputs(&self, rows: &KernelRows, row: usize) -> (Values, Values) {
        (self.terms.products(rows.matrix.row(row)), self.squares + rows.squares[row])
    }

    /// The kernel between each row of the block and one of `rows`, to within a few last bits.
    #[inline(always)]
    pub fn values(&self, rows: &KernelRows, row: usize) -> Values {
        let (dots, squares) = self.inputs(rows, row);
        rows.kernel.estimate(dots, squares).0
    }

    /// Like [`Self::values`], but exactly as [`Kernel::value`] would be rounded to `f32`.
    #[inline(always)]
    pub fn rounded(&self, rows: &KernelRows, row: usize) -> [f32; BLOCK] {
        let (dots, squares) = self.inputs(rows, row);
        let (values, errors) = rows.kernel.estimate(dots, squares);
        let (least, most) = (values - errors, values + errors);
        let (mut rounded, mut is_settled) = ([0.0; BLOCK], true);
        for (lane, value) in rounded.iter_mut().enumerate() {
            *value = least.0[lane] as f32;
            is_settled &= *value == most.0[lane] as f32;
        }
        if is_settled { rounded } else { rounded_exactly(rows.kernel, dots, squares) }
    }
}

#[cold]
fn rounded_exactly(kernel: Kernel, dots: Values, squares: Values) -> [f32; BLOCK] {
    std::array::from_fn(|lane| kernel.value(dots.0[lane], squares.0[lane]) as f32)
}
