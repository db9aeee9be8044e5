//! The computing behind fastbow. Nothing here knows about Python: the program that embeds this
//! crate is called the *host*.
//!
//! A document goes through [`text`], which normalises and tokenizes it, then [`vocab`], which gives
//! its terms ids using the hash tables of [`intern`], and then [`vectorize`], which turns the ids
//! into a weighted row. [`solve`], [`score`] and [`search`] work on those rows.

mod bits;
pub mod clustering;
pub mod copies;
mod error;
mod hashing;
#[cfg(target_os = "linux")]
pub mod huge_pages;
pub mod intern;
pub mod kernel_svm;
pub mod lda;
pub mod linking;
pub mod memory;
pub mod nltk;
pub mod packing;
pub mod parallel;
pub mod records;
pub mod score;
pub mod search;
pub mod simd;
pub mod solve;
pub mod sparse;
#[cfg(test)]
mod testing;
pub mod text;
pub mod topics;
pub mod trees;
pub mod vectorize;
pub mod vocab;
pub mod workbook;

pub use error::{Error, Result};
