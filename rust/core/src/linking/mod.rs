//! Linking the rows of two tables by the likeness of their names.
//!
//! `names` reads each column into words and character 3-grams, `likeness` compares two names, and
//! `matching` finds the candidates for each row, scores them and chooses among them.

mod likeness;
mod matching;
mod names;

pub use matching::{Links, Matching};
