//! One document on each line, alone or with fastText's labels.

use memchr::{memchr_iter, memmem};

use super::column::is_utf8;
use super::{Block, Columns, StringColumn, is_blank, is_space, leading, without_returns};
use crate::parallel::CancellationCheck;
use crate::{Error, Result, memory};

pub fn count_lines(data: &[u8]) -> usize {
    memchr_iter(b'\n', data).count()
}

/// Yields each line without its ending, and its number.
pub(super) fn lines(block: Block<'_>) -> impl Iterator<Item = (&[u8], usize)> {
    let mut start = 0;
    let line = move |end| without_returns(&block.data[std::mem::replace(&mut start, end + 1)..end]);
    memchr_iter(b'\n', block.data).map(line).zip(block.line..)
}

/// Reads a document from every line, blank or not.
pub fn read_lines(block: Block, cancel: &CancellationCheck) -> Result<Columns> {
    let mut columns = Columns::with_capacity(block.data.len())?;
    for (text, line) in lines(block) {
        columns.push_text(text, line)?;
        cancel.check(10 + text.len())?;
    }
    Ok(columns)
}

/// Reads a document from every line that is not blank. Each word that starts with the prefix is a
/// label, and the rest is the text.
pub fn read_fasttext(block: Block, prefix: &[u8], cancel: &CancellationCheck) -> Result<Columns> {
    let mut columns = Columns::with_capacity(block.data.len())?;
    let (mut labels, mut offsets) = (StringColumn::with_capacity(0)?, vec![0]);
    let prefixes = memmem::Finder::new(prefix);
    for (text, line) in lines(block) {
        cancel.check(10 + text.len())?;
        if is_blank(text) {
            continue;
        }
        let is_valid = is_utf8(text);
        let (text, mut copied) = (if is_valid { text } else { &[] }, 0);
        for at in prefixes.find_iter(text).filter(|&at| at == 0 || is_space(text[at - 1])) {
            let start = at + prefix.len();
            let end = start + leading(&text[start..], |byte| !is_space(byte));
            if end > start {
                columns.texts.write(&text[copied..at])?;
                labels.write(&text[start..end])?;
                labels.end_string()?;
                copied = end + leading(&text[end..], |byte| matches!(byte, b' ' | b'\t'));
            }
            cancel.check(30)?;
        }
        columns.texts.write(&text[copied..])?;
        columns.texts.end_string()?;
        let count = i32::try_from(labels.rows()).map_err(|_| Error::invalid("too many labels"))?;
        memory::push(&mut offsets, count)?;
        columns.end_row(line, is_valid)?;
    }
    Ok(Columns { labels: Some(labels), label_offsets: Some(offsets), ..columns })
}
