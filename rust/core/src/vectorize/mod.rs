//! From documents to rows of counts, and from counts to weights.
//!
//! A [`Pass`] reads documents batch by batch. Its [`Features`] decide what a
//! column is: a known term or a hash. [`Learning`] finds the terms as it goes.

mod counter;
mod counts;
mod hashing;
mod learning;
mod lookup;
mod murmur;
mod pass;
mod scoring;
mod sequences;
mod tally;
mod weighting;

pub use counts::Counts;
pub use hashing::Hashing;
pub use learning::{Learned, Learning, UnsortedRows};
pub use lookup::Lookup;
pub use pass::{Counting, Features, Pass, Task};
pub use scoring::{Scorer, Scoring};
pub use sequences::Sequences;
pub use weighting::{Idf, Norm, Tf, Weighting};
