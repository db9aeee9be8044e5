//! `fastbow.engine._native`: documents in, arrays out, errors and signals.

mod analysis;
mod arrow;
mod batch;
mod call;
mod documents;
mod matrices;
mod scoring;
mod search;
mod strings;
mod vectorize;
mod vocabulary;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: fastbow_core::huge_pages::HugePages = fastbow_core::huge_pages::HugePages;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::analysis::{Alphabet, Analyzer};
    #[pymodule_export]
    use crate::arrow::arrow_holds_text;
    #[pymodule_export]
    use crate::call::{available_cores, share_out, simd_level, simd_levels, use_simd};
    #[pymodule_export]
    use crate::matrices::{check_structure, column_counts, weight};
    #[pymodule_export]
    use crate::scoring::{LanguageModel, class_sums, count_ngrams, linear_scores, score_texts};
    #[pymodule_export]
    use crate::search::{SearchIndex, best_matches, compare_all, squared_norms};
    #[pymodule_export]
    use crate::vectorize::{Counts, Learned, count, hash, learn, sequences};
    #[pymodule_export]
    use crate::vocabulary::{Index, Vocabulary, merge_vocabularies};
}
