//! Matching any token pattern that a finite automaton can, on classes of characters.
//!
//! [`super::program`] describes the pattern as an NFA over the classes that it cannot tell apart. To
//! let it look one character each way, the NFA reads the class before a match, then the match, and
//! then the class after it. `regex-automata` makes it a DFA.

use std::collections::HashMap;
use std::hint::select_unpredictable;

use regex_automata::Anchored;
use regex_automata::dfa::{Automaton as _, StartKind, dense};
use regex_automata::nfa::thompson::{Builder, NFA, Transition};
use regex_automata::util::primitives::StateID;
use regex_automata::util::start;

use super::character_classes::{EDGE, FINAL_NEWLINE, MOST_CLASSES, class_in};
use super::normalize::Normalized;
use super::utf8;
use super::window::WINDOW;
use crate::intern::Span;
use crate::memory::Scratch;
use crate::{Error, Result};

/// Added to the first class that the NFA reads, this forbids an empty match.
pub(super) const MUST_ADVANCE: u8 = MOST_CLASSES;
/// The number of the state in which the NFA has matched.
pub(super) const MATCHED: usize = usize::MAX;
/// A pattern whose DFA needs more bytes than this is left to the host.
const LARGEST_DFA: usize = 4 << 20;
/// Code points below this have their classes in a table.
const TABLED: u32 = 0x1_0000;

/// One state's alternatives, the preferred one first. Each maps classes, in rising order, to states.
pub(super) type State = Vec<Vec<(u8, usize)>>;

pub(super) struct Description {
    /// The first code point of each range, starting from zero, and the range's class.
    pub ranges: Vec<(u32, u8)>,
    /// The first is the start.
    pub states: Vec<State>,
    /// The numbers of characters at the start and the end of a match that are not in its token.
    pub trim: (usize, usize),
    /// Whether every token has a character, and none has a space or a lower one.
    pub joins_unambiguously: bool,
    /// Whether, besides that, a space is to the pattern as an end of the text is.
    pub splits_at_spaces: bool,
}

pub struct Automaton {
    pub(super) description: Description,
    classes: Vec<u8>,
    /// A row for each state. An entry is twice the start of the next state's row, or zero if no
    /// further match can follow, plus one if a match ended before the class just read.
    table: Vec<u32>,
    /// The start of the row to begin in, for each class before a match.
    starts: [u32; 256],
    /// The same automaton, changed to go from one attempt straight on to the next. Its first rows
    /// are the ones to begin in, for each class before a position.
    steps: Vec<Step>,
    width: usize,
}

/// What reading one character does to a search. An attempt to match usually ends at the character
/// where the next one starts, and then the search needs no branch that is hard to predict.
#[derive(Clone, Copy, Default)]
struct Step {
    row: u32,
    ends_token: bool,
    starts_attempt: bool,
    /// The attempt has read too far, or a match is empty. It must be made again on its own.
    is_unusual: bool,
}

/// The position that a search has reached in a document.
#[derive(Default)]
pub(super) struct Search {
    /// Each character's class, between two edges.
    classes: Scratch<u8>,
    /// The first character of the current attempt, the character to read next, and its row of steps.
    position: (usize, usize, usize),
    /// The number of a character, and its offset in the text.
    cursor: (usize, usize),
}

impl Automaton {
    pub(super) fn new(description: Description) -> Result<Self> {
        let too_large = || Error::invalid("The pattern's automaton is malformed or too large.");
        let config = dense::Config::new()
            .start_kind(StartKind::Anchored)
            .dfa_size_limit(Some(LARGEST_DFA))
            .determinize_size_limit(Some(LARGEST_DFA));
        let nfa = nfa_of(&description.states).ok_or_else(too_large)?;
        let dfa = dense::Builder::new().configure(config).build_from_nfa(&nfa).ok();
        let width = description.ranges.iter().map(|range| range.1).max().ok_or_else(too_large)?;
        let width = usize::from(width.max(FINAL_NEWLINE)) + 1;
        let (table, starts) = dfa.and_then(|dfa| table_of(&dfa, width)).ok_or_else(too_large)?;
        let classes = (0..TABLED).map(|code| class_in(&description.ranges, code)).collect();
        let steps = steps_of(&table, &starts, width).ok_or_else(too_large)?;
        Ok(Self { description, classes, table, starts, steps, width })
    }

