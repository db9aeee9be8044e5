//! The computing behind fastbow. Nothing here knows about Python.
//!
//! Text goes through [`text`] (normalise, cut into units), [`vocab`] (units to
//! ids, in the tables of [`intern`]) and [`vectorize`] (ids to weighted rows). [`score`] and [`search`] work on
//! the rows.

mod bits;
mod error;
#[cfg(target_os = "linux")]
pub mod huge_pages;
pub mod intern;
pub mod memory;
pub mod parallel;
pub mod score;
pub mod search;
pub mod simd;
pub mod sparse;
pub mod text;
pub mod vectorize;
pub mod vocab;

pub use error::{Error, Result};
