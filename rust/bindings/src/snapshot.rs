//! Noticing that Python objects have changed, cheaply enough to ask once for each word.

#![allow(unsafe_code)]

use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFrozenSet, PyList, PyModule, PySet, PyString, PyTuple, PyType};
use pyo3::{ffi, intern};

use crate::file_stamp::FileStamp;

/// A container with more items than this is not copied. See [`Contents::Large`].
const MOST_ITEMS: usize = 1024;

/// These two limits end the copying of a container that holds itself.
const MOST_ITEMS_IN_ALL: usize = 1 << 16;
const DEEPEST: usize = 8;

/// Whether dicts carry a version, as they do from Python 3.11 to 3.13.
static HAS_VERSIONS: AtomicBool = AtomicBool::new(false);

/// A number that no other dict has, and that changes with each edit (PEP 509). Otherwise 0.
#[inline]
fn version(dict: &Bound<PyDict>) -> u64 {
    #[repr(C)]
    struct Head {
        object: ffi::PyObject,
        len: ffi::Py_ssize_t,
        version: u64,
    }
    if !HAS_VERSIONS.load(Relaxed) {
        return 0;
    }
    // SAFETY: the dict is live, and `Head` is the start of `PyDictObject` in each CPython for
    // which the flag is set. The GIL keeps writers out.
    unsafe { (*dict.as_ptr().cast::<Head>()).version }
}

/// An object, and what it held.
struct Record {
    object: Py<PyAny>,
    contents: Contents,
    /// Whether the object is sure to hold the same for ever, as far as a record looks.
    is_frozen: bool,
}

enum Contents {
    /// Only the object itself will do or, for a string, an equal one.
    Unread,
    Sequence(Vec<Record>),
    Set(Py<PyFrozenSet>),
    Dict(Entries),
    /// Only the length is compared, and a dict's version.
    Large(usize, u64),
}

struct Entries {
    entries: Vec<(Record, Record)>,
    /// The entries whose values may change while the dict does not.
    mutable: Vec<usize>,
    /// That of the latest dict that was found to have these entries.
    version: AtomicU64,
}

/// Makes records, within the limits.
struct Copier {
    most_items: usize,
    items_left: usize,
}

impl Copier {
    fn new() -> Self {
        Self { most_items: MOST_ITEMS, items_left: MOST_ITEMS_IN_ALL }
    }

    fn record(&mut self, object: &Bound<PyAny>, depth: usize) -> PyResult<Record> {
        let contents =
            if depth < DEEPEST { self.contents(object, depth)? } else { Contents::Unread };
        let is_frozen = match &contents {
            Contents::Unread => true,
            Contents::Sequence(items) => {
                object.is_instance_of::<PyTuple>() && items.iter().all(|item| item.is_frozen)
            }
            _ => object.is_instance_of::<PyFrozenSet>(),
        };
        Ok(Record { object: object.clone().unbind(), contents, is_frozen })
    }

    fn contents(&mut self, object: &Bound<PyAny>, depth: usize) -> PyResult<Contents> {
        let dict = object.cast::<PyDict>().ok();
        let is_set = object.is_instance_of::<PySet>() || object.is_instance_of::<PyFrozenSet>();
        let is_sequence = object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>();
        if !(dict.is_some() || is_set || is_sequence) {
            return Ok(Contents::Unread);
        }
        let len = object.len()?;
        if len > self.most_items.min(self.items_left) {
            return Ok(Contents::Large(len, dict.map_or(0, version)));
        }
        self.items_left -= len;
        if let Some(dict) = dict {
            return Ok(Contents::Dict(self.entries(dict, depth + 1)?));
        }
        let items = object.try_iter()?.take(len).collect::<PyResult<Vec<_>>>()?;
        if is_set {
            return Ok(Contents::Set(PyFrozenSet::new(object.py(), items)?.unbind()));
        }
        let records = items.iter().map(|item| self.record(item, depth + 1));
        Ok(Contents::Sequence(records.collect::<PyResult<_>>()?))
    }

    fn entries(&mut self, dict: &Bound<PyDict>, depth: usize) -> PyResult<Entries> {
        let version = AtomicU64::new(version(dict));
        let mut entries = Vec::new();
        for (key, value) in dict.iter().collect::<Vec<_>>() {
            entries.push((self.record(&key, DEEPEST)?, self.record(&value, depth)?));
        }
        let mutable = (0..entries.len()).filter(|&at| !entries[at].1.is_frozen).collect();
        Ok(Entries { entries, mutable, version })
    }
}

impl Record {
    #[inline]
    fn matches(&self, other: &Bound<PyAny>) -> bool {
        (self.is_frozen && other.is(&self.object)) || self.has_contents_of(other)
    }

    fn is_current(&self, py: Python) -> bool {
        self.matches(self.object.bind(py))
    }

