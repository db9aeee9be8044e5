//! Steps of NLTK, written to give exactly NLTK's results.

mod characters;
mod punkt;
mod recent;
mod sentences;
mod words;

pub use characters::{CharacterPages, Characters, Engine, Matcher};
pub use punkt::{Case, PunktTables};
pub use recent::RecentTokens;
pub use sentences::SentenceRules;
pub use words::WordRules;
