//! Linking the rows of two tables by the likeness of their names.
//!
//! `names` reads each column into words and character 3-grams, and `likeness` compares two names.
//! `tables` does both for whole rows. `scoring` finds and scores the candidates for each left row,
//! and `matching` chooses among them.

mod likeness;
mod matching;
mod names;
mod scoring;
mod tables;

pub use matching::{Links, Matching};
