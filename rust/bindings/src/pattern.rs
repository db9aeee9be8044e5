//! The `Pattern` class, which reads the tree that Python's `re._parser` makes of a token pattern.
//!
//! A node that has no counterpart in the core is refused: a backreference, longer lookaround, an
//! atomic group, or anything that a later Python adds.

use std::ops::Range;

use fastbow_core::text::syntax::{
    CharacterSet, CharacterSets, ClassSource, Condition, NamedClass, Node, Ranges, Syntax,
    not_proven, require,
};
use fastbow_core::text::{TokenPattern, Unit};
use pyo3::prelude::*;

use crate::errors::{OrRaise, from_python};
use crate::threads::detached;

/// The values of the flags of `re`.
const IGNORECASE: u32 = 2;
const MULTILINE: u32 = 8;
const DOTALL: u32 = 16;
const UNICODE: u32 = 32;
const VERBOSE: u32 = 64;
const ASCII: u32 = 256;
/// A deeper tree could overflow the stack.
const DEEPEST: usize = 200;

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Pattern(pub Unit);

#[pymethods]
impl Pattern {
    /// Raises `ValueError` unless the core is known to find what `re.findall` finds.
    #[new]
    fn new(tree: &Object, meanings: &Object) -> PyResult<Self> {
        let mut reader = TreeReader { meanings, sets: CharacterSets::default(), group: None };
        let flags = tree.getattr("state")?.getattr("flags")?.extract()?;
        let known = IGNORECASE | MULTILINE | DOTALL | UNICODE | VERBOSE | ASCII;
        require(flags & !known == 0).or_raise()?;
        let nodes = reader.sequence(tree, Context { flags, depth: 0 })?;
        let token = reader.group.unwrap_or(0..nodes.len());
        let syntax = Syntax { nodes, token, sets: reader.sets };
        let source = Meanings(meanings.clone().unbind());
        detached(tree.py(), 1, |pool| syntax.compile(&source, &pool.cancellation_check())).map(Self)
    }

    #[staticmethod]
    fn words(shortest: std::num::NonZeroUsize) -> Self {
        Self(Unit::Word(Box::new(TokenPattern::words(shortest.get()))))
    }

    #[staticmethod]
    fn words_and_symbols() -> Self {
        Self(Unit::Word(Box::new(TokenPattern::words_and_symbols())))
    }

    #[getter]
    fn matches_runs(&self) -> bool {
        matches!(self.0, Unit::Word(_))
    }
}

/// A `fastbow.analysis.patterns.Meanings`.
struct Meanings(Py<PyAny>);

impl Meanings {
    fn ask<T>(&self, question: impl FnOnce(&Object) -> PyResult<T>) -> fastbow_core::Result<T> {
        Python::attach(|py| question(self.0.bind(py))).map_err(from_python)
    }
}

fn source_and_flags(class: &NamedClass) -> (&str, u32) {
    (&class.source, u32::from(class.is_ascii) * ASCII + u32::from(class.folds_case) * IGNORECASE)
}

impl ClassSource for Meanings {
    fn symbols_in(&self, class: &NamedClass) -> fastbow_core::Result<Vec<u8>> {
        self.ask(|host| host.call_method1("symbols_in", source_and_flags(class))?.extract())
    }

    fn ranges_in(&self, class: &NamedClass) -> fastbow_core::Result<Ranges> {
        self.ask(|host| host.call_method1("ranges_in", source_and_flags(class))?.extract())
    }

    fn symbols_between(&self, ranges: &[(u32, u32)]) -> fastbow_core::Result<Vec<u8>> {
        self.ask(|host| host.call_method1("symbols_between", (ranges.to_vec(),))?.extract())
    }
}

/// What a node inherits from those around it.
#[derive(Clone, Copy)]
struct Context {
    flags: u32,
    depth: usize,
}

impl Context {
    fn has(self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    fn deeper(self) -> PyResult<Self> {
        require(self.depth < DEEPEST).or_raise()?;
        Ok(Self { depth: self.depth + 1, ..self })
    }

    fn class(self, source: impl Into<String>, folds_case: bool) -> NamedClass {
        NamedClass { source: source.into(), is_ascii: self.has(ASCII), folds_case }
    }
}

struct TreeReader<'a, 'py> {
    meanings: &'a Object<'py>,
    sets: CharacterSets,
    /// The outermost nodes that the capturing group holds.
    group: Option<Range<usize>>,
}

impl TreeReader<'_, '_> {
    fn sequence(&mut self, items: &Object, context: Context) -> PyResult<Vec<Node>> {
        let (mut nodes, inner) = (Vec::new(), context.deeper()?);
        for item in items.try_iter()? {
            let (kind, value) = kind_and_value(&item?)?;
            match kind.as_str() {
                "SUBPATTERN" => {
                    let (number, on, off, body): (Option<usize>, u32, u32, Object) =
                        value.extract()?;
                    let kept = if on & UNICODE == 0 { inner.flags } else { inner.flags & !ASCII };
                    let start = nodes.len();
                    nodes.extend(
                        self.sequence(&body, Context { flags: kept & !off | on, ..inner })?,
                    );
                    if number.is_some() {
                        require(context.depth == 0 && self.group.is_none()).or_raise()?;
                        self.group = Some(start..nodes.len());
                    }
                }
                "BRANCH" => {
                    let branches = value.get_item(1)?.try_iter()?;
                    let branches = branches.map(|branch| self.sequence(&branch?, inner));
                    nodes.push(Node::Choice(branches.collect::<PyResult<_>>()?));
                }
                "MAX_REPEAT" | "MIN_REPEAT" => {
                    let (fewest, most, body): (usize, Object, Object) = value.extract()?;
                    let is_endless = most.eq(self.meanings.getattr("endless")?)?;
                    let most = if is_endless { usize::MAX } else { most.extract()? };
                    let body = self.sequence(&body, inner)?;
                    nodes.push(Node::Repeat {
                        fewest,
                        most,
                        is_greedy: kind == "MAX_REPEAT",
                        body,
                    });
                }
                "ASSERT" | "ASSERT_NOT" => {
                    let (direction, body): (i32, Object) = value.extract()?;
                    let (holds, _) = lookaround(self.sequence(&body, inner)?, direction > 0)?;
                    let test = if kind == "ASSERT" { holds } else { Condition::Not(holds.into()) };
                    nodes.push(Node::Condition(test));
                }
                "AT" => nodes.push(Node::Condition(self.anchor(&name_of(&value)?, context)?)),
                _ => {
                    let set = character_set(&kind, &value, context)?;
                    nodes.push(Node::Character(self.sets.number_of(set).or_raise()?));
                }
            }
        }
        Ok(nodes)
    }

