//! Training and scoring for classifiers: sums by class, linear models and language models.
//!
//! Every sum runs in the same order as SciPy's, with no fused multiply-add, so results are the same
//! for any number of threads and any SIMD level.

mod argmax;
mod class_sums;
mod language_model;
mod linear_model;
mod rounded_weights;
mod sparse_weights;

pub use argmax::best_class;
pub use class_sums::{LabelledRows, RowBuffers, RowSource};
pub use language_model::{LanguageModel, count_ngrams};
pub use linear_model::{LinearModel, ModelWeights};
pub use rounded_weights::RoundedWeights;
pub use sparse_weights::SparseWeights;
