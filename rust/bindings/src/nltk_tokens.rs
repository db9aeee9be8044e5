//! The `NltkSplitter` class, which finds the sentences or the words that NLTK would.
//!
//! It keeps the GIL, since it makes a string for each token and reads Punkt's tables in place.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use fastbow_core::nltk::{
    Case, CharacterPages, Engine, Matcher, PunktTables, RecentTokens, SentenceRules, WordRules,
};
use fastbow_core::parallel::ThreadPool;
use fastbow_core::{Result, memory};
use pyo3::exceptions::{PyUnicodeEncodeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};

use crate::decode::decode;
use crate::encode::is_ascii;
use crate::errors::{OrRaise, from_python};
use crate::simd_level::simd;
use crate::snapshot::{Attributes, Snapshot};

/// A module that has the `findall` of the engine that NLTK uses.
struct MainEngine<'a, 'py>(&'a Bound<'py, PyAny>);

impl Matcher for MainEngine<'_, '_> {
    fn matches(&self, engine: Engine, pattern: &str, text: &str) -> Result<String> {
        let ask = || {
            let module = match engine {
                Engine::Main => self.0.clone(),
                Engine::Standard => self.0.py().import("re")?.into_any(),
            };
            module.call_method1("findall", (pattern, text))?.extract::<Vec<String>>()
        };
        Ok(ask().map_err(from_python)?.concat())
    }
}

/// A `nltk.tokenize.punkt.PunktParameters`.
struct Parameters<'py>(Bound<'py, PyAny>);

impl<'py> Parameters<'py> {
    fn string(&self, text: &str) -> Result<Bound<'py, PyString>> {
        decode(self.0.py(), text.as_bytes()).map_err(from_python)
    }

    fn holds(&self, table: &Bound<'py, PyString>, item: impl IntoPyObject<'py>) -> Result<bool> {
        self.0.getattr(table).and_then(|table| table.contains(item)).map_err(from_python)
    }
}

impl PunktTables for Parameters<'_> {
    fn is_abbreviation(&self, word: &str) -> Result<bool> {
        self.holds(intern!(self.0.py(), "abbrev_types"), self.string(word)?)
    }

    fn is_collocation(&self, first: &str, second: &str) -> Result<bool> {
        let pair = (self.string(first)?, self.string(second)?);
        self.holds(intern!(self.0.py(), "collocations"), pair)
    }

    fn often_starts_sentences(&self, word: &str) -> Result<bool> {
        self.holds(intern!(self.0.py(), "sent_starters"), self.string(word)?)
    }

    fn spellings(&self, word: &str) -> Result<u32> {
        let (word, name) = (self.string(word)?, intern!(self.0.py(), "ortho_context"));
        let ask = || self.0.getattr(name)?.get_item(word)?.bitand(u32::MAX)?.extract();
        ask().map_err(from_python)
    }

    fn lowercase(&self, word: &str) -> Result<String> {
        let lowered = self.string(word)?.call_method0(intern!(self.0.py(), "lower"));
        let lowered = lowered.map_err(from_python)?;
        memory::string(lowered.extract().map_err(from_python)?)
    }

    fn case(&self, character: char) -> Result<Case> {
        let string = self.string(character.encode_utf8(&mut [0; 4]))?;
        let is = |method| string.call_method0(method)?.is_truthy();
        Ok(match (is("isupper").map_err(from_python)?, is("islower").map_err(from_python)?) {
            (true, _) => Case::Capital,
            (_, true) => Case::Small,
            _ => Case::Neither,
        })
    }
}

/// What a Punkt tokenizer is like when only its tables are its own. The private names here are those
/// of the tested releases, for which alone a splitter is made.
struct StockPunkt {
    classes: [Py<PyAny>; 2],
    rules: [Py<PyAny>; 4],
}

impl StockPunkt {
    const ATTRIBUTES: [&str; 5] = ["_params", "_lang_vars", "_Token", "_lang", "_save_dir"];

    /// Each tokenizer keeps the patterns that it first compiled, whatever has changed since.
    fn rule<'py>(tokenizer: &Bound<'py, PyAny>, number: usize) -> PyResult<Bound<'py, PyAny>> {
        let py = tokenizer.py();
        let language = || tokenizer.getattr(intern!(py, "_lang_vars"));
        match number {
            0 => tokenizer.getattr(intern!(py, "_Token")),
            1 => Ok(language()?.get_type().into_any()),
            2 => language()?.call_method0(intern!(py, "period_context_re")),
            _ => language()?.call_method0(intern!(py, "_word_tokenizer_re")),
        }
    }

    fn new(stock: &Bound<PyAny>, subclass: Py<PyAny>) -> PyResult<Self> {
        let rule = |number| Self::rule(stock, number).map(Bound::unbind);
        let classes = [stock.get_type().into_any().unbind(), subclass];
        Ok(Self { classes, rules: [rule(0)?, rule(1)?, rule(2)?, rule(3)?] })
    }

    /// The tokenizer's tables, unless it has a class or rules of its own.
    fn tables_of<'py>(&self, tokenizer: &Bound<'py, PyAny>) -> PyResult<Option<Parameters<'py>>> {
        let py = tokenizer.py();
        if !self.classes.iter().any(|class| tokenizer.get_type().is(class)) {
            return Ok(None);
        }
        for name in tokenizer.getattr(intern!(py, "__dict__"))?.try_iter()? {
            if !name?.extract().is_ok_and(|name| Self::ATTRIBUTES.contains(&name)) {
                return Ok(None);
            }
        }
        for (number, stock) in self.rules.iter().enumerate() {
            if !Self::rule(tokenizer, number)?.eq(stock)? {
                return Ok(None);
            }
        }
        tokenizer.getattr(intern!(py, "_params")).map(|tables| Some(Parameters(tables)))
    }
}

