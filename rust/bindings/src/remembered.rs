//! A method that remembers its results. It is called once for each word, so a wrapper written in
//! Python would take longer than all the rest.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::encode::is_ascii;
use crate::snapshot::{Arguments, Attributes, Snapshot};
use crate::stemmer::Stemmer;

/// What all methods together may remember. When that is reached, they forget all and start again.
const MOST_BYTES: u64 = 32 << 20;

/// A longer word will hardly come again.
const LONGEST_WORD: usize = 256;

/// To compare a larger container among an instance's attributes could take longer than stemming.
const MOST_ITEMS: usize = 400;

/// The number of cases that one method tells apart. A new one takes the place of the oldest.
const MOST_CASES: usize = 48;

/// After a first allowance, a case is planned at most once in this many calls. So a program that
/// changes its stemmer for each word is not slowed down by plans.
const CALLS_PER_PLAN: u64 = 4000;
const FIRST_PLANS: u64 = 2 * MOST_CASES as u64;

/// Reading the clock takes nearly as long as a remembered call, so one call in this many is timed.
const CALLS_PER_TIMING: u64 = 61;

/// A timed call that took longer was interrupted, and would be a poor guide to the others.
const LONGEST_TIMING: Duration = Duration::from_micros(100);

/// A number that the GIL guards, so that it needs no locked instruction.
#[derive(Default)]
struct Counter(AtomicU64);

impl Counter {
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    fn add(&self, amount: u64) {
        self.set(self.get() + amount);
    }
}

#[derive(Default)]
struct Tally {
    calls: Counter,
    nanoseconds: Counter,
}

impl Tally {
    fn add(&self, time: Duration) {
        self.calls.add(1);
        self.nanoseconds.add(time.as_nanos() as u64);
    }

    fn take(&self) -> (u64, f64) {
        (self.calls.0.swap(0, Relaxed), self.nanoseconds.0.swap(0, Relaxed) as f64 * 1e-9)
    }
}

/// The tables of results that hold something, and an upper bound on their size.
static TABLES: PyOnceLock<Py<PyList>> = PyOnceLock::new();
static BYTES: Counter = Counter(AtomicU64::new(0));

fn tables(py: Python<'_>) -> &Bound<'_, PyList> {
    TABLES.get_or_init(py, || PyList::empty(py).unbind()).bind(py)
}

/// Empties the memory of every remembered method.
fn forget_results(py: Python) -> PyResult<()> {
    for table in tables(py) {
        table.cast::<PyDict>()?.clear();
    }
    BYTES.set(0);
    tables(py).del_slice(0, usize::MAX)
}

/// An upper bound for a string or a list of strings. Nothing else can be remembered.
fn size_of(value: &Bound<PyAny>) -> Option<u64> {
    let of_string = |value: &Bound<PyAny>| {
        let string = value.cast_exact::<PyString>().ok()?;
        let len = string.code_point_len().ok()? as u64;
        Some(if is_ascii(string).ok()? { 64 + len } else { 96 + 4 * len })
    };
    match value.cast_exact::<PyList>() {
        Ok(list) => list.iter().try_fold(64, |sum, item| Some(sum + 8 + of_string(&item)?)),
        Err(_) => of_string(value),
    }
}

fn store(table: &Bound<PyDict>, key: &Bound<PyAny>, result: &Bound<PyAny>) -> PyResult<()> {
    const ENTRY_BYTES: u64 = 48;
    const TABLE_BYTES: u64 = 256;
    let key_bytes = if key.is(result) { 0 } else { size_of(key).unwrap_or(0) };
    let bytes = size_of(result).map(|bytes| bytes + key_bytes + ENTRY_BYTES);
    let Some(bytes) = bytes.filter(|&bytes| bytes <= MOST_BYTES) else { return Ok(()) };
    if BYTES.get() + bytes > MOST_BYTES {
        forget_results(table.py())?;
    }
    if table.is_empty() {
        tables(table.py()).append(table)?;
        BYTES.add(TABLE_BYTES);
    }
    BYTES.add(bytes);
    table.set_item(key, unshared(result.clone()))
}

/// The caller may edit a list, so it never has the one that is remembered.
fn unshared(result: Bound<PyAny>) -> Bound<PyAny> {
    match result.cast_exact::<PyList>() {
        Ok(list) => list.get_slice(0, list.len()).into_any(),
        Err(_) => result,
    }
}

/// What Python has found out about a case.
#[derive(FromPyObject)]
struct Plan {
    snapshot: Py<Snapshot>,
    is_remembered: bool,
    reads_attributes: bool,
    stemmer: Option<Py<Stemmer>>,
}

/// The calls on all instances that are alike, with the same arguments but for the word.
#[pyclass(frozen)]
struct Case {
    instance: Attributes,
    options: Arguments,
    plan: Plan,
    results: Py<PyDict>,
}

struct Call<'a, 'py> {
    instance: &'a Bound<'py, PyAny>,
    /// `None` for a method that takes no word.
    word: Option<&'a Bound<'py, PyString>>,
    arguments: &'a Bound<'py, PyTuple>,
    keywords: Option<&'a Bound<'py, PyDict>>,
}

impl<'py> Call<'_, 'py> {
    fn first_option(&self) -> usize {
        1 + usize::from(self.word.is_some())
    }

    fn belongs_to(&self, case: &Case) -> bool {
        case.options.describe(self.arguments, self.first_option(), self.keywords)
            && case.instance.describe(self.instance)
    }

    /// A method that takes no word has one result in each case.
    fn key(&self) -> &Bound<'py, PyAny> {
        static ONLY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = self.instance.py();
        self.word.map_or_else(|| ONLY.get_or_init(py, || py.None()).bind(py), Bound::as_any)
    }
}

