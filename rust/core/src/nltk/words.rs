//! The tokens that NLTK's `NLTKWordTokenizer` finds in one sentence.
//!
//! NLTK rewrites a sentence some thirty times, each time putting spaces around something, and then
//! splits it at spaces. Here one scan cuts the sentence into *pieces* at spaces and punctuation,
//! and each piece then loses its clitics and is searched for contractions. Where the order of
//! NLTK's rules shows in the tokens, a comment says so.

use super::characters::{Characters, Class, Engine};
use crate::Result;
use crate::parallel::CancellationCheck;

const OPENING_QUOTE: &str = "``";
const CLOSING_QUOTE: &str = "''";

/// A double quote after one of these opens a quotation.
const OPENERS: [char; 10] = [' ', '(', '[', '{', '<', '«', '“', '‘', '„', '`'];

/// What may stand between a sentence's full stop and its trailing spaces.
const CLOSERS: [char; 10] = [' ', ')', ']', '}', '>', '»', '”', '’', '"', '\''];

/// An apostrophe stays with these letters.
const CLITIC_LETTERS: [&str; 8] = ["s", "t", "m", "d", "n", "re", "ve", "ll"];

/// The two halves of each word that is split wherever it stands, in any case.
const CONTRACTIONS: [(&str, &str); 8] = [
    ("can", "not"),
    ("d", "'ye"),
    ("gim", "me"),
    ("gon", "na"),
    ("got", "ta"),
    ("lem", "me"),
    ("more", "'n"),
    ("wan", "na"),
];

/// The ways in which releases of NLTK differ.
#[derive(Clone, Copy)]
pub struct WordRules {
    /// Whether a clitic is split off before any kind of space, and not only before U+0020.
    spaces_are_alike: bool,
    /// Whether the dashes from U+2012 to U+2015 are tokens.
    splits_long_dashes: bool,
    /// Whether an apostrophe is split from the start of a word. Otherwise it is split from a single
    /// letter that follows it, even inside a word.
    splits_leading_apostrophes: bool,
}

/// Whether a cut is made before or after NLTK's rule for a closing single quote.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Early,
    Late,
}

impl WordRules {
    pub fn of_release(release: (u8, u8, u8)) -> Self {
        Self {
            spaces_are_alike: release >= (3, 9, 1),
            splits_long_dashes: release >= (3, 9, 3),
            splits_leading_apostrophes: release >= (3, 10, 1),
        }
    }

    /// Calls `emit` with each token of `sentence`.
    pub fn split(
        self,
        sentence: &str,
        characters: Characters,
        cancel: &CancellationCheck,
        emit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        Scanner { rules: self, text: sentence, characters, cancel, emit, piece_start: 0 }.run()
    }
}

struct Scanner<'a, F> {
    rules: WordRules,
    text: &'a str,
    characters: Characters<'a>,
    cancel: &'a CancellationCheck<'a>,
    emit: F,
    piece_start: usize,
}

