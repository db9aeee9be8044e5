//! Comparing queries with rows: all pairs, the best pairs, and groups of pairs.
//!
//! Three kernels find dot products, and the cheapest for the data is chosen:
//!
//! - `kernel` adds along the postings of a query's terms. It suits rare terms.
//! - `block` meets each row with a block of queries, one to a SIMD lane. It
//!   suits long documents, nearly all of which share a term.
//! - `prefix_index` skips the rows that cannot reach the best scores so far. It
//!   suits short texts and high thresholds.
//!
//! All three add a pair's products in column order, with no fused multiply, so
//! the choice, the threads and the SIMD level never change a bit of a score.

mod all_pairs;
mod collection;
mod components;
mod measure;
mod nearest;
mod prefix_filter;
mod query_block;
mod term_at_a_time;
mod top_k;

pub use collection::{Collection, Indexes};
pub use measure::{Measure, squared_norms};
pub use nearest::Search;
