//! Worked examples of each matcher, and of refusals. The tests in Python compare with `re`.

use super::*;
use crate::parallel::ThreadPool;
use crate::text::alphabet::{KINDS, is_word};
use crate::text::testing::{analyzer, symbol, terms};

/// A host whose only named class is `\w`.
struct Words;

impl ClassSource for Words {
    fn symbols_in(&self, _: &NamedClass) -> Result<Vec<u8>> {
        Ok((0..128).chain(KINDS).filter(|&symbol| is_word(symbol)).collect())
    }

    fn ranges_in(&self, _: &NamedClass) -> Result<Ranges> {
        let words = ('\0'..'\u{500}').filter(|&character| is_word(symbol(character)));
        Ok(words.map(|character| (character.into(), character.into())).collect())
    }

    fn symbols_between(&self, ranges: &[(u32, u32)]) -> Result<Vec<u8>> {
        Ok(ranges.iter().flat_map(|&(a, b)| a..=b).filter_map(char::from_u32).map(symbol).collect())
    }
}

/// The numbers of the sets `\w`, `[a-zé]` and `-`.
const WORD: usize = 0;
const LETTER: usize = 1;
const HYPHEN: usize = 2;
const BOUNDARY: Node = Node::Condition(Condition::Boundary(WORD));

fn compiled(nodes: Vec<Node>, token: Option<Range<usize>>) -> Result<Unit> {
    let word = NamedClass { source: r"\w".into(), is_ascii: false, folds_case: false };
    let mut sets = CharacterSets::default();
    sets.number_of(CharacterSet { named: vec![word], ..Default::default() })?;
    for listed in [vec![(97, 122), (0xE9, 0xE9)], vec![(45, 45)]] {
        sets.number_of(CharacterSet { listed, ..Default::default() })?;
    }
    let syntax = Syntax { token: token.unwrap_or(0..nodes.len()), nodes, sets };
    syntax.compile(&Words, &ThreadPool::for_tests(1).cancellation_check())
}

fn repeated(body: Vec<Node>, fewest: usize) -> Node {
    Node::Repeat { fewest, most: usize::MAX, is_greedy: true, body }
}

fn letters(fewest: usize) -> Node {
    repeated(vec![Node::Character(LETTER)], fewest)
}

#[test]
fn whole_words_of_one_class_are_runs() {
    let unit = compiled(vec![BOUNDARY, letters(2), BOUNDARY], None).unwrap();
    assert!(matches!(unit, Unit::Word(_)));
    assert_eq!(terms(&analyzer(unit, 1..=1), "été a b2b où-ab"), ["été", "ab"]);
}

#[test]
fn other_patterns_become_automata() {
    let tail = repeated(vec![Node::Character(HYPHEN), letters(1)], 0);
    let unit = compiled(vec![BOUNDARY, letters(1), tail], None).unwrap();
    assert!(matches!(unit, Unit::Match(_)));
    assert_eq!(terms(&analyzer(unit, 1..=1), "a-é-c- 2b d--e"), ["a-é-c", "d", "e"]);
}

#[test]
fn a_group_must_keep_its_distance_from_the_ends() {
    let fixed = compiled(vec![Node::Character(HYPHEN), letters(1)], Some(1..2)).unwrap();
    assert_eq!(terms(&analyzer(fixed, 1..=1), "ab -cd"), ["cd"]);
    assert!(compiled(vec![letters(1), Node::Character(HYPHEN)], Some(1..2)).is_err());
}

#[test]
fn empty_turns_and_huge_programs_are_refused() {
    assert!(compiled(vec![repeated(vec![letters(0)], 1)], None).is_err());
    assert!(compiled(vec![letters(1 << 30), Node::Character(HYPHEN)], None).is_err());
}
