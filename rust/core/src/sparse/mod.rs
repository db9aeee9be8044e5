//! Sparse rows: as callers give them, as they are collected, and by column.

mod csr;
mod number;
mod postings;
mod rows;

pub use csr::{Csr, CsrBuffers, OwnedCsr, Structure};
pub use number::{Float, Number};
pub use postings::{Postings, filling_offsets};
pub use rows::{Block, Entry, RowWriter, Rows, first_group};
