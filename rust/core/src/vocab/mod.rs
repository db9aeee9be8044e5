//! Terms and their ids.
//!
//! A *word* is a unit's text: a token, a character, or an n-gram that had to
//! be spelled out. A *gram* is a pair of ids: a shorter term and one more word.
//!
//! Each thread grows a [`LocalVocabulary`]. These merge into a [`SortedTerms`] of sorted
//! terms, of which the kept ones make a [`Vocabulary`], read through an [`TermIndex`].

mod local_vocabulary;
mod merge;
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
