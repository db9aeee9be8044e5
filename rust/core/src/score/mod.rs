//! Class counts and class scores, from sparse rows.
//!
//! Every sum runs in the order in which SciPy's does, with no fused multiply,
//! so results are the same for any number of threads and any SIMD level.

mod class_counts;
mod language;
mod linear;

pub use class_counts::Labelled;
pub use language::{LanguageModel, count_ngrams};
pub use linear::LinearModel;
