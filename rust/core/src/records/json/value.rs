//! One JSON value in memory, with its numbers as they were typed.

use std::fmt;

use jiter::{Jiter, JiterError, Peek};

use crate::parallel::CancellationCheck;
use crate::records::column::is_utf8;
use crate::records::{BOM, is_same_name, leading};
use crate::{Error, Result, memory};

/// How many lists and objects may lie inside each other. This bounds the depth of the stack.
const DEEPEST: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Null,
    Boolean,
    Whole,
    Fraction,
    String,
    List,
    Object,
}

/// Why a text is not a JSON value.
#[derive(Clone, Debug, PartialEq)]
pub enum SyntaxFault {
    Undecodable,
    TooDeep,
    /// The parser's error, and the number of the character at which it was met, from 1.
    Invalid(String, usize),
}

/// A list's node is followed by its items, and an object's by its keys and values in turn.
#[derive(Clone, Copy)]
struct Node {
    kind: Kind,
    /// A scalar's place in the text of the tree. A list or an object ends before the node `end`.
    start: u32,
    end: u32,
}

enum Stop {
    Syntax(JiterError),
    TooDeep,
    Failed(Error),
}

impl From<JiterError> for Stop {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) type Parsed<T> = std::result::Result<T, SyntaxFault>;

/// Holds the latest value that was parsed, and reuses its memory for the next.
#[derive(Default)]
pub(super) struct Tree {
    nodes: Vec<Node>,
    text: Vec<u8>,
    /// The parser's room for undoing escapes.
    tape: Vec<u8>,
}

impl Tree {
    /// Parses a line that holds one value, and mends its strings if it must.
    pub fn parse(&mut self, line: &[u8], cancel: &CancellationCheck) -> Result<Parsed<Value<'_>>> {
        // Files that were joined have a BOM at the start of each.
        let line = line.strip_prefix(BOM).unwrap_or(line);
        let mut outcome = self.parse_strictly(line, true, cancel)?;
        if outcome.is_err() {
            outcome = match is_utf8(line) {
                true => self.parse_strictly(&mended(line, cancel)?, true, cancel)?,
                false => Err(SyntaxFault::Undecodable),
            };
        }
        Ok(outcome.map(|_| Value { tree: self, at: 0 }))
    }

    /// Parses the value at the start of `text`, and returns where it ends.
    pub fn parse_strictly(
        &mut self,
        text: &[u8],
        is_whole: bool,
        cancel: &CancellationCheck,
    ) -> Result<Parsed<usize>> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::invalid("a record must be less than 4 GiB"));
        }
        self.nodes.clear();
        self.text.clear();
        // The parser could not report a failure to allocate.
        self.tape.clear();
        self.tape.try_reserve(text.len())?;
        let mut parser =
            Jiter::with_tape(text, std::mem::take(&mut self.tape)).with_allow_inf_nan();
        let mut read = || {
            let first = parser.peek()?;
            self.read(&mut parser, first, 0, cancel)?;
            if is_whole {
                parser.finish()?;
            }
            Ok(parser.current_index())
        };
        let outcome = read();
        self.tape = parser.into_tape();
        match outcome {
            Ok(end) => Ok(Ok(end)),
            Err(Stop::Failed(error)) => Err(error),
            Err(Stop::TooDeep) => Ok(Err(SyntaxFault::TooDeep)),
            Err(Stop::Syntax(error)) => {
                let starts = text.iter().take(error.index).filter(|&&byte| byte & 0xc0 != 0x80);
                Ok(Err(SyntaxFault::Invalid(error.error_type.to_string(), starts.count() + 1)))
            }
        }
    }

    fn read(
        &mut self,
        parser: &mut Jiter,
        first: Peek,
        depth: usize,
        cancel: &CancellationCheck,
    ) -> std::result::Result<(), Stop> {
        let (at, written) = (self.nodes.len(), self.text.len());
        match first {
            Peek::Array | Peek::Object if depth == DEEPEST => return Err(Stop::TooDeep),
            Peek::Array => {
                self.push(Kind::List, b"")?;
                let mut next = parser.known_array()?;
                while let Some(item) = next {
                    self.read(parser, item, depth + 1, cancel)?;
                    next = parser.array_step()?;
                }
                self.nodes[at].end = self.nodes.len() as u32;
            }
            Peek::Object => {
                self.push(Kind::Object, b"")?;
                let mut next = parser.known_object()?;
                while let Some(key) = next {
                    self.push(Kind::String, key.as_bytes())?;
                    let value = parser.peek()?;
                    self.read(parser, value, depth + 1, cancel)?;
                    next = parser.next_key()?;
                }
                self.nodes[at].end = self.nodes.len() as u32;
            }
            _ => {
                self.read_scalar(parser, first)?;
                cancel.check(self.text.len() - written)?;
            }
        }
        Ok(cancel.check(20)?)
    }

    fn read_scalar(&mut self, parser: &mut Jiter, first: Peek) -> std::result::Result<(), Stop> {
        let (kind, text): (_, &[u8]) = match first {
            Peek::String => (Kind::String, parser.known_str()?.as_bytes()),
            Peek::Null => parser.known_null().map(|()| (Kind::Null, &[][..]))?,
            Peek::True | Peek::False => {
                (Kind::Boolean, if parser.known_bool(first)? { b"true" } else { b"false" })
            }
            _ => match parser.known_number_bytes(first)? {
                b"-0" => (Kind::Whole, b"0"),
                // pandas writes NaN for a missing value.
                number if !number.last().is_some_and(u8::is_ascii_digit) => (Kind::Null, b""),
                number if number[1..].iter().all(u8::is_ascii_digit) => (Kind::Whole, number),
                number => (Kind::Fraction, number),
            },
        };
        Ok(self.push(kind, text)?)
    }

    #[inline]
    fn push(&mut self, kind: Kind, text: &[u8]) -> Result<()> {
        let start = self.text.len() as u32;
        memory::extend(&mut self.text, text)?;
        memory::push(&mut self.nodes, Node { kind, start, end: self.text.len() as u32 })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    tree: &'a Tree,
    at: usize,
}

