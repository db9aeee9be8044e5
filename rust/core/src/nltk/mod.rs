//! Steps of NLTK, written to give exactly NLTK's results.

mod characters;
mod letters;
mod porter;
mod punkt;
mod recent;
mod sentences;
mod snowball;
mod stemmer;
mod words;

pub use characters::{CharacterPages, Characters, Engine, Matcher};
pub use letters::Letters;
pub use porter::PorterMode;
pub use punkt::{Case, PunktTables};
pub use recent::RecentTokens;
pub use sentences::SentenceRules;
pub use stemmer::{Algorithm, Stemmer};
pub use words::WordRules;
