//! Reading documents with a stemmer, for which the tests use one that strips a final "s".

use std::collections::HashMap;
use std::sync::Mutex;

use super::*;
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::text::testing::{
    documents, negation, ngrams, random_text, read, sorted, stop_words, string_list, terms,
    terms_of_each, word_analyzer, words,
};
use crate::text::{Analyzer, Reader, Window, WindowConsumer};

const PIECES: &[&str] = &["oaks ", "the ", "oak ", "cafés ", "s ", "not ", "but ", "thes "];

fn stem(words: &StringList) -> Result<StringList> {
    let words = (0..words.len()).map(|at| words.get(at));
    Ok(string_list(words.map(|word| word.strip_suffix(b"s").unwrap_or(word))))
}

fn with_every_option() -> Analyzer {
    let plain = word_analyzer(words(1), 1..=3);
    Analyzer { stop_words: stop_words(&["the"]), negation: negation(), ..plain }
}

fn random_texts(seed: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..60).chain([5000; 6]).map(|len| random_text(&mut random, PIECES, len)).collect()
}

#[test]
fn stemming_comes_after_stop_words_and_before_ngrams() {
    let analyzer = Analyzer { orders: 2..=2, ..with_every_option() };
    let rows = terms_of_each(&analyzer, Some(&stem), &["The oaks not the thes"]);
    assert_eq!(rows, [["oak not", "not NOT_the"]]);
}

#[test]
fn random_texts_match_stemming_each_token() {
    let (texts, unigrams) = (random_texts(16), Analyzer { orders: 1..=1, ..with_every_option() });
    for (found, text) in
        terms_of_each(&with_every_option(), Some(&stem), &texts).into_iter().zip(&texts)
    {
        let stem = |token: &String| token.strip_suffix('s').unwrap_or(token).to_owned();
        let stems = Vec::from_iter(terms(&unigrams, text).iter().map(stem));
        assert_eq!(sorted(found), sorted(ngrams(&stems, 1..=3, " ")), "{text}");
    }
}

#[test]
fn the_host_is_asked_once_for_each_batch_that_has_new_words() {
    let (analyzer, requests) = (with_every_option(), Mutex::new(Vec::new()));
    let recording = |words: &StringList| {
        let asked = Vec::from_iter((0..words.len()).map(|at| words.get(at))).join(&b' ');
        requests.lock().unwrap().push(String::from_utf8(asked).unwrap());
        stem(words)
    };
    let mut reader = Reader::new(&analyzer, Some(&recording)).unwrap();
    for batch in [["the oaks", "not oaks elms"], ["elms", "oaks"], ["oaks firs", ""]] {
        read(&mut reader, &documents(&batch), Simd::best()).unwrap();
    }
    assert_eq!(*requests.lock().unwrap(), ["oaks not elms", "firs"]);
}

#[test]
fn a_key_stands_for_the_same_text_in_every_window() {
    struct KeyChecker(HashMap<u32, Vec<u8>>);
    impl WindowConsumer for KeyChecker {
        fn consume(
            &mut self,
            _: usize,
            window: &Window,
            _: bool,
            _: &CancellationCheck,
        ) -> Result<()> {
            assert_eq!(window.keys.len(), window.units.len());
            for (&key, unit) in window.keys.iter().zip(window.units) {
                let text = unit.of(window.text);
                assert!((key as usize) < window.key_count);
                assert_eq!(self.0.entry(key).or_insert_with(|| text.to_vec()), text);
            }
            Ok(())
        }
    }
    let (analyzer, pool) = (with_every_option(), ThreadPool::for_tests(1));
    let mut reader = Reader::new(&analyzer, Some(&stem)).unwrap();
    let mut checker = KeyChecker(HashMap::new());
    for batch in documents(&random_texts(17)).chunks(7) {
        reader.read(batch, 0, pool.simd, &pool.cancellation_check(), &mut checker).unwrap();
    }
    assert!(checker.0.len() > PIECES.len());
}

#[test]
fn a_stemmer_that_fails_or_loses_a_word_is_an_error() {
    let analyzer = with_every_option();
    let error_of = |rewrite: Rewrite| {
        let mut reader = Reader::new(&analyzer, Some(rewrite)).unwrap();
        let outcome = read(&mut reader, &documents(&["oaks elms"]), Simd::best());
        outcome.err().expect("an error").to_string()
    };
    assert!(error_of(&|_| Ok(string_list(["oak"]))).contains("one form for each word"));
    assert_eq!(error_of(&|_| Err(Error::Host("no such language".into()))), "no such language");
}
