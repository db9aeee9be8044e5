//! Similarity search over sparse rows: all pairs, each query's best matches, and groups of matching
//! rows.
//!
//! Three kernels compute dot products, and the cheapest for the data is chosen:
//!
//! - `term_at_a_time` adds up scores along the postings of a query's terms. It suits rare terms.
//! - `tile` does the same for many queries and a thousand rows at a time, with common terms stored
//!   densely. It suits long documents, nearly all pairs of which share a term.
//! - `prefix_filter` skips rows that cannot beat the best scores so far. It suits short texts and
//!   high thresholds.
//!
//! All three add a pair's products in the order of the query's cells, as SciPy does, with no fused
//! multiply-add. So neither the kernel, the threads nor the SIMD level changes a bit of any score.
//!
//! `one_pass` gives the same bits for a few rows against many, and builds no index.
//!
//! `bm25` searches raw counts instead, so that its rows can change without being weighted again.

mod all_pairs;
mod blocks;
mod bm25;
mod bounded_scan;
mod collection;
mod cosine_groups;
mod grouping;
mod impacts;
mod jaccard;
mod measure;
mod nearest;
mod one_pass;
mod outlines;
mod packed_postings;
mod prefix_filter;
mod term_at_a_time;
mod tile;
mod top_k;
mod unchecked_rows;

pub use blocks::separated;
pub use bm25::{Bm25Search, InverseFrequency, Segment};
pub use collection::{Collection, Indexes};
pub use grouping::{Grouping, Groups};
pub use impacts::{ImpactIndex, Saturation};
pub use jaccard::HashSets;
pub use measure::{Measure, squared_norms};
pub use nearest::Search;
pub use one_pass::OnePass;
pub use outlines::{Outlines, Outlining};
pub use packed_postings::PackedPostings;
pub use unchecked_rows::{UncheckedRows, Values};