    pub(super) fn start(&self, document: &Normalized, search: &mut Search) -> Result<()> {
        (search.position, search.cursor) = Default::default();
        let (text, mut count) = (&document.text()[..document.len()], 0);
        let classes = search.classes.reset(text.len() + 2)?;
        if document.was_ascii {
            let table: &[u8; 256] = self.classes.first_chunk().expect("a class for each byte");
            classes[1..].iter_mut().zip(text).for_each(|(class, &at)| *class = table[at as usize]);
            count = text.len();
        } else {
            let mut at = 0;
            while at < text.len() {
                let (code, len) = utf8::decode(&text[at..]);
                let tabled = self.classes.get(code as usize).copied();
                classes[count + 1] =
                    tabled.unwrap_or_else(|| class_in(&self.description.ranges, code));
                (at, count) = (at + len, count + 1);
            }
        }
        if text.last() == Some(&b'\n') {
            classes[count] = FINAL_NEWLINE;
        }
        (classes[0], classes[count + 1]) = (EDGE, EDGE);
        search.classes.truncate(count + 2);
        Ok(())
    }

    /// Appends the next tokens, and returns whether the document has ended.
    pub(super) fn advance(
        &self,
        document: &Normalized,
        search: &mut Search,
        tokens: &mut Scratch<Span>,
    ) -> Result<bool> {
        let found = tokens.spare(WINDOW)?;
        let count = self.find(&search.classes, &mut search.position, &mut found[..WINDOW]);
        let has_ended = search.position.1 + 1 >= search.classes.len();
        let (front, back) = self.description.trim;
        if front + back > 0 {
            for token in &mut found[..count] {
                let start = (token.start as usize + front).min(token.end());
                *token = Span::new(start, token.end().saturating_sub(back).max(start));
            }
        }
        if !document.was_ascii {
            for token in &mut found[..count] {
                let start = search.offset_of(token.start as usize, document.text());
                *token = Span::new(start, search.offset_of(token.end(), document.text()));
            }
        }
        tokens.advance(count);
        Ok(has_ended)
    }

    /// Reads about one character for each place in `found`, and returns the number of matches.
    fn find(
        &self,
        classes: &[u8],
        position: &mut (usize, usize, usize),
        found: &mut [Span],
    ) -> usize {
        let ((mut start, mut next, mut row), steps) = (*position, &*self.steps);
        // An unusual step may add two matches.
        let (mut count, mut allowance) = (0, found.len() - 1);
        while allowance > 0 && next + 1 < classes.len() {
            let (first, mut is_unusual) = (next, false);
            for &class in classes[next + 1..].iter().take(allowance) {
                let step = steps[row + usize::from(class)];
                if step.is_unusual {
                    is_unusual = true;
                    break;
                }
                found[count] = Span::new(start, next);
                count += usize::from(step.ends_token);
                start = select_unpredictable(step.starts_attempt, next, start);
                (row, next) = (step.row as usize, next + 1);
            }
            allowance -= next - first;
            if is_unusual {
                allowance = allowance.saturating_sub(2 + next - start);
                let mut end = self.match_end(classes, start, 0);
                if end == Some(start) {
                    (found[count], count) = (Span::new(start, start), count + 1);
                    end = self.match_end(classes, start, MUST_ADVANCE);
                }
                if let Some(end) = end {
                    (found[count], count) = (Span::new(start, end), count + 1);
                }
                start = end.unwrap_or(start).max(start + 1);
                (next, row) = (start, usize::from(classes[start]) * self.width);
            }
        }
        *position = (start, next, row);
        count
    }

    /// The end of the match that begins at `start`, if there is one.
    fn match_end(&self, classes: &[u8], start: usize, flags: u8) -> Option<usize> {
        let (mut row, mut end) = (self.starts[usize::from(classes[start] | flags)] as usize, None);
        for (next, &class) in (start..).zip(&classes[start + 1..]) {
            let entry = self.table[row + usize::from(class)];
            end = if entry & 1 == 1 { Some(next) } else { end };
            row = entry as usize >> 1;
            if row == 0 {
                break;
            }
        }
        end
    }
}

impl Search {
    /// The offset of a character that is no earlier than the last one asked for.
    fn offset_of(&mut self, character: usize, text: &[u8]) -> usize {
        while self.cursor.0 < character {
            self.cursor = (self.cursor.0 + 1, self.cursor.1 + utf8::width(text[self.cursor.1]));
        }
        self.cursor.1
    }
}

fn nfa_of(states: &[State]) -> Option<NFA> {
    let mut builder = Builder::new();
    builder.start_pattern().ok()?;
    let unions = states.iter().map(|_| builder.add_union(Vec::new()).ok());
    let ids = unions.collect::<Option<Vec<StateID>>>()?;
    let matched = builder.add_match().ok()?;
    for (&id, alternatives) in ids.iter().zip(states) {
        for moves in alternatives {
            let step = |&(class, to): &(u8, usize)| {
                let next = if to == MATCHED { matched } else { *ids.get(to)? };
                Some(Transition { start: class, end: class, next })
            };
            let alternative = builder.add_sparse(moves.iter().map(step).collect::<Option<_>>()?);
            builder.patch(id, alternative.ok()?).ok()?;
        }
    }
    builder.finish_pattern(ids[0]).ok()?;
    builder.build(ids[0], ids[0]).ok()
}