/// Stands in for the method `original`, while `holders` is not empty.
///
/// `plan` is called for each new case, with the instance and the arguments after the word.
///
/// It must have no `__traverse__`: Python 3.11 may collect garbage while it makes an instance of a
/// subclass, before the fields are written. Each instance lives as long as the process anyway.
#[pyclass(frozen, subclass, dict, module = "fastbow.core.native")]
pub struct Remembered {
    original: Py<PyAny>,
    plan: Py<PyAny>,
    takes_word: bool,
    holders: Py<PyList>,
    cases: Py<PyList>,
    calls: Counter,
    /// The number of calls that the plans so far have used up.
    calls_spent: Counter,
    answered: Tally,
    learned: Tally,
    declined: Tally,
}

impl Remembered {
    fn case_of<'py>(&self, call: &Call<'_, 'py>) -> PyResult<Option<Bound<'py, Case>>> {
        let py = call.instance.py();
        let cases = self.cases.bind(py);
        for case in cases.iter().rev() {
            let case = case.cast_into_exact::<Case>()?;
            if call.belongs_to(case.get()) {
                if case.get().plan.snapshot.get().is_current(py) {
                    return Ok(Some(case));
                }
                // Another thread may have removed it first.
                let _ = cases.call_method1("remove", (case,));
                break;
            }
        }
        self.new_case(call)
    }

    #[cold]
    fn new_case<'py>(&self, call: &Call<'_, 'py>) -> PyResult<Option<Bound<'py, Case>>> {
        let spent = self.calls_spent.get().max(self.calls.get());
        if spent > self.calls.get() + FIRST_PLANS * CALLS_PER_PLAN {
            return Ok(None);
        }
        self.calls_spent.set(spent + CALLS_PER_PLAN);
        let (py, mut instance) =
            (call.instance.py(), Attributes::within(call.instance, MOST_ITEMS)?);
        let options = call.arguments.get_slice(call.first_option(), usize::MAX);
        let plan: Plan =
            self.plan.call1(py, (call.instance, &options, call.keywords))?.extract(py)?;
        if !plan.reads_attributes {
            instance.keep_only_class();
        }
        let options = Arguments::of(&options, call.keywords)?;
        let results = PyDict::new(py).unbind();
        let case = Bound::new(py, Case { instance, options, plan, results })?;
        let cases = self.cases.bind(py);
        cases.append(&case)?;
        cases.del_slice(0, cases.len().saturating_sub(MOST_CASES))?;
        Ok(Some(case))
    }