    fn anchor(&mut self, name: &str, context: Context) -> PyResult<Condition> {
        let mut boundary = || {
            let word =
                CharacterSet { named: vec![context.class(r"\w", false)], ..Default::default() };
            self.sets.number_of(word).map(Condition::Boundary).or_raise()
        };
        Ok(match name {
            "AT_BEGINNING" if context.has(MULTILINE) => Condition::LineStart,
            "AT_BEGINNING" | "AT_BEGINNING_STRING" => Condition::TextStart,
            "AT_END" if context.has(MULTILINE) => Condition::LineEnd,
            "AT_END" => Condition::LastLineEnd,
            "AT_END_STRING" => Condition::TextEnd,
            "AT_BOUNDARY" => boundary()?,
            "AT_NON_BOUNDARY" => {
                let mut excluded = vec![boundary()?];
                if !self.meanings.getattr("empty_text_has_non_boundary")?.is_truthy()? {
                    excluded.push(Condition::EmptyText);
                }
                Condition::Not(Condition::Any(excluded).into())
            }
            _ => return refused(),
        })
    }
}

/// The condition that the nodes match beside a position, and whether they take a character there.
fn lookaround(nodes: Vec<Node>, is_ahead: bool) -> PyResult<(Condition, bool)> {
    match <[Node; 1]>::try_from(nodes) {
        Ok([Node::Character(set)]) if is_ahead => Ok((Condition::Precedes(set), true)),
        Ok([Node::Character(set)]) => Ok((Condition::Follows(set), true)),
        Ok([Node::Condition(condition)]) => Ok((condition, false)),
        Ok([Node::Choice(branches)]) => {
            let options = branches.into_iter().map(|branch| lookaround(branch, is_ahead));
            let (options, reads): (_, Vec<bool>) = options.collect::<PyResult<_>>()?;
            // Python refuses to look behind by a length that varies.
            require(is_ahead || !(reads.contains(&true) && reads.contains(&false))).or_raise()?;
            Ok((Condition::Any(options), reads.contains(&true)))
        }
        _ => refused(),
    }
}

fn character_set(kind: &str, value: &Object, context: Context) -> PyResult<CharacterSet> {
    let is_negated = matches!(kind, "ANY" | "NOT_LITERAL");
    let (mut set, mut source) = (CharacterSet { is_negated, ..Default::default() }, String::new());
    let items = match kind {
        "ANY" => {
            set.listed.extend((!context.has(DOTALL)).then_some((10, 10)));
            return Ok(set);
        }
        "LITERAL" | "NOT_LITERAL" => vec![("LITERAL".into(), value.clone())],
        "IN" => value.try_iter()?.map(|item| kind_and_value(&item?)).collect::<PyResult<_>>()?,
        _ => return refused(),
    };
    for (kind, value) in items {
        match kind.as_str() {
            "NEGATE" => set.is_negated = true,
            "LITERAL" => {
                let code_point = value.extract()?;
                set.listed.push((code_point, code_point));
                source += &escaped(code_point);
            }
            "RANGE" => {
                let (first, last) = value.extract()?;
                set.listed.push((first, last));
                source += &format!("{}-{}", escaped(first), escaped(last));
            }
            "CATEGORY" => {
                let escape = escape_of(&value)?;
                set.named.push(context.class(escape, false));
                source += escape;
            }
            _ => return refused(),
        }
    }
    if !context.has(IGNORECASE) {
        return Ok(set);
    }
    // Only `re` knows how it folds case, so it is asked about the whole set.
    let source = format!("[{}{source}]", if set.is_negated { "^" } else { "" });
    Ok(CharacterSet { named: vec![context.class(source, true)], ..Default::default() })
}

fn escaped(code_point: u32) -> String {
    format!(r"\U{code_point:08x}")
}

fn escape_of(category: &Object) -> PyResult<&'static str> {
    Ok(match name_of(category)?.as_str() {
        "CATEGORY_DIGIT" => r"\d",
        "CATEGORY_NOT_DIGIT" => r"\D",
        "CATEGORY_SPACE" => r"\s",
        "CATEGORY_NOT_SPACE" => r"\S",
        "CATEGORY_WORD" => r"\w",
        "CATEGORY_NOT_WORD" => r"\W",
        _ => return refused(),
    })
}

fn kind_and_value<'py>(item: &Object<'py>) -> PyResult<(String, Object<'py>)> {
    let (kind, value) = item.extract()?;
    Ok((name_of(&kind)?, value))
}

fn name_of(constant: &Object) -> PyResult<String> {
    constant.getattr("name")?.extract()
}

fn refused<T>() -> PyResult<T> {
    Err(not_proven()).or_raise()
}
