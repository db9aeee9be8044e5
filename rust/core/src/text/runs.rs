//! Recognising the token patterns whose matches are provably runs of one character class.
//!
//! Those have the form `\b H C{m,n} \b | S`, where every part but `C` is optional:
//!
//! - Without `\b`, a greedy `C{m,}` takes a whole run of `C`, from its first `H`.
//! - With `\b` and `C` within `\w`, a match is a whole word, since no `\b` lies inside one.
//! - With `\b` and `\w` within `C`, a run's outermost `\b` are at its outermost `\w`.
//! - A single character `S` outside `C` never competes with a run.

use std::collections::BTreeSet;

use super::alphabet::KINDS;
use super::pattern::LISTED;
use super::syntax::{CharacterSet, ClassSource, Condition, Node, Ranges, Syntax, merged};
use super::{Edges, TokenPattern};
use crate::simd::ByteSet;
use crate::{Result, memory};

/// A longer list of characters is taken to hold every kind, since looking would take too long. A
/// proof that allows for more symbols than there are still holds.
const LONGEST_INSPECTED_LIST: u64 = 1 << 15;

type Symbols = BTreeSet<u8>;

/// One alternative of a pattern, as the fields of [`TokenPattern`] describe it.
struct Run<'a> {
    body: &'a Symbols,
    head: Option<&'a Symbols>,
    length: (usize, usize),
    edges: Edges,
}

impl Run<'_> {
    /// Whether it is nothing but `C{1,longest}`.
    fn is_plain(&self, longest: usize) -> bool {
        self.head.is_none() && matches!(self.edges, Edges::Free) && self.length == (1, longest)
    }
}

pub(super) fn recognize(syntax: &Syntax, source: &dyn ClassSource) -> Result<Option<TokenPattern>> {
    let sets = &syntax.sets.all;
    // A symbol has one bit to say that its character is listed, so there can be only one list.
    let mut lists = sets.iter().map(beyond_ascii).filter(|list| !list.is_empty());
    let listed = lists.next().unwrap_or_default();
    // A group captures the whole match if only boundaries lie outside it.
    let mut outside = syntax.nodes.iter().enumerate().filter(|(at, _)| !syntax.token.contains(at));
    if lists.any(|list| list != listed)
        || outside.any(|(_, node)| boundary(node).is_none())
        || sets.iter().flat_map(|set| &set.named).any(|class| class.folds_case)
    {
        return Ok(None);
    }
    let count: u64 = listed.iter().map(|&(first, last)| u64::from(last - first) + 1).sum();
    let kinds = if count > LONGEST_INSPECTED_LIST {
        KINDS.into()
    } else {
        source.symbols_between(&listed)?
    };
    let listed_symbols = kinds.into_iter().map(|kind| kind | LISTED).collect();
    let mut members = memory::with_capacity(sets.len())?;
    for set in sets {
        members.push(symbols_in(set, &listed_symbols, source)?);
    }
    Ok(pattern(&syntax.nodes, &members, listed))
}

fn beyond_ascii(set: &CharacterSet) -> Ranges {
    let ranges = set.listed.iter().map(|&(first, last)| (first.max(128), last));
    merged(ranges.filter(|(first, last)| first <= last).collect())
}

/// `listed` has the symbols that the listed characters beyond ASCII can have.
fn symbols_in(set: &CharacterSet, listed: &Symbols, source: &dyn ClassSource) -> Result<Symbols> {
    let mut named = Symbols::new();
    for class in &set.named {
        named.extend(source.symbols_in(class)?);
    }
    let has_list = !beyond_ascii(set).is_empty();
    let is_given = |symbol: u8| match symbol {
        ..128 => {
            let code = u32::from(symbol);
            named.contains(&symbol) || set.listed.iter().any(|&(a, b)| (a..=b).contains(&code))
        }
        _ => named.contains(&(symbol & !LISTED)) || (has_list && listed.contains(&symbol)),
    };
    let all = (0..128).chain(KINDS).chain(listed.iter().copied());
    Ok(all.filter(|&symbol| is_given(symbol) != set.is_negated).collect())
}

