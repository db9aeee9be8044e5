//! Turning documents into rows of counts, and counts into weights.
//!
//! A [`Pass`] reads documents batch by batch, and gives them to a [`Task`]. [`Learning`] is the
//! task that builds a vocabulary as it counts. [`Counting`] uses fixed columns, which its
//! [`Features`] take from a vocabulary or from hashing.

mod count_cells;
mod count_matrix;
mod dense_counter;
mod features;
mod first_meetings;
mod hashed_features;
mod learning;
mod murmur;
mod packed_rows;
mod pass;
mod scored_features;
mod sequences;
mod shingles;
mod sorting_counter;
mod term_lists;
mod unsorted_rows;
mod vocabulary_features;
mod weighting;

pub use count_matrix::CountMatrix;
pub use features::{Counting, Features};
pub use hashed_features::HashedFeatures;
pub use learning::{Learned, Learning};
pub use packed_rows::{PackedRows, Selection, WeightedRows};
pub use pass::{Pass, Task};
pub use scored_features::{RowScorer, ScoredFeatures};
pub use sequences::Sequences;
pub use shingles::Shingles;
pub use term_lists::TermLists;
pub use unsorted_rows::UnsortedRows;
pub use vocabulary_features::VocabularyFeatures;
pub use weighting::{Idf, Norm, Tf, Weighting};
