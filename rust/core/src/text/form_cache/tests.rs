//! Reading documents with a stemmer, for which the tests use one that strips a final "s".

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
fn a_consumer_that_gives_ids_gets_them_in_place_of_the_forms() {
    #[derive(Default)]
    struct Numbering {
        forms: Vec<String>,
        rows: Vec<Vec<String>>,
    }
    impl WindowConsumer for Numbering {
        fn prepare_bundle(&mut self, bundle: &Window, ids: &mut Scratch<u32>) -> Result<()> {
            for unit in bundle.units {
                ids.push(self.forms.len() as u32)?;
                self.forms.push(String::from_utf8(unit.of(bundle.text).to_vec()).unwrap());
            }
            Ok(())
        }

        fn consume(
            &mut self,
            row: usize,
            window: &Window,
            _: bool,
            _: &CancellationCheck,
        ) -> Result<()> {
            self.rows.resize(row + 1, Vec::new());
            let ids = window.ids[..window.owned].iter();
            self.rows[row].extend(ids.map(|&id| self.forms[id as usize].clone()));
            Ok(())
        }
    }
    let (texts, pool) = (random_texts(17), ThreadPool::for_tests(1));
    for negation in [None, negation()] {
        let analyzer = Analyzer { orders: 1..=1, negation, ..with_every_option() };
        let mut reader = Reader::new(&analyzer, Some(&stem)).unwrap();
        let (mut numbering, cancel) = (Numbering::default(), pool.cancellation_check());
        for (first, batch) in (0..).step_by(7).zip(documents(&texts).chunks(7)) {
            reader.read(batch, first, pool.simd, &cancel, &mut numbering).unwrap();
        }
        assert_eq!(numbering.rows, terms_of_each(&analyzer, Some(&stem), &texts));
        assert!(numbering.forms.len() <= 2 * PIECES.len());
    }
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
