//! The Python extension module. It converts arguments, results and errors between Python and the
//! core, and holds no algorithms.

mod analyzer;
mod arrow;
mod batch;
mod blocks;
mod bm25;
mod clustering;
mod columns;
mod copies;
mod decode;
mod dicts;
mod document_source;
mod encode;
mod errors;
mod file_stamp;
mod json;
mod kernel_svm;
mod labels;
mod language_model;
mod lda;
mod linear_model;
mod linking;
mod matrices;
mod method_type;
mod nltk_tokens;
mod packed_rows;
mod packing;
mod pattern;
mod records;
mod remembered;
mod search;
mod simd_level;
mod snapshot;
mod solvers;
mod stemmer;
mod streamed;
mod svd;
mod threads;
mod topics;
mod trees;
mod vectorize;
mod vocabulary;
mod weights;
mod workbook;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: fastbow_core::huge_pages::HugePages = fastbow_core::huge_pages::HugePages;

#[pyo3::pymodule(gil_used = true)]
mod native {
    #[pymodule_export]
    use crate::analyzer::{Alphabet, Analyzer};
    #[pymodule_export]
    use crate::arrow::arrow_holds_text;
    #[pymodule_export]
    use crate::blocks::{Block, BlockCutter, ends_lines_in_returns};
    #[pymodule_export]
    use crate::bm25::{ImpactIndex, PackedPostings, search_bm25};
    #[pymodule_export]
    use crate::clustering::{FactorRows, improve_factor, lloyd};
    #[pymodule_export]
    use crate::columns::Columns;
    #[pymodule_export]
    use crate::copies::{copy_groups, signatures};
    #[pymodule_export]
    use crate::dicts::{Entries, as_columns};
    #[pymodule_export]
    use crate::errors::PanicError;
    #[pymodule_export]
    use crate::json::{
        ItemCutter, holds_a_whole_table, json_paths, json_sample, json_type, read_json,
    };
    #[pymodule_export]
    use crate::kernel_svm::{fit_kernel_svm, kernel_svm_answers};
    #[pymodule_export]
    use crate::labels::{number_cells, number_objects, number_texts};
    #[pymodule_export]
    use crate::language_model::{LanguageModel, count_ngrams};
    #[pymodule_export]
    use crate::lda::{LdaLearner, lda_bound, lda_infer, lda_weights};
    #[pymodule_export]
    use crate::linear_model::{
        RoundedWeights, SparseWeights, best_classes, class_sums, linear_classes, linear_scores,
        score_texts,
    };
    #[pymodule_export]
    use crate::linking::{cosine_groups, jaccard_groups, match_rows, outlines};
    #[pymodule_export]
    use crate::matrices::{check_structure, column_counts, non_zeros};
    #[pymodule_export]
    use crate::method_type::method_type;
    #[pymodule_export]
    use crate::nltk_tokens::NltkSplitter;
    #[pymodule_export]
    use crate::packed_rows::{packed_class_sums, unpack_rows};
    #[pymodule_export]
    use crate::packing::{pack_array, unpack_array};
    #[pymodule_export]
    use crate::pattern::Pattern;
    #[pymodule_export]
    use crate::records::{
        decode_cells, looks_like_a_table, quote_evidence, read_fasttext, read_lines, read_table,
        sheet_layout, text_layout,
    };
    #[pymodule_export]
    use crate::remembered::Remembered;
    #[pymodule_export]
    use crate::search::{
        SearchIndex, best_matches, compare_all, compare_in_one_pass, squared_norms,
    };
    #[pymodule_export]
    use crate::simd_level::{simd_level, simd_levels, use_simd};
    #[pymodule_export]
    use crate::snapshot::{Snapshot, use_dict_versions};
    #[pymodule_export]
    use crate::solvers::{fit_sigmoids, solve_logistic, solve_svm};
    #[pymodule_export]
    use crate::stemmer::Stemmer;
    #[pymodule_export]
    use crate::streamed::{RowFile, Search, add_sums};
    #[pymodule_export]
    use crate::svd::{product, randomized_svd};
    #[pymodule_export]
    use crate::threads::{available_cores, parallel_for};
    #[pymodule_export]
    use crate::topics::Profiles;
    #[pymodule_export]
    use crate::trees::{TreeGrower, sum_votes};
    #[pymodule_export]
    use crate::vectorize::{Counts, Learned, count, hash, learn, list_terms, sequences};
    #[pymodule_export]
    use crate::vocabulary::{Index, Vocabulary, merge_vocabularies};
    #[pymodule_export]
    use crate::weights::{sorted_as_doubles, weight};
    #[pymodule_export]
    use crate::workbook::{Sheet, Workbook};

    #[pymodule_init]
    fn init(module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        use_dict_versions(module.py(), true)
    }
}
