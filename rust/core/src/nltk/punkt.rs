//! Deciding whether a sentence ends within a few words, as NLTK does.
//!
//! The method is Punkt, by Kiss and Strunk (2006). It rests on tables that were learned from a
//! corpus. They stay with the host and are consulted for each decision, so that a program which
//! edits them is obeyed at once.

use super::characters::{Characters, Class};
use super::sentences::SentenceRules;
use crate::parallel::CancellationCheck;
use crate::{Result, memory};

/// The name under which the tables hold every number.
const NUMBER: &str = "##number##";

// The bits of `PunktTables::spellings`. Each case has three: at the start of a sentence, inside
// one, and in a place that could be either.
const CAPITAL_ANYWHERE: u32 = 0b000_1110;
const CAPITAL_INSIDE: u32 = 0b000_0100;
const SMALL_ANYWHERE: u32 = 0b111_0000;
const SMALL_AT_START: u32 = 0b001_0000;

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Capital,
    Small,
    Neither,
}

/// A language's tables, whose words are lowercase, and the host's notion of case beyond ASCII.
pub trait PunktTables {
    fn is_abbreviation(&self, word: &str) -> Result<bool>;
    /// Whether the two words often stand together with a period between them.
    fn is_collocation(&self, first: &str, second: &str) -> Result<bool>;
    fn often_starts_sentences(&self, word: &str) -> Result<bool>;
    /// A bit for each case and place in which the word was seen.
    fn spellings(&self, word: &str) -> Result<u32>;
    fn lowercase(&self, word: &str) -> Result<String>;
    fn case(&self, character: char) -> Result<Case>;
}

/// What a token is taken for before its neighbour is looked at.
#[derive(Clone, Copy, PartialEq)]
enum Guess {
    End,
    /// An abbreviation or an ellipsis.
    Shortening,
    Other,
}

#[derive(Clone, Copy)]
struct Token<'t> {
    text: &'t str,
    guess: Guess,
}

pub(super) fn is_curly_quote(character: char) -> bool {
    matches!(character, '‘' | '’' | '“' | '”' | '«' | '»')
}

pub(super) struct Punkt<'a> {
    pub rules: SentenceRules,
    pub characters: Characters<'a>,
    pub tables: &'a dyn PunktTables,
    pub cancel: &'a CancellationCheck<'a>,
}

