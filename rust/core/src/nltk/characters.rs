//! What NLTK's tokenizers need to know about each character, asked of the host a page at a time.
//!
//! Newer releases of NLTK match most rules with the `regex` package and a few with `re`. The two
//! disagree on spaces, digits and letters, so each class says which engine defines it.

use once_cell::race::OnceBox;

use crate::parallel::CancellationCheck;
use crate::text::PAGE_LEN;
use crate::{Result, memory};

#[derive(Clone, Copy)]
pub enum Engine {
    /// The engine that the release of NLTK uses for most rules.
    Main,
    /// Python's `re`.
    Standard,
}

/// The host's regular expressions.
pub trait Matcher {
    /// Returns all matches of `pattern` in `text`, joined together.
    fn matches(&self, engine: Engine, pattern: &str, text: &str) -> Result<String>;
}

#[derive(Clone, Copy)]
pub(super) enum Class {
    Space,
    Digit,
    Word,
    Letter,
    /// The spaces of `re`, which are also those of `str.split` and `str.strip`.
    StandardSpace,
    StandardWord,
}

const PATTERNS: [(Class, Engine, &str); 6] = [
    (Class::Space, Engine::Main, r"\s+"),
    (Class::Digit, Engine::Main, r"\d+"),
    (Class::Word, Engine::Main, r"\w+"),
    (Class::Letter, Engine::Main, r"[^\W\d]+"),
    (Class::StandardSpace, Engine::Standard, r"\s+"),
    (Class::StandardWord, Engine::Standard, r"\w+"),
];

#[derive(Clone, Copy, Default)]
struct Traits {
    classes: u8,
    /// For each engine, the small ASCII letter that matches the character when case is ignored.
    letters: [u8; 2],
}

type Page = [Traits; PAGE_LEN];

fn fetch_page(number: usize, matcher: &dyn Matcher) -> Result<Page> {
    let codes = number * PAGE_LEN..(number + 1) * PAGE_LEN;
    let text: String = codes.filter_map(|code| char::from_u32(code as u32)).collect();
    let mut page = [Traits::default(); PAGE_LEN];
    for (class, engine, pattern) in PATTERNS {
        for member in matcher.matches(engine, pattern, &text)?.chars() {
            page[member as usize % PAGE_LEN].classes |= 1 << class as u8;
        }
    }
    if number == 0 {
        for (code, traits) in (0u8..).zip(&mut page) {
            traits.letters = [code.to_ascii_lowercase(); 2];
        }
        return Ok(page);
    }
    for engine in [Engine::Main, Engine::Standard] {
        let variants = matcher.matches(engine, "(?i)[a-z]", &text)?;
        for letter in ('a'..='z').filter(|_| !variants.is_empty()) {
            for variant in matcher.matches(engine, &format!("(?i){letter}"), &variants)?.chars() {
                page[variant as usize % PAGE_LEN].letters[engine as usize] = letter as u8;
            }
        }
    }
    Ok(page)
}

/// The pages that have been fetched so far. They are published without a lock, because a lock held
/// during a `fork` would never be released in the child.
pub struct CharacterPages {
    ascii: Page,
    others: Vec<OnceBox<Page>>,
}

impl CharacterPages {
    pub fn new(matcher: &dyn Matcher) -> Result<Self> {
        let others = (0..char::MAX as usize / PAGE_LEN + 1).map(|_| OnceBox::new());
        Ok(Self { ascii: fetch_page(0, matcher)?, others: memory::collect(others)? })
    }

    /// Fetches the pages that `text` needs.
    pub fn covering(
        &self,
        text: &str,
        matcher: &dyn Matcher,
        cancel: &CancellationCheck,
    ) -> Result<Characters<'_>> {
        if !text.is_ascii() {
            for character in text.chars() {
                cancel.check(2)?;
                let number = character as usize / PAGE_LEN;
                if number > 0 {
                    self.others[number]
                        .get_or_try_init(|| fetch_page(number, matcher).map(Box::new))?;
                }
            }
        }
        Ok(Characters(self))
    }
}

/// The classes of the characters of one text.
#[derive(Clone, Copy)]
pub struct Characters<'a>(&'a CharacterPages);

impl Characters<'_> {
    #[inline(always)]
    fn traits(self, character: char) -> Traits {
        let (number, place) = (character as usize / PAGE_LEN, character as usize % PAGE_LEN);
        match number {
            0 => self.0.ascii[place],
            _ => self.0.others[number].get().map_or_else(Traits::default, |page| page[place]),
        }
    }

    #[inline(always)]
    pub(super) fn is(self, class: Class, character: char) -> bool {
        self.traits(character).classes >> class as u8 & 1 == 1
    }

    /// The class as a pattern for the methods of `str`.
    #[inline(always)]
    pub(super) fn of(self, class: Class) -> impl Fn(char) -> bool + Copy {
        move |character| self.is(class, character)
    }

    /// What follows `prefix` at the start of `text`, ignoring case. `prefix` is lowercase ASCII.
    #[inline(always)]
    pub(super) fn after<'t>(self, engine: Engine, prefix: &str, text: &'t str) -> Option<&'t str> {
        let mut rest = text.chars();
        for letter in prefix.bytes() {
            if self.traits(rest.next()?).letters[engine as usize] != letter {
                return None;
            }
        }
        Some(rest.as_str())
    }
}
