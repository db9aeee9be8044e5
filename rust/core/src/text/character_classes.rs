//! Sorting all characters into the *classes* that a pattern's sets cannot tell apart.

use std::collections::HashMap;

use super::syntax::{CharacterSet, ClassSource, Condition, merged, require};
use crate::parallel::CancellationCheck;
use crate::{Result, memory};

/// The class beyond either end of the text, and that of a newline which ends it.
pub(super) const EDGE: u8 = 0;
pub(super) const FINAL_NEWLINE: u8 = 1;
pub(super) const MOST_CLASSES: u8 = 128;

pub(super) struct Classes {
    /// The first code point of each range, starting from zero, and the range's class.
    pub ranges: Vec<(u32, u8)>,
    /// For each class, a bit for every set that holds it.
    sets: Vec<u128>,
    newline: u8,
}

impl Classes {
    /// The space and the newline always have a class each.
    pub fn new(
        sets: &[CharacterSet],
        source: &dyn ClassSource,
        cancel: &CancellationCheck,
    ) -> Result<Self> {
        require(sets.len() < u128::BITS as usize)?;
        // Each entry is a code point, and the bit of a set that starts or stops holding there.
        let mut changes = Vec::from([0, 10, 11, 32, 33].map(|code| (code, 0)));
        for (number, set) in sets.iter().enumerate() {
            let mut ranges = set.listed.clone();
            for class in &set.named {
                memory::extend(&mut ranges, &source.ranges_in(class)?)?;
            }
            cancel.check(64 * ranges.len())?;
            let edges = merged(ranges).into_iter().flat_map(|(a, b)| [a, b.saturating_add(1)]);
            for edge in edges.chain(set.is_negated.then_some(0)) {
                memory::push(&mut changes, (edge, 1u128 << number))?;
            }
        }
        changes.retain(|&(code, _)| code <= char::MAX.into());
        changes.sort_unstable();

        let mut classes = Self { ranges: Vec::new(), sets: vec![0, 0], newline: EDGE };
        let (mut holders, mut numbers) = (0, HashMap::new());
        for here in changes.chunk_by(|a, b| a.0 == b.0) {
            holders = here.iter().fold(holders, |holders, change| holders ^ change.1);
            let first = here[0].0;
            let class = *numbers.entry((holders, first == 10, first == 32)).or_insert_with(|| {
                classes.sets.push(holders);
                classes.sets.len() - 1
            });
            require(class < MOST_CLASSES.into())?;
            memory::push(&mut classes.ranges, (first, class as u8))?;
        }
        classes.newline = classes.of(b'\n');
        classes.sets[usize::from(FINAL_NEWLINE)] = classes.sets[usize::from(classes.newline)];
        Ok(classes)
    }

    pub fn all(&self) -> std::ops::Range<u8> {
        0..self.sets.len() as u8
    }

    pub fn of(&self, character: u8) -> u8 {
        class_in(&self.ranges, character.into())
    }

    pub fn is_in(&self, class: u8, set: usize) -> bool {
        set < u128::BITS as usize && self.sets[usize::from(class)] >> set & 1 == 1
    }

    /// Whether the condition holds between two classes.
    pub fn satisfy(&self, condition: &Condition, before: u8, after: u8) -> bool {
        let ends_line = |class| [EDGE, FINAL_NEWLINE, self.newline].contains(&class);
        match condition {
            Condition::TextStart => before == EDGE,
            Condition::TextEnd => after == EDGE,
            Condition::LastLineEnd => after == EDGE || after == FINAL_NEWLINE,
            Condition::LineStart => ends_line(before),
            Condition::LineEnd => ends_line(after),
            Condition::Boundary(set) => self.is_in(before, *set) != self.is_in(after, *set),
            Condition::Follows(set) => self.is_in(before, *set),
            Condition::Precedes(set) => self.is_in(after, *set),
            Condition::EmptyText => before == EDGE && after == EDGE,
            Condition::Not(inner) => !self.satisfy(inner, before, after),
            Condition::Any(options) => options.iter().any(|one| self.satisfy(one, before, after)),
        }
    }
}

pub(super) fn class_in(ranges: &[(u32, u8)], code: u32) -> u8 {
    ranges[ranges.partition_point(|range| range.0 <= code).saturating_sub(1)].1
}
