//! Classification trees on sparse rows, equal to scikit-learn's in every bit.
//!
//! A node ([`splitter`]) draws features at random ([`draws`]), finds their cells among its own rows
//! ([`node_rows`]), and tries cuts between the values. Whole weights give the same sums in any
//! order, which [`counting`] exploits. For other weights, [`replaying`] keeps the rows in the order
//! in which scikit-learn adds them up. [`growth`] joins the nodes, and [`votes`] predicts.

mod counting;
mod draws;
mod growth;
mod node_rows;
mod replaying;
mod search;
mod splitter;
mod tie_order;
mod training_set;
mod votes;

use bytemuck::{Pod, Zeroable};

pub use growth::{Sapling, Tree, grow};
pub use training_set::TrainingSet;
pub use votes::{Voter, sum_votes};

#[derive(Clone, Copy)]
pub struct Settings {
    /// Whether impurity is entropy, and not Gini's.
    pub is_entropy: bool,
    /// Whether each feature gets one random threshold, as in extra trees.
    pub is_random: bool,
    /// Whether scikit-learn was given a dense matrix, whose rows it moves in another way.
    pub is_dense: bool,
    pub most_features: usize,
    pub most_depth: usize,
    /// With this limit, the nodes that gain most are split first.
    pub most_leaves: Option<usize>,
    pub least_split_rows: usize,
    pub least_leaf_rows: usize,
    pub least_gain: f64,
    /// No cut falls between values that are this close. It differs by release of scikit-learn.
    pub least_gap: f32,
    /// scikit-learn sorts up to this many values by insertion, which differs by release too. If its
    /// way of sorting is unknown, only whole weights are accepted.
    pub short_sort: Option<usize>,
}

/// A node, laid out as scikit-learn stored it up to 1.9, but for the last flag.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Node {
    left: i64,
    right: i64,
    feature: i64,
    threshold: f64,
    impurity: f64,
    rows: i64,
    weight: f64,
    missing_goes_left: u8,
    /// Whether a split was found, even if a limit on the leaves then left it unused.
    has_split: u8,
    padding: [u8; 6],
}

/// What a leaf has for a child.
const NO_CHILD: i64 = -1;