    fn has_contents_of(&self, other: &Bound<PyAny>) -> bool {
        let object = self.object.bind(other.py());
        if object.get_type_ptr() != other.get_type_ptr() {
            return false;
        }
        match &self.contents {
            Contents::Unread => {
                other.is_exact_instance_of::<PyString>() && other.eq(object).unwrap_or(false)
            }
            Contents::Sequence(items) => match (other.cast::<PyList>(), other.cast::<PyTuple>()) {
                (Ok(list), _) => all_match(items, list.iter()),
                (_, Ok(tuple)) => all_match(items, tuple.iter()),
                _ => false,
            },
            Contents::Set(items) => items.bind(other.py()).eq(other).unwrap_or(false),
            Contents::Dict(entries) => other.cast().is_ok_and(|dict| entries.match_dict(dict)),
            Contents::Large(len, earlier) => {
                other.is(object)
                    && other.len().is_ok_and(|now| now == *len)
                    && other.cast().map_or(0, version) == *earlier
            }
        }
    }
}

fn all_match<'py>(
    records: &[Record],
    items: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
) -> bool {
    records.len() == items.len()
        && records.iter().zip(items).all(|(record, item)| record.matches(&item))
}

impl Entries {
    #[inline]
    fn match_dict(&self, dict: &Bound<PyDict>) -> bool {
        let now = version(dict);
        if now != 0 && now == self.version.load(Relaxed) {
            return self.mutable.iter().all(|&at| self.entries[at].1.is_current(dict.py()));
        }
        let is_same = self.match_each(dict);
        // An equal dict may have mutable values of its own, which the test above would not read.
        if is_same && self.mutable.is_empty() {
            self.version.store(now, Relaxed);
        }
        is_same
    }

    /// PyO3's iterator would panic if another thread changed the dict during a comparison.
    fn match_each(&self, dict: &Bound<PyDict>) -> bool {
        let (py, mut at, mut key, mut value) = (dict.py(), 0, null_mut(), null_mut());
        dict.len() == self.entries.len()
            && self.entries.iter().all(|(earlier_key, earlier_value)| {
                // SAFETY: the dict is live, and the call checks `at` against its present size. It
                // lends two live objects, which are owned before any Python code can run.
                let (key, value) = unsafe {
                    if ffi::PyDict_Next(dict.as_ptr(), &mut at, &mut key, &mut value) == 0 {
                        return false;
                    }
                    let is_same = key == earlier_key.object.as_ptr()
                        && value == earlier_value.object.as_ptr();
                    if is_same && earlier_value.is_frozen {
                        return true;
                    }
                    (Bound::from_borrowed_ptr(py, key), Bound::from_borrowed_ptr(py, value))
                };
                earlier_key.matches(&key) && earlier_value.matches(&value)
            })
    }
}

/// An instance's class and attributes. It does not keep the instance alive.
pub struct Attributes {
    class: Py<PyType>,
    entries: Option<Entries>,
}

fn attributes_of<'py>(instance: &Bound<'py, PyAny>) -> Option<Bound<'py, PyDict>> {
    instance.getattr(intern!(instance.py(), "__dict__")).ok()?.cast_into().ok()
}

impl Attributes {
    pub fn of(instance: &Bound<PyAny>) -> PyResult<Self> {
        Self::within(instance, MOST_ITEMS)
    }

    /// Copies no container that has more than `most_items`.
    pub fn within(instance: &Bound<PyAny>, most_items: usize) -> PyResult<Self> {
        let mut copier = Copier { most_items, ..Copier::new() };
        let entries = attributes_of(instance).map(|dict| copier.entries(&dict, 0));
        Ok(Self { class: instance.get_type().unbind(), entries: entries.transpose()? })
    }

    pub fn keep_only_class(&mut self) {
        self.entries = None;
    }

    /// Whether this instance, which may be another, has the same class and equal attributes.
    #[inline]
    pub fn describe(&self, instance: &Bound<PyAny>) -> bool {
        // Python 3.13 sets an attribute without giving the instance's dict a new version.
        instance.get_type_ptr().cast() == self.class.as_ptr()
            && self.entries.as_ref().is_none_or(|entries| {
                attributes_of(instance).is_some_and(|dict| entries.match_each(&dict))
            })
    }
}

/// Some of a call's arguments.
pub struct Arguments {
    positional: Vec<Record>,
    keywords: Option<Entries>,
}

impl Arguments {
    pub fn of(positional: &Bound<PyTuple>, keywords: Option<&Bound<PyDict>>) -> PyResult<Self> {
        let mut copier = Copier::new();
        let records = positional.iter().map(|item| copier.record(&item, 0));
        let positional = records.collect::<PyResult<_>>()?;
        let keywords = keywords.filter(|dict| !dict.is_empty());
        Ok(Self { positional, keywords: keywords.map(|dict| copier.entries(dict, 0)).transpose()? })
    }