impl<'a> Value<'a> {
    pub fn kind(self) -> Kind {
        self.tree.nodes[self.at].kind
    }

    pub fn is_nested(self) -> bool {
        matches!(self.kind(), Kind::List | Kind::Object)
    }

    /// A scalar's text, in UTF-8 and without quotes or escapes.
    pub fn text(self) -> &'a [u8] {
        let Node { start, end, .. } = self.tree.nodes[self.at];
        if self.is_nested() { b"" } else { &self.tree.text[start as usize..end as usize] }
    }

    /// The text of every scalar and key within the value, end to end.
    pub fn all_text(self) -> &'a [u8] {
        let Tree { nodes, text, .. } = self.tree;
        let end = nodes.get(self.end()).map_or(text.len(), |next| next.start as usize);
        &text[nodes[self.at].start as usize..end]
    }

    pub fn as_whole_number(self) -> Option<i64> {
        str::from_utf8(self.text()).ok().filter(|_| self.kind() == Kind::Whole)?.parse().ok()
    }

    fn end(self) -> usize {
        if self.is_nested() { self.tree.nodes[self.at].end as usize } else { self.at + 1 }
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let (mut at, end) = (self.at + 1, self.end());
        std::iter::from_fn(move || {
            (at < end).then_some(Self { at, ..self }).inspect(|child| at = child.end())
        })
    }

    /// The items of a list, or else the value itself.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let is_list = self.kind() == Kind::List;
        self.children().take_while(move |_| is_list).chain((!is_list).then_some(self))
    }

    /// The keys and values of an object. Any other value has none.
    pub fn members(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let mut children = self.children().take_while(move |_| self.kind() == Kind::Object);
        std::iter::from_fn(move || Some((children.next()?.text(), children.next()?)))
    }

    /// The value of a key. If an object has the key twice, the last one counts.
    pub fn get(self, key: &[u8]) -> Option<Self> {
        self.members().filter(|&(own, _)| own == key).last().map(|(_, value)| value)
    }

    /// Follows keys, which match as the names of columns do. Below a null, every key is null.
    pub fn at_path(self, path: &[impl AsRef<str>]) -> Option<Self> {
        path.iter().map(AsRef::as_ref).try_fold(self, |value, key| {
            let is_alike = |own| str::from_utf8(own).is_ok_and(|own| is_same_name(own, key));
            match value.kind() {
                Kind::Null => Some(value),
                _ => value
                    .get(key.as_bytes())
                    .or_else(|| value.get(value.members().find(|&(own, _)| is_alike(own))?.0)),
            }
        })
    }

    /// Writes the value as JSON, with a space after each comma and colon.
    pub fn write(self, out: &mut Vec<u8>) -> Result<()> {
        match self.kind() {
            Kind::Null => memory::extend(out, b"null"),
            Kind::String => write_string(self.text(), out),
            Kind::List | Kind::Object => {
                let is_list = self.kind() == Kind::List;
                memory::push(out, if is_list { b'[' } else { b'{' })?;
                for (at, child) in self.children().enumerate() {
                    if at > 0 {
                        memory::extend(out, if is_list || at % 2 == 0 { b", " } else { b": " })?;
                    }
                    child.write(out)?;
                }
                memory::push(out, if is_list { b']' } else { b'}' })
            }
            _ => memory::extend(out, self.text()),
        }
    }
}

