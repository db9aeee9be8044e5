//! What the first records of a JSON file show: their keys, and the type of a key's values.

use std::collections::HashSet;

use super::records;
use super::value::{Kind, Tree, Value};
use crate::parallel::CancellationCheck;
use crate::records::Block;
use crate::{Result, memory};

/// This ends each key of a path, as UTF-8 never has it.
const KEY_END: u8 = 0xff;

/// The type of a column of texts, labels or ids.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A number or a boolean is taken as it was typed.
    Text,
    Whole,
    Boolean,
}

impl Scalar {
    pub(super) fn holds(self, value: Value) -> bool {
        match self {
            Self::Text => !value.is_nested(),
            Self::Whole => value.as_whole_number().is_some(),
            Self::Boolean => value.kind() == Kind::Boolean,
        }
    }
}

/// Adds up to `count` of the block's records to `sample`, and returns how many it added.
pub fn take_records(block: Block, count: usize, sample: &mut Vec<u8>) -> Result<usize> {
    records(block).take(count).try_fold(0, |taken, (text, _)| {
        memory::extend(sample, text)?;
        memory::push(sample, b'\n').map(|()| taken + 1)
    })
}

fn for_each_object(
    block: Block,
    cancel: &CancellationCheck,
    mut visit: impl FnMut(Value) -> Result<()>,
) -> Result<()> {
    let mut tree = Tree::default();
    records(block).try_for_each(|(text, _)| match tree.parse(text, cancel)? {
        Ok(record) if record.kind() == Kind::Object => visit(record),
        _ => Ok(()),
    })
}

/// Lists each path of up to `longest` keys that the records have, in the order they are met.
pub fn key_paths(
    block: Block,
    longest: usize,
    cancel: &CancellationCheck,
) -> Result<Vec<Vec<String>>> {
    let mut paths = Paths::default();
    for_each_object(block, cancel, |record| paths.add_below(record, longest, cancel))?;
    Ok(paths.found)
}

#[derive(Default)]
struct Paths {
    current: Vec<u8>,
    seen: HashSet<Vec<u8>>,
    found: Vec<Vec<String>>,
}

impl Paths {
    fn add_below(&mut self, value: Value, levels: usize, cancel: &CancellationCheck) -> Result<()> {
        let above = self.current.len();
        for (key, inner) in value.members().take_while(|_| levels > 0) {
            memory::extend(&mut self.current, key)?;
            memory::push(&mut self.current, KEY_END)?;
            if !self.seen.contains(&self.current) {
                self.add_current()?;
            }
            cancel.check(20 + self.current.len())?;
            self.add_below(inner, levels - 1, cancel)?;
            self.current.truncate(above);
        }
        Ok(())
    }

    fn add_current(&mut self) -> Result<()> {
        let mut keys = Vec::new();
        for key in self.current.split_inclusive(|&byte| byte == KEY_END) {
            let key = memory::collect(key[..key.len() - 1].iter().copied())?;
            memory::push(&mut keys, String::from_utf8(key).unwrap_or_default())?;
        }
        self.seen.try_reserve(1)?;
        self.seen.insert(memory::collect(self.current.iter().copied())?);
        memory::push(&mut self.found, keys)
    }
}

/// Finds the narrowest type that holds every value at `path`, and every item of a list there.
pub fn scalar_at(block: Block, path: &[String], cancel: &CancellationCheck) -> Result<Scalar> {
    let mut shared = None;
    for_each_object(block, cancel, |record| {
        let items = record.at_path(path).into_iter().flat_map(Value::items);
        for item in items.filter(|item| item.kind() != Kind::Null) {
            let fits = |scalar: &Scalar| scalar.holds(item) && shared.is_none_or(|s| s == *scalar);
            shared = [Scalar::Whole, Scalar::Boolean].into_iter().find(fits).or(Some(Scalar::Text));
        }
        Ok(())
    })?;
    Ok(shared.unwrap_or(Scalar::Text))
}

/// Whether a file that starts with this block is one object, which wraps a list of records or is a
/// table by columns or by row numbers. An object that has one of the `texts` is a record.
pub fn holds_a_whole_table(
    start: Block,
    texts: &[String],
    cancel: &CancellationCheck,
) -> Result<bool> {
    let (mut lines, mut tree) = (records(start), Tree::default());
    let Some((first, _)) = lines.next() else { return Ok(false) };
    if first.trim_ascii() == b"{" {
        return Ok(true);
    }
    let (None, Ok(object)) = (lines.next(), tree.parse(first, cancel)?) else { return Ok(false) };
    let has_text = texts.iter().any(|name| {
        let nested = object.at_path(&name.split('.').collect::<Vec<_>>());
        nested.into_iter().chain(object.get(name.as_bytes())).any(|value| !value.is_nested())
    });
    let is_part_of_a_table = |(key, value): (&[u8], Value)| {
        (!key.is_empty() && key.iter().all(u8::is_ascii_digit))
            || value.get(b"0").is_some()
            || (value.kind() == Kind::List && value.items().any(Value::is_nested))
    };
    Ok(!has_text && object.members().any(is_part_of_a_table))
}
