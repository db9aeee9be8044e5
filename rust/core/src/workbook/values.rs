//! The text of a cell, which depends on neither the locale nor, for most cells, the format.

use std::sync::Arc;

use calamine::{Data, DataRef, ExcelDateTime, ExcelDateTimeType};

const DAY_MILLISECONDS: u64 = 86_400_000;
/// The number of the day after 9999-12-31.
const END_OF_DATES: f64 = 2_958_466.0;
/// The number of 0001-01-01. Excel has no dates before 1900, but other programs write them.
const START_OF_DATES: f64 = -693_593.0;
const DAYS_IN_2000_YEARS: f64 = 730_485.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Number,
    Date,
    Boolean,
    Error,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Number => "number",
            Self::Date => "date",
            Self::Boolean => "boolean",
            Self::Error => "error",
        }
    }
}

#[derive(Clone)]
pub struct Value {
    pub text: String,
    pub kind: Kind,
}

impl Value {
    pub(super) fn of(data: Data, code: Option<&Code>) -> Option<Self> {
        let (text, kind) = match data {
            Data::Empty => return None,
            Data::String(text) => (text, Kind::Text),
            Data::Bool(is_true) => (if is_true { "TRUE" } else { "FALSE" }.into(), Kind::Boolean),
            Data::Error(error) => (error.to_string(), Kind::Error),
            Data::Int(number) => (number.to_string(), Kind::Number),
            Data::Float(number) if !number.is_finite() => ("#NUM!".into(), Kind::Error),
            Data::Float(number) => (number_text(number), Kind::Number),
            Data::DateTime(time) => match serial_time(time) {
                Some(text) => (text, Kind::Date),
                None => return Self::of(Data::Float(time.as_f64()), None),
            },
            Data::DateTimeIso(text) => iso_date(&text).map_or((text, Kind::Text), as_date),
            Data::DurationIso(text) => iso_duration(&text).map_or((text, Kind::Text), as_date),
        };
        Some(match code {
            Some(code) if kind == Kind::Number && text.bytes().all(|b| b.is_ascii_digit()) => {
                Self { text: code.filled_with(&text), kind: Kind::Text }
            }
            _ => Self { text, kind },
        })
    }
}

fn as_date(text: String) -> (String, Kind) {
    (text, Kind::Date)
}

pub(super) fn number_in(data: &DataRef) -> Option<f64> {
    match *data {
        DataRef::Float(number) => Some(number),
        DataRef::Bool(is_true) => Some(is_true.into()),
        DataRef::DateTime(time) => Some(time.as_f64()),
        _ => None,
    }
}

/// A format such as `00000-0000`. It shows a code, whose leading zeros matter.
#[derive(Clone)]
pub(super) struct Code(Arc<str>);

impl Code {
    pub fn of(format: &str) -> Option<Self> {
        let shown = format.replace(['\\', '"'], "");
        let (_, rest) = shown.split_once('0').filter(|(start, _)| is_made_of(start, "-()+ "))?;
        (rest.ends_with('0') && is_made_of(rest, "-() 0")).then(|| Self(shown.into()))
    }

    /// The first place takes the digits that have none of their own.
    fn filled_with(&self, digits: &str) -> String {
        let places = self.0.matches('0').count();
        let padded = "0".repeat(places.saturating_sub(digits.len())) + digits;
        let (mut text, mut start) = (String::new(), 0);
        for (between, end) in self.0.split_terminator('0').zip(padded.len() + 1 - places..) {
            text.extend([between, &padded[start..end]]);
            start = end;
        }
        text
    }
}

fn is_made_of(text: &str, characters: &str) -> bool {
    text.chars().all(|c| characters.contains(c))
}

/// A fraction has the 15 digits that Excel shows. A whole number never has an exponent.
fn number_text(number: f64) -> String {
    if number.fract() == 0.0 {
        // Adding 0 takes the sign from -0.
        return (number + 0.0).to_string();
    }
    let rounded = format!("{number:.14e}").parse().unwrap_or(number);
    match format!("{rounded:e}").split_once("e-") {
        Some((digits, exponent)) if rounded.abs() < 1e-4 => format!("{digits}e-{exponent:0>2}"),
        _ => rounded.to_string(),
    }
}

/// Excel counts days. A number that no calendar has gives `None`.
fn serial_time(time: ExcelDateTime) -> Option<String> {
    let days = time.as_f64();
    if time.is_duration() {
        return duration((days * 86_400.0).round());
    }
    if !(START_OF_DATES..END_OF_DATES).contains(&days) {
        return None;
    }
    // The calendar repeats itself, so an early date is found through a later one.
    let (later, years) = if days < 0.0 { (days + DAYS_IN_2000_YEARS, 2000) } else { (days, 0) };
    let milliseconds = (later * DAY_MILLISECONDS as f64).round() as u64;
    if milliseconds < DAY_MILLISECONDS {
        return Some(clock(milliseconds));
    }
    let from_1904 = |days| ExcelDateTime::new(days, ExcelDateTimeType::DateTime, true);
    let whole = (milliseconds / DAY_MILLISECONDS) as f64;
    let (year, month, day, ..) = match time == from_1904(days) {
        true => from_1904(whole),
        false => ExcelDateTime::new(whole, ExcelDateTimeType::DateTime, false),
    }
    .to_ymd_hms_milli();
    let year = year.checked_sub(years)?;
    Some(moment(&format!("{year:04}-{month:02}-{day:02}"), milliseconds % DAY_MILLISECONDS))
}

fn moment(date: &str, milliseconds: u64) -> String {
    if milliseconds == 0 { date.into() } else { format!("{date} {}", clock(milliseconds)) }
}

fn clock(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    let whole = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match milliseconds % 1000 {
        0 => whole,
        rest => format!("{whole}.{rest:03}"),
    }
}

fn duration(seconds: f64) -> Option<String> {
    let sign = if seconds < 0.0 { "-" } else { "" };
    (seconds.abs() < 1e15)
        .then(|| format!("{sign}{}", clock((seconds.abs() * 1000.0).round() as u64)))
}

/// Reads `2026-03-01T09:30:00`, or either half of it.
fn iso_date(text: &str) -> Option<String> {
    let text = text.trim_end_matches('Z');
    let whole = if text.contains(':') { ("", text) } else { (text, "0") };
    let (date, time) = text.split_once('T').unwrap_or(whole);
    let mut parts = time.split(':').zip([3600.0, 60.0, 1.0]);
    let seconds =
        parts.try_fold(0.0, |sum, (n, unit)| Some(sum + n.parse::<f64>().ok()? * unit))?;
    let milliseconds = ((seconds * 1000.0).round() as u64).min(DAY_MILLISECONDS - 1);
    if date.is_empty() {
        return (!text.is_empty()).then(|| clock(milliseconds));
    }
    (date.len() == 10 && is_made_of(date, "0123456789-")).then(|| moment(date, milliseconds))
}

/// Reads `PT30H15M00S`.
fn iso_duration(text: &str) -> Option<String> {
    let mut rest = text.trim_start_matches('-').strip_prefix('P')?;
    let mut seconds = 0.0;
    for (letter, unit) in [('D', 86_400.0), ('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if let Some((count, after)) = rest.split_once(letter) {
            seconds += count.trim_start_matches('T').parse::<f64>().ok()? * unit;
            rest = after;
        }
    }
    duration(if text.starts_with('-') { -seconds } else { seconds }).filter(|_| rest.is_empty())
}
