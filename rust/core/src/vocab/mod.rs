//! Giving ids to terms, and the fitted vocabulary.
//!
//! A *word* here is anything that is stored as text: a token, a character, or an n-gram that had to
//! be written out. A *gram* is an n-gram stored as a pair of ids: a shorter term and one more word.
//!
//! During a fit, each thread grows a [`LocalVocabulary`]. These are merged into [`SortedTerms`].
//! The terms that the host keeps make a [`Vocabulary`], whose columns a [`TermIndex`] looks up.

mod local_vocabulary;
mod merge;
mod positions;
mod sample_sort;
mod sorted_terms;
mod term_ids;
mod term_index;
mod vocabulary;
mod word_sort;

pub use local_vocabulary::LocalVocabulary;
pub use sorted_terms::{SortedTerms, TermStatistics};
pub use term_ids::{Dictionary, TermIds};
pub use term_index::TermIndex;
pub use vocabulary::{MOST_TERMS, Vocabulary};
