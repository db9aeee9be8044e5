//! Normalising is compared with the standard library's lowercasing of the whole text.

use super::*;
use crate::parallel::ThreadPool;
use crate::text::testing::{Tables, random_text, symbol};
use crate::text::{CharacterSource, Mapping};

const PIECES: &[&str] = &[
    "a", "Z", " ", "@[", ".", "É", "\u{301}", "Σ", "İ", "Ⱥ", "ﬃ", "㍿", "中", "𐐀", "\u{A0}", "\0",
];

fn normalize(document: Document, alphabet: &Alphabet) -> Result<Normalized> {
    let (pool, mut normalized) = (ThreadPool::for_tests(1), Normalized::default());
    normalized.read(document, alphabet, Simd::best(), &pool.cancellation_check())?;
    Ok(normalized)
}

fn error_of(document: Document, alphabet: &Alphabet) -> String {
    normalize(document, alphabet).err().expect("an error").to_string()
}

fn assert_holds(normalized: &Normalized, expected: &str) {
    let symbols = expected.chars().flat_map(|c| std::iter::repeat_n(symbol(c), c.len_utf8()));
    assert_eq!(str::from_utf8(&normalized.text()[..normalized.len()]), Ok(expected));
    assert_eq!(normalized.symbols()[..normalized.len()], Vec::from_iter(symbols), "{expected:?}");
    assert_eq!(normalized.text()[normalized.len()], b' ');
    assert!(normalized.text().len() >= normalized.len() + PADDING);
}

#[test]
fn text_and_symbols_match_the_standard_library() {
    let (mut random, pool) = (fastrand::Rng::with_seed(11), ThreadPool::for_tests(1));
    // One buffer serves every round, so that leftovers from an earlier document would show.
    let (mut normalized, cancel) = (Normalized::default(), pool.cancellation_check());
    for (lowercase, strip_accents) in [(false, false), (true, false), (false, true), (true, true)] {
        let tables = Tables { lowercase, strip_accents };
        let alphabet = tables.alphabet();
        for len in (0..70).chain(CHUNK - 4..CHUNK + 4).chain([3 * CHUNK; 8]) {
            let text = random_text(&mut random, PIECES, len);
            let code_points: Vec<u32> = text.chars().map(u32::from).collect();
            for document in [Document::Utf8(text.as_bytes()), Document::CodePoints(&code_points)] {
                for simd in Simd::available() {
                    normalized.read(document, &alphabet, simd, &cancel).unwrap();
                    assert_holds(&normalized, &tables.normalize(&text));
                    assert!(!normalized.has_surrogates);
                }
            }
        }
    }
}

#[test]
fn a_capital_sigma_is_final_only_at_the_end_of_a_word() {
    let normalized =
        normalize(Document::Utf8("ΟΔΟΣ ΣΟΣ. Σ Α'Σ ΑΣ'Α".as_bytes()), &Tables::LOWERCASE.alphabet());
    assert_holds(&normalized.unwrap(), "οδος σος. σ α'ς ασ'α");
}

#[test]
fn a_long_text_is_cut_where_no_sigma_notices() {
    let alphabet = Tables::LOWERCASE.alphabet();
    let unbroken = ["ΑΣ", &"'".repeat(2 * PIECE), "Α"].concat();
    let near_a_cut = (0..14).map(|shift| "Я".repeat(PIECE - shift) + "Σ''Α Α''Σ ΑΣ Σ");
    for text in near_a_cut.chain([unbroken]) {
        let code_points: Vec<u32> = text.chars().map(u32::from).collect();
        let normalized = normalize(Document::Long(&code_points), &alphabet).unwrap();
        assert!(normalized.text()[..normalized.len()] == *text.to_lowercase().as_bytes());
    }
}

#[test]
fn a_character_may_straddle_two_chunks() {
    let alphabet = Tables::LOWERCASE.alphabet();
    for before in CHUNK - 5..=CHUNK {
        let text = "A".repeat(before) + "𐐀É𐐀Z";
        let normalized = normalize(Document::Utf8(text.as_bytes()), &alphabet).unwrap();
        assert_holds(&normalized, &text.to_lowercase());
    }
}

#[test]
fn ascii_and_other_documents_can_be_joined_in_any_order() {
    let (alphabet, pool) = (Tables::LOWERCASE.alphabet(), ThreadPool::for_tests(1));
    let mut joined = Normalized::default();
    joined.clear();
    for text in ["One", "CAFÉ", "", "Two"] {
        let document = Document::Utf8(text.as_bytes());
        joined.append(document, &alphabet, Simd::best(), &pool.cancellation_check()).unwrap();
        joined.append_space().unwrap();
    }
    joined.pad().unwrap();
    assert_holds(&joined, "one café  two ");
}

#[test]
fn a_lone_surrogate_is_kept_and_reported() {
    let document = Document::CodePoints(&[0x41, 0xD800, 0x42]);
    let normalized = normalize(document, &Tables::LOWERCASE.alphabet()).unwrap();
    assert_eq!(&normalized.text()[..normalized.len()], b"a\xED\xA0\x80b");
    assert!(normalized.has_surrogates);
}

#[test]
fn what_is_not_text_is_refused() {
    let alphabet = Tables::LOWERCASE.alphabet();
    let faults: [&[u8]; 5] = [b"\x80", b"\xC3", b"\xC0\xAF", b"\xED\xA0\x80", b"\xF4\x90\x80\x80"];
    for fault in faults {
        for before in [0, 1, CHUNK + 1] {
            let bytes = [&vec![b'a'; before], fault].concat();
            assert!(error_of(Document::Utf8(&bytes), &alphabet).starts_with("is not UTF-8"));
        }
    }
    assert!(error_of(Document::CodePoints(&[0x11_0000]), &alphabet).contains("beyond U+10FFFF"));
}

#[test]
fn an_incomplete_table_from_the_host_is_an_error() {
    struct Truncated;
    impl CharacterSource for Truncated {
        fn mapping(&self, first: u32) -> Result<Mapping> {
            let mut mapping = Tables::LOWERCASE.mapping(first)?;
            mapping.text.pop();
            Ok(mapping)
        }

        fn casing(&self, first: u32) -> Result<Vec<u8>> {
            Tables::LOWERCASE.casing(first)
        }
    }
    let alphabet = Alphabet::new(true, Box::new(Truncated));
    assert!(error_of(Document::Utf8("é".as_bytes()), &alphabet).contains("incomplete"));
}