    /// The result, if it can be had without the original.
    fn answer<'py>(case: &Case, call: &Call<'_, 'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        // Stemming a word here is quicker than finding it in a large table.
        if let (Some(stemmer), Some(word)) = (&case.plan.stemmer, call.word)
            && let Some(stem) = stemmer.get().stem(word)?
        {
            return Ok(Some(stem.into_any()));
        }
        Ok(case.results.bind(call.instance.py()).get_item(call.key())?.map(unshared))
    }

    fn ask_original<'py>(
        &self,
        tally: &Tally,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let start = Instant::now();
        let result = self.original.bind(arguments.py()).call(arguments, keywords);
        tally.add(start.elapsed());
        result
    }
}

#[pymethods]
impl Remembered {
    #[new]
    fn new(original: Py<PyAny>, plan: Py<PyAny>, takes_word: bool, holders: Bound<PyList>) -> Self {
        Self {
            original,
            plan,
            takes_word,
            cases: PyList::empty(holders.py()).unbind(),
            holders: holders.unbind(),
            calls: Counter::default(),
            calls_spent: Counter::default(),
            answered: Tally::default(),
            learned: Tally::default(),
            declined: Tally::default(),
        }
    }

    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = arguments.py();
        if self.holders.bind(py).is_empty() {
            return self.original.bind(py).call(arguments, keywords);
        }
        self.calls.add(1);
        let start = self.calls.get().is_multiple_of(CALLS_PER_TIMING).then(Instant::now);
        let mut given = arguments.iter_borrowed();
        let (instance, second) = (given.next(), given.next().filter(|_| self.takes_word));
        let word = second.as_deref().and_then(|word| word.cast_exact::<PyString>().ok());
        let word = word.filter(|word| word.code_point_len().is_ok_and(|len| len <= LONGEST_WORD));
        let Some(instance) = instance.as_deref().filter(|_| word.is_some() == self.takes_word)
        else {
            return self.ask_original(&self.declined, arguments, keywords);
        };
        let call = Call { instance, word, arguments, keywords };
        let case = self.case_of(&call)?;
        let Some(case) = case.as_ref().map(Bound::get).filter(|case| case.plan.is_remembered)
        else {
            return self.ask_original(&self.declined, arguments, keywords);
        };
        if let Some(result) = Self::answer(case, &call)? {
            let time = start.map(|start| start.elapsed().min(LONGEST_TIMING));
            self.answered.add(time.unwrap_or_default() * CALLS_PER_TIMING as u32);
            return Ok(result);
        }
        let result = self.ask_original(&self.learned, arguments, keywords)?;
        // A call that changes the instance, as some of the Arabic stemmer's do, must be made again.
        if call.belongs_to(case) && case.plan.snapshot.get().is_current(py) {
            store(case.results.bind(py), call.key(), &result)?;
        }
        Ok(result)
    }

    fn __get__<'py>(
        this: Bound<'py, Self>,
        instance: Bound<'py, PyAny>,
        _class: Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static BIND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if instance.is_none() {
            return Ok(this.into_any());
        }
        BIND.import(this.py(), "types", "MethodType")?.call1((this, instance))
    }

    /// Starts afresh. The results of the other methods are forgotten too.
    fn forget(&self, py: Python) -> PyResult<()> {
        self.calls_spent.set(0);
        self.cases.bind(py).del_slice(0, usize::MAX)?;
        forget_results(py)
    }

    /// Returns and resets the calls and seconds of those that were answered here, of those whose
    /// result was not yet known, and of those that cannot be remembered.
    fn take_totals(&self) -> [(u64, f64); 3] {
        [&self.answered, &self.learned, &self.declined].map(Tally::take)
    }
}
