//! The `NltkScanner` class, which finds the sentences and words that NLTK would.
//!
//! It keeps the GIL, since it makes a string for each token and reads Punkt's tables in place.

use fastbow_core::nltk::{
    Case, CharacterPages, Characters, Engine, Matcher, PunktTables, SentenceRules, WordRules,
};
use fastbow_core::parallel::{CancellationCheck, ThreadPool};
use fastbow_core::{Result, memory};
use pyo3::exceptions::{PyUnicodeEncodeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::decode::decode;
use crate::encode::is_ascii;
use crate::errors::{OrRaise, from_python};
use crate::simd_level::simd;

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

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct NltkScanner {
    engine: Py<PyAny>,
    pages: CharacterPages,
}

type Parts<'py> = Option<Bound<'py, PyList>>;
type Emit<'a> = &'a dyn Fn(&str) -> Result<()>;

impl NltkScanner {
    /// Lists the parts that `split` emits. Returns `None` if the text has a lone surrogate.
    fn parts<'py>(
        &self,
        text: &Bound<'py, PyString>,
        split: impl FnOnce(&str, Characters, &CancellationCheck, Emit) -> Result<()>,
    ) -> PyResult<Parts<'py>> {
        let (py, encoded) =
            (text.py(), if is_ascii(text)? { None } else { Some(text.encode_utf8()) });
        // Asking a string beyond ASCII for its UTF-8 would leave a copy inside it.
        let text = match &encoded {
            None => text.to_str()?,
            Some(Ok(bytes)) => str::from_utf8(bytes.as_bytes())
                .map_err(|error| PyValueError::new_err(error.to_string()))?,
            Some(Err(error)) if error.is_instance_of::<PyUnicodeEncodeError>(py) => {
                return Ok(None);
            }
            Some(Err(error)) => return Err(error.clone_ref(py)),
        };
        let poll = || {
            // Gives other threads a turn.
            py.detach(|| ());
            py.check_signals().map_err(from_python)
        };
        let pool = ThreadPool::new(1, simd(), &poll);
        let (cancel, parts) = (pool.cancellation_check(), PyList::empty(py));
        let characters = self.pages.covering(text, &MainEngine(self.engine.bind(py)), &cancel);
        let emit = |part: &str| {
            decode(py, part.as_bytes()).and_then(|part| parts.append(part)).map_err(from_python)
        };
        split(text, characters.or_raise()?, &cancel, &emit).or_raise()?;
        Ok(Some(parts))
    }
}

#[pymethods]
impl NltkScanner {
    #[new]
    fn new(engine: Bound<PyAny>) -> PyResult<Self> {
        let pages = CharacterPages::new(&MainEngine(&engine)).or_raise()?;
        Ok(Self { engine: engine.unbind(), pages })
    }

    fn words<'py>(
        &self,
        release: (u8, u8, u8),
        sentence: &Bound<'py, PyString>,
    ) -> PyResult<Parts<'py>> {
        self.parts(sentence, |sentence, characters, cancel, emit| {
            WordRules::of_release(release).split(sentence, characters, cancel, emit)
        })
    }

    fn sentences<'py>(
        &self,
        release: (u8, u8, u8),
        text: &Bound<'py, PyString>,
        parameters: Bound<'py, PyAny>,
    ) -> PyResult<Parts<'py>> {
        let (rules, tables) = (SentenceRules::of_release(release), Parameters(parameters));
        self.parts(text, |text, characters, cancel, emit| {
            rules.split(text, characters, &tables, cancel, emit)
        })
    }
}