impl Punkt<'_> {
    /// Whether any token of `context` but the last ends a sentence.
    pub fn holds_an_end(&self, context: &str) -> Result<bool> {
        let is_blank = |line: &str| line.chars().all(self.characters.of(Class::StandardSpace));
        let mut previous = None;
        for mut line in context.split('\n').filter(|line| !is_blank(line)) {
            while let Some(text) = self.take_token(&mut line)? {
                let token = Token { text, guess: self.guess(text)? };
                if let Some(previous) = previous.replace(token)
                    && self.ends_between(previous, token)?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub fn is_never_in_a_word(&self, character: char) -> bool {
        matches!(
            character,
            '?' | '!' | '(' | ')' | '[' | ']' | '{' | '}' | '"' | '\'' | ';' | ':' | '*' | '@'
        ) || self.rules.knows_curly_quotes && is_curly_quote(character)
    }

    /// Removes the first token from `line`. These tokens keep their periods.
    fn take_token<'t>(&self, line: &mut &'t str) -> Result<Option<&'t str>> {
        let text = line.trim_start_matches(self.characters.of(Class::Space));
        let Some(first) = text.chars().next() else { return Ok(None) };
        let mut rest = &text[first.len_utf8()..];
        if let Some(after) = self.after_dashes_or_dots(text) {
            rest = after;
        } else if !"()[]{}\"`:;&#*@-,".contains(first) {
            while !self.ends_a_word(rest.strip_prefix(',').unwrap_or(rest)) {
                self.cancel.check(8)?;
                rest = rest.strip_prefix(|_| true).unwrap_or_default();
            }
        }
        self.cancel.check(200)?;
        *line = rest;
        Ok(Some(&text[..text.len() - rest.len()]))
    }

    #[inline]
    fn ends_a_word(&self, rest: &str) -> bool {
        rest.chars().next().is_none_or(|next| match next {
            '-' | '.' => self.after_dashes_or_dots(rest).is_some(),
            _ => self.characters.is(Class::Space, next) || self.is_never_in_a_word(next),
        })
    }

    /// What follows a run of hyphens, a run of periods, or three or more spaced periods.
    fn after_dashes_or_dots<'t>(&self, text: &'t str) -> Option<&'t str> {
        match text.as_bytes() {
            [b'-', b'-', ..] => Some(text.trim_start_matches('-')),
            [b'.', b'.', ..] => Some(text.trim_start_matches('.')),
            _ => {
                let is_space = self.characters.of(Class::Space);
                let next = |rest: &&'t str| rest.strip_prefix(is_space)?.strip_prefix('.');
                std::iter::successors(text.strip_prefix('.'), next).skip(2).last()
            }
        }
    }

    fn guess(&self, token: &str) -> Result<Guess> {
        if matches!(token, "." | "?" | "!") {
            return Ok(Guess::End);
        }
        let Some(stem) = token.strip_suffix('.') else { return Ok(Guess::Other) };
        if stem.ends_with('.') {
            let is_ellipsis = stem.bytes().all(|byte| byte == b'.');
            return Ok(if is_ellipsis { Guess::Shortening } else { Guess::Other });
        }
        let word = self.lowercase(stem)?;
        let mut is_known = self.tables.is_abbreviation(&word)?;
        if !is_known && let Some((_, last_part)) = word.rsplit_once('-') {
            is_known = self.tables.is_abbreviation(last_part)?;
        }
        Ok(if is_known { Guess::Shortening } else { Guess::End })
    }

    fn ends_between(&self, token: Token, next: Token) -> Result<bool> {
        let Some(stem) = token.text.strip_suffix('.') else { return Ok(token.guess == Guess::End) };
        let word = self.entry(token.text, true)?;
        let next_word = self.entry(next.text, next.guess == Guess::End)?;
        if self.tables.is_collocation(&word, &next_word)? {
            return Ok(false);
        }
        let is_initial = stem.strip_prefix(self.characters.of(Class::Letter)) == Some("");
        let may_become_an_end = token.guess == Guess::Shortening && !is_initial;
        let may_be_no_end = token.guess == Guess::End && (is_initial || word == NUMBER);
        if !may_become_an_end && !may_be_no_end {
            return Ok(token.guess == Guess::End);
        }
        if matches!(next.text, ";" | ":" | "," | "." | "!" | "?") {
            return Ok(false);
        }
        let spellings = self.tables.spellings(&next_word)?;
        let was_seen = |bits| spellings & bits != 0;
        Ok(match (self.first_case(next.text)?, may_become_an_end) {
            (Case::Capital, true) => {
                was_seen(SMALL_ANYWHERE) && !was_seen(CAPITAL_INSIDE)
                    || self.tables.often_starts_sentences(&next_word)?
            }
            (_, true) => false,
            // After an initial, a word that is always capitalised is taken for a name.
            (Case::Capital, false) => !is_initial || was_seen(SMALL_ANYWHERE),
            (Case::Small, false) => was_seen(SMALL_AT_START) && !was_seen(CAPITAL_ANYWHERE),
            (Case::Neither, false) => true,
        })
    }

    /// The token as the tables spell it.
    fn entry(&self, token: &str, drops_period: bool) -> Result<String> {
        let is_digit = self.characters.of(Class::Digit);
        let unsigned = token.strip_prefix('-').unwrap_or(token);
        let digits = unsigned.strip_prefix(['.', ',']).unwrap_or(unsigned);
        if digits.starts_with(is_digit) && digits.chars().all(|c| is_digit(c) || ",.-".contains(c))
        {
            return Ok(NUMBER.into());
        }
        let stem = token.strip_suffix('.').filter(|stem| drops_period && !stem.is_empty());
        self.lowercase(stem.unwrap_or(token))
    }

    fn lowercase(&self, word: &str) -> Result<String> {
        if !word.is_ascii() {
            return self.tables.lowercase(word);
        }
        let mut lowered = memory::string(word)?;
        lowered.make_ascii_lowercase();
        Ok(lowered)
    }

    fn first_case(&self, token: &str) -> Result<Case> {
        match token.chars().next() {
            Some('A'..='Z') => Ok(Case::Capital),
            Some('a'..='z') => Ok(Case::Small),
            Some(first) if !first.is_ascii() => self.tables.case(first),
            _ => Ok(Case::Neither),
        }
    }
}