    /// Whether another call has equal ones, from the place `start` on.
    #[inline]
    pub fn describe(
        &self,
        positional: &Bound<PyTuple>,
        start: usize,
        keywords: Option<&Bound<PyDict>>,
    ) -> bool {
        positional.len() == start + self.positional.len()
            && self.positional.iter().zip(start..).all(|(record, at)| {
                positional.get_borrowed_item(at).is_ok_and(|item| record.matches(&item))
            })
            && match (&self.keywords, keywords) {
                (Some(entries), Some(dict)) => entries.match_each(dict),
                (entries, dict) => entries.is_none() && dict.is_none_or(|dict| dict.is_empty()),
            }
    }
}

/// What some objects hold now: the attributes of instances and of classes, with their bases', the
/// globals of modules, the items of containers, and the contents of files.
///
/// Containers are followed wherever they are, except among a module's globals. Any other object
/// that is met on the way is compared by identity, unless it is given too.
#[pyclass(frozen, module = "fastbow.core.native")]
#[derive(Default)]
pub struct Snapshot {
    namespaces: Vec<(Py<PyDict>, Entries)>,
    instances: Vec<(Py<PyAny>, Attributes)>,
    containers: Vec<Record>,
    keys: Vec<(Py<PyDict>, Py<PyAny>, Option<Record>)>,
    files: Vec<FileStamp>,
}

impl Snapshot {
    fn add(&mut self, object: &Bound<PyAny>) -> PyResult<()> {
        if let Ok(class) = object.cast::<PyType>() {
            return class.mro().iter().try_for_each(|base| self.add_class(&base));
        }
        if let Ok(module) = object.cast::<PyModule>() {
            return self.add_namespace(module.dict(), DEEPEST);
        }
        let record = Copier::new().record(object, 0)?;
        if matches!(record.contents, Contents::Unread) {
            self.instances.push((record.object, Attributes::of(object)?));
            return self.add(&object.get_type());
        }
        self.containers.push(record);
        Ok(())
    }

    fn add_class(&mut self, class: &Bound<PyAny>) -> PyResult<()> {
        const IS_IMMUTABLE: u64 = 1 << 8;
        if class.getattr("__flags__")?.extract::<u64>()? & IS_IMMUTABLE != 0 {
            return Ok(());
        }
        // A class shows only a proxy for its dict.
        let gc = class.py().import("gc")?;
        let behind = gc.call_method1("get_referents", (class.getattr("__dict__")?,))?;
        self.add_namespace(behind.get_item(0)?.cast_into()?, 0)
    }

    fn add_namespace(&mut self, dict: Bound<PyDict>, depth: usize) -> PyResult<()> {
        if !self.namespaces.iter().any(|(known, _)| dict.is(known)) {
            let entries = Copier::new().entries(&dict, depth)?;
            self.namespaces.push((dict.unbind(), entries));
        }
        Ok(())
    }
}

#[pymethods]
impl Snapshot {
    /// Each of `keys` is a dict and a key, which may be missing. The rest of that dict may change.
    #[new]
    #[pyo3(signature = (*objects, keys = Vec::new(), files = Vec::new()))]
    fn new<'py>(
        objects: &Bound<'py, PyTuple>,
        keys: Vec<(Bound<'py, PyDict>, Bound<'py, PyAny>)>,
        files: Vec<PathBuf>,
    ) -> PyResult<Self> {
        let files = files.into_iter().map(FileStamp::new).collect();
        let mut snapshot = Self { files, ..Self::default() };
        objects.iter().try_for_each(|object| snapshot.add(&object))?;
        for (dict, key) in keys {
            let value = dict.get_item(&key)?.map(|value| Copier::new().record(&value, 0));
            snapshot.keys.push((dict.unbind(), key.unbind(), value.transpose()?));
        }
        Ok(snapshot)
    }

    /// Whether all of it is still so.
    #[inline]
    pub fn is_current(&self, py: Python) -> bool {
        self.namespaces.iter().all(|(dict, entries)| entries.match_dict(dict.bind(py)))
            && self.instances.iter().all(|(instance, earlier)| earlier.describe(instance.bind(py)))
            && self.containers.iter().all(|record| record.is_current(py))
            && self.keys.iter().all(|(dict, key, earlier)| {
                match (earlier, dict.bind(py).get_item(key)) {
                    (Some(earlier), Ok(Some(value))) => earlier.matches(&value),
                    (None, Ok(None)) => true,
                    _ => false,
                }
            })
            && self.files.iter().all(FileStamp::is_current)
    }
}

/// Lets snapshots read the versions of dicts, if this Python has them. Tests turn that off.
#[pyfunction]
pub fn use_dict_versions(py: Python, is_wanted: bool) -> PyResult<()> {
    let name = py.import("sys")?.getattr("implementation")?.getattr("name")?;
    HAS_VERSIONS.store(is_wanted && name.eq("cpython")? && py.version_info() < (3, 14), Relaxed);
    Ok(())
}