impl<F: FnMut(&str) -> Result<()>> Scanner<'_, F> {
    fn run(mut self) -> Result<()> {
        let (text, full_stop) = (self.text, self.full_stop());
        let mut at = 0;
        loop {
            let plain = plain_len(&text.as_bytes()[at..]);
            let is_all_plain = at == self.piece_start && plain > 0;
            at += plain;
            self.cancel.check(32 + plain)?;
            if is_all_plain && text.as_bytes().get(at) == Some(&b' ') {
                self.plain_word(&text[self.piece_start..at])?;
                at += 1;
                self.piece_start = at;
                continue;
            }
            let rest = &text[at..];
            let Some(character) = rest.chars().next() else { return self.cut(at, Cut::Late) };
            let one = &rest[..character.len_utf8()];
            let is_doubled = || rest[one.len()..].starts_with(character);
            at = match character {
                ' ' => self.skip(at, 1, Cut::Early)?,
                '"' => self.double_quote(at, 1)?,
                '\'' if is_doubled() => self.double_quote(at, 2)?,
                '\'' if self.apostrophe_stands_apart(at) => self.skip(at + 1, 0, Cut::Early)?,
                '`' if is_doubled() => self.token(at, &rest[..2], Cut::Early)?,
                '-' if is_doubled() => self.token(at, &rest[..2], Cut::Late)?,
                '.' if is_doubled() => {
                    let dots = rest.len() - rest.trim_start_matches('.').len();
                    self.token(at, &rest[..dots], Cut::Early)?
                }
                '.' if full_stop == Some(at) => self.token(at, one, Cut::Early)?,
                ',' | ':' if !rest[1..].starts_with(self.characters.of(Class::Digit)) => {
                    // NLTK's rule uses up the next character, so a second mark joins what follows.
                    self.token(at, one, Cut::Early)?
                        + usize::from(rest[1..].starts_with([',', ':']))
                }
                '`' | '«' | '“' | '‘' | '„' | ';' | '@' | '#' | '$' | '%' | '&' | '?' | '!' => {
                    self.token(at, one, Cut::Early)?
                }
                '\u{2012}'..='\u{2015}' if self.rules.splits_long_dashes => {
                    self.token(at, one, Cut::Early)?
                }
                '*' | '(' | ')' | '[' | ']' | '{' | '}' | '<' | '>' | '»' | '”' | '’' => {
                    self.token(at, one, Cut::Late)?
                }
                _ if self.rules.spaces_are_alike && self.characters.is(Class::Space, character) => {
                    self.skip(at, one.len(), Cut::Late)?
                }
                _ => at + one.len(),
            };
        }
    }

    /// The place of the period that ends the sentence, which is the only one that is a token.
    fn full_stop(&self) -> Option<usize> {
        let trimmed = self.text.trim_end_matches(self.characters.of(Class::Space));
        let before = trimmed.trim_end_matches(CLOSERS).strip_suffix('.')?;
        let closers = &trimmed[before.len() + 1..];
        let opens_a_quote = closers.contains(" \"") || closers.contains(" ''");
        (!before.is_empty() && !opens_a_quote).then_some(before.len())
    }

    fn apostrophe_stands_apart(&self, at: usize) -> bool {
        let (after, is_word) = (&self.text[at + 1..], self.characters.of(Class::Word));
        let mut after_clitics = CLITIC_LETTERS
            .iter()
            .filter_map(|letters| self.characters.after(Engine::Main, letters, after));
        let Some(after_letter) = after.strip_prefix(is_word) else { return false };
        if self.rules.splits_leading_apostrophes {
            !self.text[..at].ends_with(is_word)
                && after_clitics.all(|rest| rest.starts_with(is_word))
        } else {
            !after_letter.starts_with(is_word) && after_clitics.next().is_none()
        }
    }

    fn double_quote(&mut self, at: usize, len: usize) -> Result<usize> {
        let before = &self.text[..at];
        let opens = before.ends_with(OPENERS) || before == "\"" || (at, len) == (0, 1);
        let end = self.skip(at, len, Cut::Late)?;
        (self.emit)(if opens { OPENING_QUOTE } else { CLOSING_QUOTE }).map(|()| end)
    }

    /// Ends the piece, and emits the `token` that stands at `at`. Returns where the next one starts.
    fn token(&mut self, at: usize, token: &str, cut: Cut) -> Result<usize> {
        let end = self.skip(at, token.len(), cut)?;
        (self.emit)(token).map(|()| end)
    }

    /// Ends the piece, and starts the next one `len` bytes later.
    fn skip(&mut self, at: usize, len: usize, cut: Cut) -> Result<usize> {
        self.cut(at, cut)?;
        self.piece_start = at + len;
        Ok(self.piece_start)
    }

    /// Emits the tokens of the piece that ends at `at`.
    fn cut(&mut self, at: usize, cut: Cut) -> Result<()> {
        let piece = &self.text[self.piece_start..at];
        if piece.is_empty() {
            return Ok(());
        }
        if plain_len(piece.as_bytes()) == piece.len() {
            return self.plain_word(piece);
        }
        if !piece.contains('\'') {
            return self.split_contractions(piece);
        }
        let (piece, quote) = split_ending(piece, if cut == Cut::Early { &["'"] } else { &[] });
        let (piece, short) = split_ending(piece, &["'s", "'S", "'m", "'M", "'d", "'D", "'"]);
        let (piece, long) =
            split_ending(piece, &["n't", "N'T", "'ll", "'LL", "'re", "'RE", "'ve", "'VE"]);
        self.split_contractions(piece)?;
        [long, short, quote].into_iter().flatten().try_for_each(&mut self.emit)
    }

    /// Emits a piece of ASCII letters and digits. Any contraction among those has five or six.
    #[inline(always)]
    fn plain_word(&mut self, word: &str) -> Result<()> {
        // These tests are not short-circuited, since the length alone is hard to predict.
        let may_split = matches!(word.len(), 5 | 6)
            & matches!(word.as_bytes()[word.len() - 1] | 0x20, b'a' | b'e' | b't')
            & matches!(word.as_bytes()[0] | 0x20, b'c' | b'g' | b'l' | b'w');
        if may_split && let Some(halves) = self.contraction_at(word) {
            return halves.into_iter().try_for_each(&mut self.emit);
        }
        (self.emit)(word)
    }

    fn split_contractions(&mut self, piece: &str) -> Result<()> {
        let (mut done, mut is_in_word) = (0, false);
        for (at, character) in piece.char_indices() {
            self.cancel.check(4)?;
            if !is_in_word && let Some([first, second]) = self.contraction_at(&piece[at..]) {
                self.split_remainder(&piece[done..at])?;
                (self.emit)(first)?;
                (self.emit)(second)?;
                done = at + first.len() + second.len();
            }
            is_in_word = self.characters.is(Class::StandardWord, character);
        }
        self.split_remainder(&piece[done..])
    }

    /// The halves of the contraction that `text` starts with.
    #[inline]
    fn contraction_at<'t>(&self, text: &'t str) -> Option<[&'t str; 2]> {
        CONTRACTIONS.iter().find_map(|&(first, second)| {
            let (halves, rest) = self.two_halves(first, second, text)?;
            let is_spaced =
                rest.is_empty() || rest.starts_with(self.characters.of(Class::StandardSpace));
            (first != "wan" || is_spaced).then_some(halves)
        })
    }

    /// Matches a whole word at the start of `text`. Returns its halves and what follows them.
    #[inline(always)]
    fn two_halves<'t>(
        &self,
        first: &str,
        second: &str,
        text: &'t str,
    ) -> Option<([&'t str; 2], &'t str)> {
        let middle = self.characters.after(Engine::Standard, first, text)?;
        let rest = self.characters.after(Engine::Standard, second, middle)?;
        let halves = [&text[..text.len() - middle.len()], &middle[..middle.len() - rest.len()]];
        (!rest.starts_with(self.characters.of(Class::StandardWord))).then_some((halves, rest))
    }

    /// Emits text that holds no contraction, except that it may start with 'tis and then 'twas.
    fn split_remainder(&mut self, mut text: &str) -> Result<()> {
        for verb in ["is", "was"] {
            if let Some((halves, rest)) = self.two_halves("'t", verb, text) {
                halves.into_iter().try_for_each(&mut self.emit)?;
                text = rest;
            }
        }
        // A piece can still hold spaces that NLTK's rules did not take for spaces.
        let words = text.split(self.characters.of(Class::StandardSpace));
        words.filter(|word| !word.is_empty()).try_for_each(|word| {
            self.cancel.check(32)?;
            (self.emit)(word)
        })
    }
}