enum Job {
    /// For the tokenizers that have these attributes.
    Words(WordRules, Attributes, Mutex<RecentTokens<Py<PyString>>>),
    Sentences(SentenceRules, StockPunkt),
}

#[derive(IntoPyObject)]
enum Outcome<'py> {
    Parts(Bound<'py, PyList>),
    Declined(&'static str),
}

const CUSTOMISED: Outcome = Outcome::Declined("the tokenizer has a class or rules of its own");

/// Does the work of a `tokenize` method, for as long as `snapshot` is current.
#[pyclass(frozen, module = "fastbow.core.native")]
pub struct NltkSplitter {
    job: Job,
    snapshot: Py<Snapshot>,
    engine: Py<PyAny>,
    pages: CharacterPages,
    calls: AtomicU64,
    nanoseconds: AtomicU64,
}

impl NltkSplitter {
    fn new(job: Job, snapshot: Py<Snapshot>, engine: Bound<PyAny>) -> PyResult<Self> {
        let pages = CharacterPages::new(&MainEngine(&engine)).or_raise()?;
        let (calls, nanoseconds) = Default::default();
        Ok(Self { job, snapshot, engine: engine.unbind(), pages, calls, nanoseconds })
    }

    fn parts<'py>(&self, tokenizer: &Bound<'py, PyAny>, text: &str) -> Result<Outcome<'py>> {
        let py = tokenizer.py();
        let poll = || {
            // Gives other threads a turn.
            py.detach(|| ());
            py.check_signals().map_err(from_python)
        };
        let pool = ThreadPool::new(1, simd(), &poll);
        let (cancel, parts) = (pool.cancellation_check(), PyList::empty(py));
        let characters = || self.pages.covering(text, &MainEngine(self.engine.bind(py)), &cancel);
        let string = |part: &str| decode(py, part.as_bytes()).map_err(from_python);
        let append = |part: &Bound<PyString>| parts.append(part).map_err(from_python);
        match &self.job {
            Job::Words(rules, stock, recent) => {
                if !stock.describe(tokenizer) {
                    return Ok(CUSTOMISED);
                }
                // A thread that finds the cache in use does without it.
                let mut recent = recent.try_lock().ok();
                rules.split(text, characters()?, &cancel, |token| {
                    let make = || string(token).map(Bound::unbind);
                    match recent.as_mut().map_or(Ok(None), |all| all.get_or_make(token, make))? {
                        Some(known) => append(known.bind(py)),
                        None => append(&string(token)?),
                    }
                })?;
            }
            Job::Sentences(rules, stock) => {
                let Some(tables) = stock.tables_of(tokenizer).map_err(from_python)? else {
                    return Ok(CUSTOMISED);
                };
                rules
                    .split(text, characters()?, &tables, &cancel, |part| append(&string(part)?))?;
            }
        }
        Ok(Outcome::Parts(parts))
    }
}

#[pymethods]
impl NltkSplitter {
    #[staticmethod]
    fn of_words(
        release: (u8, u8, u8),
        snapshot: Py<Snapshot>,
        engine: Bound<PyAny>,
        stock: Bound<PyAny>,
    ) -> PyResult<Self> {
        let (stock, recent) = (Attributes::of(&stock)?, RecentTokens::new().or_raise()?);
        Self::new(
            Job::Words(WordRules::of_release(release), stock, recent.into()),
            snapshot,
            engine,
        )
    }

    #[staticmethod]
    fn of_sentences(
        release: (u8, u8, u8),
        snapshot: Py<Snapshot>,
        engine: Bound<PyAny>,
        stock: Bound<PyAny>,
        subclass: Py<PyAny>,
    ) -> PyResult<Self> {
        let stock = StockPunkt::new(&stock, subclass)?;
        Self::new(Job::Sentences(SentenceRules::of_release(release), stock), snapshot, engine)
    }

    /// Takes the method's arguments. Returns its result, or else why NLTK must do the work.
    fn split<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        has_keywords: bool,
    ) -> PyResult<Outcome<'py>> {
        let (py, start) = (arguments.py(), Instant::now());
        let text =
            arguments.get_item(1).ok().and_then(|text| text.cast_into_exact::<PyString>().ok());
        let Some(text) = text.filter(|_| arguments.len() == 2 && !has_keywords) else {
            return Ok(Outcome::Declined("the arguments are not just one plain str"));
        };
        if !self.snapshot.get().is_current(py) {
            return Ok(Outcome::Declined("the program has changed NLTK's rules"));
        }
        // Asking a string beyond ASCII for its UTF-8 would leave a copy inside it.
        let encoded = (!is_ascii(&text)?).then(|| text.encode_utf8());
        let text = match &encoded {
            None => text.to_str()?,
            Some(Ok(bytes)) => str::from_utf8(bytes.as_bytes())
                .map_err(|error| PyValueError::new_err(error.to_string()))?,
            Some(Err(error)) if error.is_instance_of::<PyUnicodeEncodeError>(py) => {
                return Ok(Outcome::Declined("the text has a lone surrogate"));
            }
            Some(Err(error)) => return Err(error.clone_ref(py)),
        };
        let outcome = self.parts(&arguments.get_item(0)?, text).or_raise()?;
        if matches!(outcome, Outcome::Parts(_)) {
            self.calls.fetch_add(1, Relaxed);
            self.nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        }
        Ok(outcome)
    }

    /// Returns and resets the number and the seconds of the calls that were answered.
    fn take_total(&self) -> (u64, f64) {
        (self.calls.swap(0, Relaxed), self.nanoseconds.swap(0, Relaxed) as f64 * 1e-9)
    }
}