fn write_string(text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    memory::push(out, b'"')?;
    for &byte in text {
        match byte {
            b'"' | b'\\' => memory::extend(out, &[b'\\', byte])?,
            ..b' ' => write_control(byte, out)?,
            _ => memory::push(out, byte)?,
        }
    }
    memory::push(out, b'"')
}

fn write_control(byte: u8, out: &mut Vec<u8>) -> Result<()> {
    match b"\x08\t\n\x0c\r".iter().position(|&short| short == byte) {
        Some(at) => memory::extend(out, &[b'\\', b"btnfr"[at]]),
        None => memory::extend(out, format!("\\u{byte:04x}").as_bytes()),
    }
}

/// Rewrites what real files have in their strings, though the parser refuses it. A control
/// character gets its escape. A lone surrogate, which is half of an emoji, becomes U+FFFD.
///
/// The text must start outside any string, and may be cut off anywhere.
pub(super) fn mended(mut text: &[u8], cancel: &CancellationCheck) -> Result<Vec<u8>> {
    let (mut out, mut is_in_string) = (memory::with_capacity(text.len())?, false);
    while let [byte, ..] = *text {
        let (length, replacement) = match byte {
            b'\\' if is_in_string => mended_escape(text),
            b'"' | b'\\' | ..b' ' => (1, None),
            _ => (leading(text, |byte| !matches!(byte, b'"' | b'\\' | ..b' ')), None),
        };
        let (taken, rest) = text.split_at(length.min(text.len()));
        if is_in_string && byte < b' ' {
            write_control(byte, &mut out)?;
        } else {
            memory::extend(&mut out, replacement.unwrap_or(taken))?;
        }
        (text, is_in_string) = (rest, is_in_string != (byte == b'"'));
        cancel.check(10 + length)?;
    }
    Ok(out)
}

/// Returns the length of the escape at the start of `text`, and what must take its place.
fn mended_escape(text: &[u8]) -> (usize, Option<&'static [u8]>) {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    match (unit(0), unit(6)) {
        (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, None),
        // The text is cut off where the second half may yet come.
        (Some(0xd800..0xdc00), None) if text.len() < 12 && !text.contains(&b'"') => (6, None),
        (Some(0xd800..0xe000), _) => (6, Some(b"\\ufffd")),
        _ => (2, None),
    }
}

/// Shows the start of a value in a message. It is in ASCII, so that it cannot act on a terminal.
#[derive(Debug, PartialEq)]
pub struct Excerpt(String);

impl Excerpt {
    const LENGTH: usize = 40;

    pub(super) fn of(value: Value) -> Result<Self> {
        let mut json = Vec::new();
        value.write(&mut json)?;
        let mut shown = String::new();
        for unit in String::from_utf8_lossy(&json).encode_utf16().take(Self::LENGTH) {
            match u8::try_from(unit) {
                Ok(byte @ b' '..=b'~') => shown.push(byte.into()),
                _ => shown.push_str(&format!("\\u{unit:04x}")),
            }
        }
        shown.truncate(Self::LENGTH);
        Ok(Self(shown))
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
