//! Reading the wanted keys of JSON objects into columns.

use memchr::memmem;

use super::value::{Excerpt, Kind, Parsed, Tree, Value};
use super::{Scalar, SyntaxFault, records};
use crate::parallel::CancellationCheck;
use crate::records::{Block, StringColumn};
use crate::{Error, Result, memory};

/// What a column is read for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Text,
    /// A label may be a list of labels.
    Label,
    Id,
    /// A kept value may be of any kind.
    Kept,
}

pub struct Field {
    /// The keys that lead from the record to the value.
    pub path: Vec<String>,
    pub role: Role,
    /// What every value must be, unless the values are only kept.
    pub scalar: Scalar,
}

/// Why a record is bad. A field is given by its place among those that were asked for.
#[derive(Debug, PartialEq)]
pub enum JsonFault {
    Syntax(SyntaxFault),
    NoObject,
    /// The record has the key of no text.
    NoKey(usize),
    WrongKind(usize, Excerpt),
}

/// The values of one field, each as its text.
pub struct ValueColumn {
    pub items: StringColumn,
    /// Row `i` has the items from `offsets[i]` to `offsets[i + 1]`. Only a list has several.
    pub offsets: Vec<i32>,
    /// For each row, whether it is not null.
    pub is_present: Vec<bool>,
    pub has_lists: bool,
    /// For each row of a kept column: "text", "number", "boolean", or "json" if it is nested.
    pub kinds: StringColumn,
}

pub struct JsonColumns {
    pub columns: Vec<ValueColumn>,
    /// The number of each record's line.
    pub lines: Vec<usize>,
    /// The bad rows. Each is null from the field that has the fault.
    pub faults: Vec<(usize, JsonFault)>,
}

/// Reads an object from every line that is not blank.
pub fn read_json(
    block: Block,
    fields: &[Field],
    cancel: &CancellationCheck,
) -> Result<JsonColumns> {
    let mut columns = memory::with_capacity(fields.len())?;
    for at in 0..fields.len() {
        columns.push(ValueColumn::with_capacity(if at == 0 { block.data.len() } else { 0 })?);
    }
    let (mut tree, mut lines, mut faults) = (Tree::default(), Vec::new(), Vec::new());
    for (text, line) in records(block) {
        let mut parsed = tree.parse(text, cancel)?;
        if matches!(parsed, Err(SyntaxFault::Undecodable)) {
            parsed = parse_around_bad_bytes(&mut tree, text, fields, cancel)?;
        }
        let mut record = match parsed {
            Ok(record) if record.kind() == Kind::Object => Ok(record),
            Ok(_) => Err(JsonFault::NoObject),
            Err(fault) => Err(JsonFault::Syntax(fault)),
        };
        for (at, column) in columns.iter_mut().enumerate() {
            let mut value = None;
            if let Ok(object) = record {
                value = object.at_path(&fields[at].path);
                if let Some(fault) = fault_of(object, value, fields, at)? {
                    (record, value) = (Err(fault), None);
                }
            }
            column.push(value.filter(|value| value.kind() != Kind::Null), &fields[at])?;
            cancel.check(20 + text.len() / 16)?;
        }
        if let Err(fault) = record {
            memory::push(&mut faults, (lines.len(), fault))?;
        }
        memory::push(&mut lines, line)?;
    }
    columns.iter_mut().try_for_each(|column| column.items.free_spare_room())?;
    Ok(JsonColumns { columns, lines, faults })
}

/// As in a CSV, bytes that are not UTF-8 do no harm where nothing is read. The record must have
/// every field, since the key of one that it lacks may be what is damaged.
fn parse_around_bad_bytes<'a>(
    tree: &'a mut Tree,
    line: &[u8],
    fields: &[Field],
    cancel: &CancellationCheck,
) -> Result<Parsed<Value<'a>>> {
    const MARK: &[u8] = "\u{fffd}".as_bytes();
    let mut marked = Vec::new();
    for chunk in line.utf8_chunks() {
        memory::extend(&mut marked, chunk.valid().as_bytes())?;
        memory::extend(&mut marked, if chunk.invalid().is_empty() { b"" } else { MARK })?;
    }
    let is_intact = |value: Value| memmem::find(value.all_text(), MARK).is_none();
    let is_readable = |record: &Value| {
        !fields.is_empty() && fields.iter().all(|f| record.at_path(&f.path).is_some_and(is_intact))
    };
    Ok(tree.parse(&marked, cancel)?.ok().filter(is_readable).ok_or(SyntaxFault::Undecodable))
}

/// Judges the value that `record` has for the field at `at`.
fn fault_of(
    record: Value,
    value: Option<Value>,
    fields: &[Field],
    at: usize,
) -> Result<Option<JsonFault>> {
    let Field { role, scalar, .. } = fields[at];
    let Some(value) = value else {
        let has_text = |field: &Field| field.role == role && record.at_path(&field.path).is_some();
        let lacks_texts = role == Role::Text && !fields.iter().any(has_text);
        return Ok(lacks_texts.then_some(JsonFault::NoKey(at)));
    };
    let misfit = if role == Role::Kept || value.kind() == Kind::Null {
        None
    } else if role == Role::Label && value.items().all(|item| item.kind() != Kind::Null) {
        value.items().find(|&item| !scalar.holds(item) && whole_part(item, &fields[at]).is_none())
    } else {
        (!scalar.holds(value)).then_some(value)
    };
    misfit.map(|value| Ok(JsonFault::WrongKind(at, Excerpt::of(value)?))).transpose()
}

/// Among labels that are whole numbers, `1.0` is `1`.
fn whole_part<'a>(value: Value<'a>, field: &Field) -> Option<&'a [u8]> {
    if (field.role, field.scalar, value.kind()) != (Role::Label, Scalar::Whole, Kind::Fraction) {
        return None;
    }
    let (whole, fraction) = value.text().split_at(memchr::memchr(b'.', value.text())?);
    // Any 18 digits fit 64 bits.
    (whole.len() <= 18 && fraction[1..].iter().all(|&digit| digit == b'0')).then_some(whole)
}

impl ValueColumn {
    fn with_capacity(bytes: usize) -> Result<Self> {
        Ok(Self {
            items: StringColumn::with_capacity(bytes)?,
            offsets: vec![0],
            is_present: Vec::new(),
            has_lists: false,
            kinds: StringColumn::with_capacity(0)?,
        })
    }

    fn push(&mut self, value: Option<Value>, field: &Field) -> Result<()> {
        let role = field.role;
        match value {
            None => {}
            Some(value) if !value.is_nested() => {
                self.items.push_valid(whole_part(value, field).unwrap_or(value.text()))?;
            }
            Some(value) if role == Role::Kept => {
                value.write(&mut self.items.bytes)?;
                self.items.end_string()?;
            }
            Some(list) => {
                self.has_lists = true;
                list.items().try_for_each(|item| {
                    self.items.push_valid(whole_part(item, field).unwrap_or(item.text()))
                })?;
            }
        }
        if role == Role::Kept {
            self.kinds.push_valid(match value.map(Value::kind) {
                None | Some(Kind::Null | Kind::String) => b"text",
                Some(Kind::Whole | Kind::Fraction) => b"number",
                Some(Kind::Boolean) => b"boolean",
                Some(Kind::List | Kind::Object) => b"json",
            })?;
        }
        let count = i32::try_from(self.items.rows()).map_err(|_| Error::invalid("too many labels"));
        memory::push(&mut self.offsets, count?)?;
        memory::push(&mut self.is_present, value.is_some())
    }
}
