//! Reading JSON records into Arrow columns, with the GIL released.

use fastbow_core::memory;
use fastbow_core::records::OwnedBlock;
use fastbow_core::records::json::{
    self, ArrayFault, Field, JsonFault, Role, Scalar, SyntaxFault, ValueColumn,
};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::blocks::Block;
use crate::columns::{Columns, mixed, rows_of};
use crate::errors::OrRaise;
use crate::records::Options;
use crate::threads::detached;

const TOO_DEEP: &str = "is nested too deep";

/// The name of the pyarrow function that makes the type.
fn arrow_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Text => "large_string",
        Scalar::Whole => "int64",
        Scalar::Boolean => "bool_",
    }
}

/// Gathers the first `count` records of the blocks, and reads no further.
#[pyfunction]
pub fn json_sample(blocks: &Bound<PyAny>, mut count: usize) -> PyResult<Block> {
    let (mut sample, mut blocks) = (OwnedBlock::default(), blocks.try_iter()?);
    while count > 0
        && let Some(block) = blocks.next()
    {
        let block = block?.cast_into::<Block>()?;
        count -= json::take_records(block.get().view(), count, &mut sample.data).or_raise()?;
    }
    Ok(Block(sample))
}

#[pyfunction]
pub fn json_paths(py: Python, block: &Block, longest: usize) -> PyResult<Vec<Vec<String>>> {
    detached(py, 1, |pool| json::key_paths(block.view(), longest, &pool.cancellation_check()))
}

/// Names the type of the values at a path, as `read_json` takes it.
#[pyfunction]
pub fn json_type(py: Python, sample: &Block, path: Vec<String>) -> PyResult<&'static str> {
    detached(py, 1, |pool| json::scalar_at(sample.view(), &path, &pool.cancellation_check()))
        .map(arrow_type)
}

#[pyfunction]
pub fn holds_a_whole_table(py: Python, start: &Block, options: Options) -> PyResult<bool> {
    detached(py, 1, |pool| {
        json::holds_a_whole_table(start.view(), &options.texts, &pool.cancellation_check())
    })
}

/// Reads a column for each field, which is a role, a path and, unless it is text, a type.
#[pyfunction]
pub fn read_json(
    py: Python,
    block: &Block,
    fields: Vec<(PyBackedStr, Vec<String>, Option<PyBackedStr>)>,
) -> PyResult<Columns> {
    let fields = fields.into_iter().map(|(role, path, kind)| {
        let role = match &*role {
            "text" => Role::Text,
            "label" => Role::Label,
            "id" => Role::Id,
            _ => Role::Kept,
        };
        let is_named = |&scalar: &Scalar| kind.as_deref() == Some(arrow_type(scalar));
        let scalar = [Scalar::Whole, Scalar::Boolean].into_iter().find(is_named);
        Field { path, role, scalar: scalar.filter(|_| role != Role::Text).unwrap_or(Scalar::Text) }
    });
    let fields = memory::collect(fields).or_raise()?;
    let found =
        detached(py, 1, |pool| json::read_json(block.view(), &fields, &pool.cancellation_check()))?;
    let (mut undecodable, mut faults) = (Vec::new(), Vec::new());
    for (row, fault) in found.faults {
        match cause(py, fault, &fields)? {
            Some(cause) => memory::push(&mut faults, (row, cause, None)).or_raise()?,
            None => memory::push(&mut undecodable, row).or_raise()?,
        }
    }
    let arrays = found.columns.into_iter().zip(&fields).map(|(c, field)| array(py, c, field));
    let cells = arrays.collect::<PyResult<_>>()?;
    let lines = found.lines.into_pyarray(py).unbind();
    Ok(Columns { cells, lines, undecodable, faults, notice: None, footer: None })
}

fn array(py: Python, column: ValueColumn, field: &Field) -> PyResult<Py<PyAny>> {
    let ValueColumn { items, offsets, is_present, has_lists, kinds } = column;
    if field.role != Role::Kept {
        let kind = arrow_type(field.scalar);
        return Ok(rows_of(py, items, offsets, &is_present, has_lists, kind)?.unbind());
    }
    let texts = rows_of(py, items, offsets, &is_present, false, arrow_type(Scalar::Text))?;
    mixed(texts, kinds, &is_present)
}

/// Says what is wrong with a record, or returns `None` if its encoding is.
fn cause(py: Python, fault: JsonFault, fields: &[Field]) -> PyResult<Option<String>> {
    Ok(Some(match fault {
        JsonFault::Syntax(SyntaxFault::Undecodable) => return Ok(None),
        JsonFault::Syntax(SyntaxFault::TooDeep) => TOO_DEEP.into(),
        JsonFault::Syntax(SyntaxFault::Invalid(error, column)) => {
            format!("is not valid JSON ({error}, column {column})")
        }
        JsonFault::NoObject => "is not a JSON object".into(),
        JsonFault::NoKey(at) => {
            format!("has no key {}", fields[at].path.join(".").into_pyobject(py)?.repr()?)
        }
        JsonFault::WrongKind(at, value) => {
            let role = match fields[at].role {
                Role::Label => "label",
                Role::Id => "id",
                Role::Text | Role::Kept => "text",
            };
            let needed = match fields[at].scalar {
                Scalar::Text => "a string",
                Scalar::Whole => "a whole number, as those before it are",
                Scalar::Boolean => "true or false, as those before it are",
            };
            format!("has the {role} {value}, which is not {needed}")
        }
    }))
}

/// Cuts the pieces of a JSON array into blocks that have an item on each line.
#[pyclass(module = "fastbow.core.native")]
pub struct ItemCutter {
    items: json::ItemCutter,
    largest_item: usize,
    /// If this is set, the reading must stop. It is a phrase that follows the file's name.
    #[pyo3(get)]
    fault: Option<String>,
    /// If this is set, the reading must stop because the file is not UTF-8.
    #[pyo3(get)]
    is_undecodable: bool,
}

#[pymethods]
impl ItemCutter {
    #[new]
    fn new(largest_item: usize) -> Self {
        let items = json::ItemCutter::new(largest_item);
        Self { items, largest_item, fault: None, is_undecodable: false }
    }

    /// Takes the next piece, which ends at the byte `reached` of the file. The last one is empty.
    fn feed(&mut self, py: Python, piece: &[u8], reached: usize) -> PyResult<Vec<Block>> {
        let (block, fault) =
            detached(py, 1, |pool| self.items.feed(piece, reached, &pool.cancellation_check()))?;
        let invalid = |cause: &str| {
            let limit = format!(", or is over {} MiB", self.largest_item >> 20);
            let (item, limit) =
                (self.items.next_item(), if piece.is_empty() { "" } else { &limit });
            format!(", item {item}: the array is not valid JSON ({cause}){limit}.")
        };
        self.is_undecodable = fault == Some(ArrayFault::Item(SyntaxFault::Undecodable));
        self.fault = fault.and_then(|fault| match fault {
            ArrayFault::TextAfterTheEnd => Some(" has more text after its JSON array.".into()),
            ArrayFault::Punctuation => Some(invalid("a comma or a bracket is missing")),
            ArrayFault::Item(SyntaxFault::TooDeep) => Some(invalid(&format!("it {TOO_DEEP}"))),
            ArrayFault::Item(SyntaxFault::Invalid(error, _)) => Some(invalid(&error)),
            ArrayFault::Item(SyntaxFault::Undecodable) => None,
        });
        Ok(Vec::from_iter(block.map(Block)))
    }
}