/// The number of ASCII letters and digits at the start of `text`, found eight at a time.
#[inline(always)]
fn plain_len(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xFF;
    // Sets the top bit of each seven-bit byte that lies in the range.
    let within = |bytes: u64, low: u8, high: u8| {
        (bytes + ONES * u64::from(0x80 - low)) & !(bytes + ONES * u64::from(0x7F - high))
    };
    let (blocks, rest) = text.as_chunks::<8>();
    for (number, &block) in blocks.iter().enumerate() {
        let block = u64::from_le_bytes(block);
        let low = block & (ONES * 0x7F);
        let plain = (within(low | (ONES * 0x20), b'a', b'z') | within(low, b'0', b'9')) & !block;
        let others = !plain & (ONES * 0x80);
        if others != 0 {
            return 8 * number + others.trailing_zeros() as usize / 8;
        }
    }
    8 * blocks.len() + rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count()
}

/// Splits off one of `endings`, unless nothing or an apostrophe stands before it.
#[inline(always)]
fn split_ending<'t>(piece: &'t str, endings: &[&'t str]) -> (&'t str, Option<&'t str>) {
    let split =
        endings.iter().find_map(|&ending| Some((piece.strip_suffix(ending)?, Some(ending))));
    split.filter(|(stem, _)| !stem.is_empty() && !stem.ends_with('\'')).unwrap_or((piece, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_run_ends_at_any_other_byte_in_any_place() {
        for (byte, at) in (0..=u8::MAX).flat_map(|byte| (0..19).map(move |at| (byte, at))) {
            let mut text = *b"azAZ09mM5azAZ09mM5q";
            text[at] = byte;
            assert_eq!(plain_len(&text), if byte.is_ascii_alphanumeric() { 19 } else { at });
        }
    }
}
