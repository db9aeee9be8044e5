//! Keeping the spaces in an `.xlsx` file that calamine would drop.
//!
//! It trims each text that lacks `xml:space="preserve"`. openpyxl leaves that mark off a styled run
//! that is only a space, so the words on either side would be joined.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::File;

/// Gives a temporary copy that has the marks, if the file lacks any.
pub fn marked_copy(file: &mut dyn File) -> ZipResult<Option<Box<dyn File>>> {
    let (mut archive, mut lacks_marks) = (ZipArchive::new(file)?, Vec::new());
    for at in 0..archive.len() {
        // A damaged part is left to calamine, which may never need it.
        lacks_marks.push(archive.by_index(at).is_ok_and(|part| {
            let name = String::from_utf8_lossy(part.name_raw()).to_lowercase();
            let has_texts = name.contains("sheet") || name.contains("sharedstrings");
            has_texts && name.ends_with(".xml") && mark(part, &mut io::sink()).unwrap_or(false)
        }));
    }
    if !lacks_marks.contains(&true) {
        return Ok(None);
    }
    let mut copy = ZipWriter::new(BufWriter::new(tempfile::tempfile()?));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (at, is_changed) in lacks_marks.into_iter().enumerate() {
        if is_changed {
            let part = archive.by_index(at)?;
            copy.start_file(String::from_utf8_lossy(part.name_raw()), stored.large_file(true))?;
            mark(part, &mut copy)?;
        } else {
            copy.raw_copy_file(archive.by_index_raw(at)?)?;
        }
    }
    let copy = copy.finish()?.into_inner().map_err(io::IntoInnerError::into_error)?;
    Ok(Some(Box::new(BufReader::new(copy))))
}

/// Copies XML, and marks each text that has an outer space. Returns whether there was one.
fn mark(part: impl Read, copy: &mut impl Write) -> io::Result<bool> {
    let (mut part, mut item) = (BufReader::with_capacity(1 << 16, part), Vec::new());
    let (mut found, mut in_cdata) = (false, false);
    // An item is a tag without its `<`, the text after it, and the next `<`.
    while part.read_until(b'<', &mut item)? > 0 {
        let (tag, rest) = item.split_at(item.iter().position(|&b| b == b'>').unwrap_or(0));
        let is_text = tag == b"t" || (tag.ends_with(b":t") && tag[0] != b'/');
        let text = rest.get(1..rest.len() - 1).unwrap_or_default();
        copy.write_all(tag)?;
        if is_text && !in_cdata && text.trim_ascii().len() < text.len() {
            copy.write_all(br#" xml:space="preserve""#)?;
            found = true;
        }
        copy.write_all(rest)?;
        in_cdata = (in_cdata || item.starts_with(b"![CDATA["))
            && !item.windows(3).any(|bytes| bytes == b"]]>");
        item.clear();
    }
    Ok(found)
}
