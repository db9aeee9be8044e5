//! Terms and their ids.
//!
//! A *word* is a unit's text: a token, a character, or an n-gram that had to
//! be spelled out. A *gram* is a pair of ids: a shorter term and one more word.
//!
//! Each thread grows a [`Lexicon`]. These merge into a [`Census`] of sorted
//! terms, of which the kept ones make a [`Vocabulary`], read through an [`Index`].

mod census;
mod index;
mod lexicon;
mod ranking;
mod term_ids;
mod vocabulary;
mod word_order;

pub use census::{Census, Sums};
pub use index::Index;
pub use lexicon::Lexicon;
pub use term_ids::{Dictionary, TermIds};
pub use vocabulary::Vocabulary;

/// The most terms that one fit can hold, so that columns fit an `i32`.
pub const MOST_TERMS: usize = i32::MAX as usize;

fn check_term_count(count: usize) -> crate::Result<()> {
    if count > MOST_TERMS {
        return Err(crate::Error::invalid(format!(
            "takes the number of distinct terms past the limit of {MOST_TERMS}; use hashing"
        )));
    }
    Ok(())
}
