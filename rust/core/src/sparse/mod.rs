//! Sparse matrices: checked views of the host's CSR arrays, rows that threads are still collecting,
//! and postings lists.

mod csr;
mod non_zeros;
mod number;
mod postings;
mod product;
mod row_blocks;
mod row_sorting;

pub use csr::{Csr, CsrBuffers, OwnedCsr, Structure};
pub use non_zeros::non_zeros;
pub use number::{Float, Number};
pub use postings::{Postings, filling_offsets};
pub use product::product;
pub(crate) use product::row_product;
pub use row_blocks::{Block, Entry, RowBlocks, RowWriter, first_group};
