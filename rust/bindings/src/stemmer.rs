//! The core's stemmers, for Python strings.

use fastbow_core::nltk::{self, Algorithm, PorterMode};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::decode::decode;
use crate::encode::is_ascii;

#[pyclass(frozen, module = "fastbow.core.native")]
pub struct Stemmer(nltk::Stemmer);

#[pymethods]
impl Stemmer {
    /// The algorithm is "snowball", or NLTK's name for a mode of Porter's stemmer.
    #[new]
    fn new(algorithm: &str, exceptions: Vec<Bound<PyString>>) -> PyResult<Self> {
        let algorithm = match algorithm {
            "NLTK_EXTENSIONS" => Algorithm::Porter(PorterMode::Nltk),
            "MARTIN_EXTENSIONS" => Algorithm::Porter(PorterMode::Martin),
            "ORIGINAL_ALGORITHM" => Algorithm::Porter(PorterMode::Original),
            "snowball" => Algorithm::Snowball,
            _ => return Err(PyValueError::new_err(format!("no stemmer is called {algorithm}"))),
        };
        let exceptions = exceptions.iter().filter_map(|word| word.to_str().ok());
        Ok(Self(nltk::Stemmer::new(algorithm, exceptions.map(str::as_bytes))))
    }

    /// Returns `None` for a word that is left to NLTK.
    pub fn stem<'py>(&self, word: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, PyString>>> {
        if !is_ascii(word)? {
            return Ok(None);
        }
        let letters = word.to_str()?.as_bytes();
        match self.0.stem(letters) {
            Some(stem) if *stem == *letters => Ok(Some(word.clone())),
            stem => stem.map(|stem| decode(word.py(), &stem)).transpose(),
        }
    }
}
