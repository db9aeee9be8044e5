//! A token pattern as the host has parsed it, and the choice of a matcher for it.
//!
//! The host's regular expressions define what a pattern means. A pattern gets a matcher only if
//! that is known to find the same tokens as Python's `re.findall`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Automaton, Unit, program, runs};
use crate::parallel::CancellationCheck;
use crate::{Error, Result, memory};

/// The first and last code points of ranges.
pub type Ranges = Vec<(u32, u32)>;

/// A class such as `\w`, whose members only the host knows.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamedClass {
    /// A pattern for one character.
    pub source: String,
    pub is_ascii: bool,
    pub folds_case: bool,
}

/// The host's answers about what classes hold. See [`super::alphabet`] for symbols.
pub trait ClassSource {
    /// The symbols of the members of a class that does not fold case.
    fn symbols_in(&self, class: &NamedClass) -> Result<Vec<u8>>;
    fn ranges_in(&self, class: &NamedClass) -> Result<Ranges>;
    /// The distinct symbols of the characters in `ranges`.
    fn symbols_between(&self, ranges: &[(u32, u32)]) -> Result<Vec<u8>>;
}

/// The characters that are listed or in a named class or, if it is negated, all the others.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CharacterSet {
    pub listed: Ranges,
    pub named: Vec<NamedClass>,
    pub is_negated: bool,
}

/// The distinct sets of a pattern. Nodes and conditions refer to them by number.
#[derive(Default)]
pub struct CharacterSets {
    pub(super) all: Vec<CharacterSet>,
    numbers: BTreeMap<CharacterSet, usize>,
}

impl CharacterSets {
    pub fn number_of(&mut self, set: CharacterSet) -> Result<usize> {
        let number = *self.numbers.entry(set.clone()).or_insert(self.all.len());
        if number == self.all.len() {
            memory::push(&mut self.all, set)?;
        }
        Ok(number)
    }
}

/// A test of a position, which sees at most one character on each side.
pub enum Condition {
    TextStart,
    TextEnd,
    /// The end of the text, or just before a newline that ends it.
    LastLineEnd,
    LineStart,
    LineEnd,
    /// Exactly one side is in the set.
    Boundary(usize),
    /// The character before the position is in the set.
    Follows(usize),
    Precedes(usize),
    EmptyText,
    Not(Box<Condition>),
    Any(Vec<Condition>),
}

pub enum Node {
    /// One character of a set.
    Character(usize),
    Condition(Condition),
    /// Alternatives, the preferred one first.
    Choice(Vec<Vec<Node>>),
    Repeat {
        fewest: usize,
        /// `usize::MAX` stands for no limit.
        most: usize,
        is_greedy: bool,
        body: Vec<Node>,
    },
}

pub struct Syntax {
    pub nodes: Vec<Node>,
    /// The nodes whose text is the token. They are all of them, unless there is a capturing group.
    pub token: Range<usize>,
    pub sets: CharacterSets,
}

impl Syntax {
    /// Returns [`Error::Invalid`] if no matcher is known to be equal, or only a very large one.
    pub fn compile(&self, source: &dyn ClassSource, cancel: &CancellationCheck) -> Result<Unit> {
        // Runs are matched with SIMD, which is several times as fast as an automaton.
        if let Some(pattern) = runs::recognize(self, source)? {
            return Ok(Unit::Word(Box::new(pattern)));
        }
        let description = program::describe(self, source, cancel)?;
        Ok(Unit::Match(Arc::new(Automaton::new(description)?)))
    }
}

/// The least and the greatest number of characters that the nodes can match.
pub(super) fn width(nodes: &[Node]) -> (usize, usize) {
    let of_node = |node: &Node| match node {
        Node::Character(_) => (1, 1),
        Node::Condition(_) => (0, 0),
        Node::Choice(branches) => {
            let widths = branches.iter().map(|branch| width(branch));
            widths.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
        }
        Node::Repeat { fewest, most, body, .. } => {
            let (least, greatest) = width(body);
            (least.saturating_mul(*fewest), greatest.saturating_mul(*most))
        }
    };
    nodes
        .iter()
        .map(of_node)
        .fold((0, 0), |a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)))
}

/// Sorts ranges, and joins those that touch.
pub(super) fn merged(mut ranges: Ranges) -> Ranges {
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let touches = next.0 <= kept.1.saturating_add(1);
        kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
        touches
    });
    ranges
}

/// Refuses the pattern unless `condition` holds.
pub fn require(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(not_proven()) }
}

pub fn not_proven() -> Error {
    Error::invalid("The pattern is not of a form that the core is known to match rightly.")
}

#[cfg(test)]
mod tests;
