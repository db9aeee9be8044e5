//! Turning a token pattern into the NFA that [`super::automaton`] runs.
//!
//! The pattern first becomes a program in which each choice has an order of preference, as in a
//! backtracking matcher. Anchors and one character of lookaround are conditions on the classes on
//! either side of a position, so the NFA's states remember the last class read.
//!
//! A repeat of something that may be empty is refused, and so is a group whose distance from the
//! ends of the match varies.

use std::collections::HashMap;

use super::automaton::{Description, MATCHED, MUST_ADVANCE, State};
use super::character_classes::{Classes, EDGE, FINAL_NEWLINE};
use super::syntax::{ClassSource, Condition, Node, Syntax, not_proven, require, width};
use crate::parallel::CancellationCheck;
use crate::{Result, memory};

const MOST_INSTRUCTIONS: usize = 2000;
/// Limits on the NFA: its pairs of a state and a class, and the moves of all of those together.
const MOST_PAIRS: usize = 200_000;
const MOST_MOVES: usize = 1 << 21;
/// The place of the instruction that ends a match.
const END: usize = 0;

enum Instruction<'a> {
    End,
    /// Reads a character of a set, and goes on to a place.
    Read(usize, usize),
    Test(&'a Condition, usize),
    /// Goes on to any of these places, the preferred one first.
    Fork(Vec<usize>),
}

struct Program<'a> {
    classes: Classes,
    instructions: Vec<Instruction<'a>>,
}

pub(super) fn describe(
    syntax: &Syntax,
    source: &dyn ClassSource,
    cancel: &CancellationCheck,
) -> Result<Description> {
    let Syntax { nodes, token, sets } = syntax;
    let shortest = width(nodes.get(token.clone()).ok_or_else(not_proven)?).0;
    let (before, after) = (width(&nodes[..token.start]), width(&nodes[token.end..]));
    require(before.0 == before.1 && after.0 == after.1)?;

    let classes = Classes::new(&sets.all, source, cancel)?;
    let mut program = Program { classes, instructions: vec![Instruction::End] };
    let start = program.sequence(nodes, END)?;
    let joins_unambiguously = shortest > 0 && !program.reads_blanks();
    Ok(Description {
        states: program.states(start, cancel)?,
        trim: (before.0, after.0),
        joins_unambiguously,
        splits_at_spaces: joins_unambiguously && program.takes_spaces_for_edges(cancel)?,
        ranges: program.classes.ranges,
    })
}

impl<'a> Program<'a> {
    fn add(&mut self, instruction: Instruction<'a>) -> Result<usize> {
        require(self.instructions.len() < MOST_INSTRUCTIONS)?;
        self.instructions.push(instruction);
        Ok(self.instructions.len() - 1)
    }

    /// Adds instructions for the nodes that end by going to `then`, and returns the first.
    fn sequence(&mut self, nodes: &'a [Node], then: usize) -> Result<usize> {
        nodes.iter().rev().try_fold(then, |then, node| match node {
            Node::Character(set) => self.add(Instruction::Read(*set, then)),
            Node::Condition(condition) => self.add(Instruction::Test(condition, then)),
            Node::Choice(branches) => {
                let starts = branches.iter().map(|branch| self.sequence(branch, then));
                let fork = Instruction::Fork(starts.collect::<Result<_>>()?);
                self.add(fork)
            }
            Node::Repeat { fewest, most, is_greedy, body } => {
                self.repeat(body, (*fewest, *most), *is_greedy, then)
            }
        })
    }

    fn repeat(
        &mut self,
        body: &'a [Node],
        (fewest, most): (usize, usize),
        is_greedy: bool,
        then: usize,
    ) -> Result<usize> {
        // Python has rules of its own for a turn of a loop that reads nothing.
        require(fewest <= most && (most <= 1 || width(body).0 > 0))?;
        let (is_endless, mut first) = (most == usize::MAX, then);
        for _ in 0..if is_endless { 1 } else { most - fewest } {
            let fork = self.add(Instruction::Fork(Vec::new()))?;
            let turn = self.sequence(body, if is_endless { fork } else { first })?;
            let places = if is_greedy { vec![turn, then] } else { vec![then, turn] };
            (self.instructions[fork], first) = (Instruction::Fork(places), fork);
        }
        (0..fewest).try_fold(first, |first, _| self.sequence(body, first))
    }