fn pattern(nodes: &[Node], members: &[Symbols], listed: Ranges) -> Option<TokenPattern> {
    let branches = match nodes {
        [Node::Choice(branches)] => branches.iter().map(Vec::as_slice).collect(),
        _ => vec![nodes],
    };
    let (nothing, mut singles) = (Symbols::new(), Symbols::new());
    let mut run = Run { body: &nothing, head: None, length: (1, usize::MAX), edges: Edges::Free };
    for branch in branches {
        let option = run_of(branch, members)?;
        if option.is_plain(1) {
            // If an earlier branch is a plain `C+`, it leaves this one no character of `C`.
            let taken = if run.is_plain(usize::MAX) { run.body } else { &nothing };
            singles.extend(option.body - taken);
        } else {
            let takes_all =
                option.length.1 == usize::MAX || matches!(option.edges, Edges::Whole(_));
            run = (run.body.is_empty() && takes_all).then_some(option)?;
        }
    }
    singles.is_disjoint(run.body).then(|| TokenPattern {
        body: byte_set(run.body),
        head: run.head.map(byte_set),
        single: (!singles.is_empty()).then(|| byte_set(&singles)),
        length: run.length.0..=run.length.1,
        edges: run.edges,
        listed: listed.into_iter().map(|(first, last)| first..=last).collect(),
    })
}

fn run_of<'a>(mut nodes: &[Node], members: &'a [Symbols]) -> Option<Run<'a>> {
    let opening = nodes.first().and_then(boundary);
    nodes = &nodes[usize::from(opening.is_some())..];
    let closing = nodes.last().and_then(boundary);
    nodes = &nodes[..nodes.len() - usize::from(closing.is_some())];

    let (head, mut length) = repeat(nodes.first()?, members)?;
    let (body, _) = repeat(nodes.last()?, members)?;
    if head != body && !(head.is_subset(body) && length == (1, 1)) {
        return None;
    }
    for node in &nodes[1..] {
        let (_, (fewest, most)) = repeat(node, members).filter(|&(set, _)| set == body)?;
        length = (length.0.saturating_add(fewest), length.1.saturating_add(most));
    }
    let run = Run { body, head: (head != body).then_some(head), length, edges: Edges::Free };
    let run = (length.0 > 0).then_some(run)?;
    let Some(word) = opening.or(closing) else { return Some(run) };
    let has_both_edges = opening == closing;
    let is_one_kind = has_both_edges || opening.is_none() || closing.is_none();
    let (word, is_endless) = (members.get(word)?, length.1 == usize::MAX);
    if is_one_kind && is_endless && head == word && body == word {
        Some(run)
    } else if has_both_edges && body.is_subset(word) {
        Some(Run { edges: Edges::Whole(byte_set(word)), ..run })
    } else if has_both_edges && is_endless && head.is_superset(word) {
        Some(Run { edges: Edges::Trimmed(byte_set(word)), head: None, ..run })
    } else {
        None
    }
}

/// The set of word characters, if the node is `\b`.
fn boundary(node: &Node) -> Option<usize> {
    if let Node::Condition(Condition::Boundary(word)) = node { Some(*word) } else { None }
}

/// Reads a node as a greedy repeat of one set, with its fewest and most turns.
fn repeat<'a>(node: &Node, members: &'a [Symbols]) -> Option<(&'a Symbols, (usize, usize))> {
    match node {
        Node::Character(set) => Some((members.get(*set)?, (1, 1))),
        Node::Repeat { fewest, most, is_greedy: true, body } => match body[..] {
            [Node::Character(set)] => Some((members.get(set)?, (*fewest, *most))),
            _ => None,
        },
        _ => None,
    }
}

fn byte_set(symbols: &Symbols) -> ByteSet {
    ByteSet::of(|symbol| symbols.contains(&symbol))
}
