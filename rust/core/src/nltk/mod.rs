//! Steps of NLTK, written to give exactly NLTK's results.

mod characters;
mod punkt;
mod sentences;
mod words;

pub use characters::{CharacterPages, Characters, Engine, Matcher};
pub use punkt::{Case, PunktTables};
pub use sentences::SentenceRules;
pub use words::WordRules;