    /// Where reading `after` leads from a place, in order of preference. `None` is a match, and no
    /// less preferred move follows one.
    fn moves(
        &self,
        (start, before, may_match): (usize, u8, bool),
        after: u8,
    ) -> Vec<Option<usize>> {
        let (mut found, mut stack) = (Vec::new(), vec![start]);
        let mut is_seen = [false; MOST_INSTRUCTIONS];
        while let Some(place) = stack.pop() {
            if std::mem::replace(&mut is_seen[place], true) {
                continue;
            }
            match &self.instructions[place] {
                Instruction::End if may_match => {
                    found.push(None);
                    break;
                }
                Instruction::Read(set, then) if self.classes.is_in(after, *set) => {
                    found.push(Some(*then));
                }
                Instruction::Test(test, then) if self.classes.satisfy(test, before, after) => {
                    stack.push(*then);
                }
                Instruction::Fork(places) => stack.extend(places.iter().rev()),
                _ => {}
            }
        }
        found
    }

    /// The first state reads the class before a match. Each other one is a place in the program,
    /// the last class read, and whether a match may end there.
    fn states(&self, start: usize, cancel: &CancellationCheck) -> Result<Vec<State>> {
        let classes = self.classes.all();
        let starts = |may_match| classes.clone().map(move |before| (start, before, may_match));
        let mut keys = Vec::from_iter(starts(true).chain(starts(false)));
        let mut numbers: HashMap<_, _> = keys.iter().copied().zip(1..).collect();
        let first_classes =
            classes.clone().chain(classes.clone().map(|class| class | MUST_ADVANCE));
        let (mut states, mut all_moves) = (vec![vec![first_classes.zip(1..).collect()]], 0);
        while let Some(&key) = keys.get(states.len() - 1) {
            require(keys.len() * classes.len() < MOST_PAIRS && all_moves < MOST_MOVES)?;
            let mut state = State::new();
            for after in classes.clone() {
                for (rank, place) in self.moves(key, after).into_iter().enumerate() {
                    let next = place.map_or(MATCHED, |place| {
                        *numbers.entry((place, after, true)).or_insert_with_key(|&key| {
                            keys.push(key);
                            keys.len()
                        })
                    });
                    state.resize_with(state.len().max(rank + 1), Vec::new);
                    memory::push(&mut state[rank], (after, next))?;
                    all_moves += 1;
                }
            }
            memory::push(&mut states, state)?;
            cancel.check(classes.len() * self.instructions.len())?;
        }
        Ok(states)
    }

    /// Whether a match can hold a space or a lower character.
    fn reads_blanks(&self) -> bool {
        let has_blank = |set| (0..=b' ').any(|code| self.classes.is_in(self.classes.of(code), set));
        self.instructions
            .iter()
            .any(|step| matches!(step, Instruction::Read(set, _) if has_blank(*set)))
    }

    /// Whether every condition keeps its answers when documents are joined by spaces.
    fn takes_spaces_for_edges(&self, cancel: &CancellationCheck) -> Result<bool> {
        let classes = &self.classes;
        let (space, newline) = (classes.of(b' '), classes.of(b'\n'));
        let joined = |class| match class {
            EDGE => space,
            FINAL_NEWLINE => newline,
            other => other,
        };
        for instruction in &self.instructions {
            let Instruction::Test(test, _) = instruction else { continue };
            let differs =
                |a, b| classes.satisfy(test, a, b) != classes.satisfy(test, joined(a), joined(b));
            if classes.all().any(|before| classes.all().any(|after| differs(before, after))) {
                return Ok(false);
            }
            cancel.check(8 * classes.all().len().pow(2))?;
        }
        Ok(true)
    }
}