/// Copies the DFA into a table that reports a match at once. The DFA itself does so a step later.
fn table_of(dfa: &dense::DFA<Vec<u32>>, width: usize) -> Option<(Vec<u32>, [u32; 256])> {
    let first = dfa.start_state(&start::Config::new().anchored(Anchored::Yes)).ok()?;
    let has_matched = |state| dfa.is_match_state(dfa.next_eoi_state(state));
    let steps = |state| (0..width).map(move |class| dfa.next_state(state, class as u8));
    let goes_on = |state| {
        steps(state).any(|next| has_matched(next) || steps(next).any(|to| !dfa.is_dead_state(to)))
    };
    // Row 0 leads nowhere.
    let (mut table, mut found, mut rows) = (vec![0; width], Vec::new(), HashMap::new());
    let mut row_of = |state: StateID, found: &mut Vec<StateID>| {
        *rows.entry(state).or_insert_with(|| {
            found.extend(goes_on(state).then_some(state));
            if found.last() == Some(&state) { (found.len() * width) as u32 } else { 0 }
        })
    };
    let starts =
        std::array::from_fn(|class| row_of(dfa.next_state(first, class as u8), &mut found));
    while let Some(&state) = found.get(table.len() / width - 1) {
        for next in steps(state) {
            table.push(row_of(next, &mut found) << 1 | u32::from(has_matched(next)));
        }
    }
    Some((table, starts))
}

/// Each state here is a row of `table`, the last class read, and whether the attempt covers
/// later ones: it has no match yet, and if it fails, so would every attempt that starts inside it.
fn steps_of(table: &[u32], starts: &[u32; 256], width: usize) -> Option<Vec<Step>> {
    let mut states = Vec::from_iter((0..width).map(|before| (0, before, true)));
    let mut rows: HashMap<_, _> = states.iter().copied().zip((0..).step_by(width)).collect();
    let mut steps = Vec::new();
    while let Some(&(row, before, covers_later)) = states.get(steps.len() / width) {
        for class in 0..width {
            let (entry, fresh) = (table[row + class], table[starts[before] as usize + class]);
            let (has_ended, matches) = (entry < 2, entry & 1 == 1);
            if has_ended && (fresh & 1 == 1 || !(matches || covers_later)) {
                steps.push(Step { is_unusual: true, ..Step::default() });
                continue;
            }
            let still_covers = covers_later && !matches && (fresh == entry || fresh == 0);
            let state = (
                if has_ended { fresh } else { entry } as usize >> 1,
                class,
                has_ended || still_covers,
            );
            let row = *rows.entry(state).or_insert_with(|| {
                states.push(state);
                ((states.len() - 1) * width) as u32
            });
            let ends_token = has_ended && matches;
            steps.push(Step { row, ends_token, starts_attempt: has_ended, is_unusual: false });
        }
        if steps.len() > LARGEST_DFA {
            return None;
        }
    }
    Some(steps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Unit;
    use crate::text::testing::{analyzer, terms};

    /// `[a-zé]+(?= )`, in which the classes from 2 on are other, space and letter.
    fn words_before_spaces() -> Description {
        let ranges = vec![(0, 2), (32, 3), (33, 2), (97, 4), (123, 2), (0xE9, 4), (0xEA, 2)];
        let start = vec![Vec::from_iter((0..5).map(|class| (class, 1)))];
        let states = vec![start, vec![vec![(4, 2)]], vec![vec![(3, MATCHED), (4, 2)]]];
        Description {
            ranges,
            states,
            trim: (0, 0),
            joins_unambiguously: true,
            splits_at_spaces: false,
        }
    }

    fn tokens(description: Description, text: &str) -> Vec<String> {
        terms(&analyzer(Unit::Match(Automaton::new(description).unwrap().into()), 1..=1), text)
    }

    #[test]
    fn a_match_may_depend_on_the_next_character() {
        assert_eq!(tokens(words_before_spaces(), "ab, 中été x😀 cd ef"), ["été", "cd"]);
        let trimmed = Description { trim: (1, 0), ..words_before_spaces() };
        assert_eq!(tokens(trimmed, &"été ".repeat(3 * WINDOW)), vec!["té"; 3 * WINDOW]);
    }

    #[test]
    fn a_move_to_no_state_is_refused() {
        let states = vec![vec![vec![(0, 2)]]];
        assert!(Automaton::new(Description { states, ..words_before_spaces() }).is_err());
    }
}
