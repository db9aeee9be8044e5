//! Features whose columns come from the hashing trick, exactly as in scikit-learn's
//! `FeatureHasher`.

use super::sorting_counter::SortingCounter;
use super::{CountMatrix, Counting, Features, Pass, murmur};
use crate::memory::Scratch;
use crate::parallel::CancellationCheck;
use crate::simd::Simd;
use crate::sparse::Entry;
use crate::text::{NgramWriter, Window, first_surrogate};
use crate::{Error, Result};

pub struct HashedFeatures {
    width: u32,
    is_signed: bool,
    simd: Simd,
    ngram_writer: NgramWriter,
    keys: Scratch<u32>,
}

impl HashedFeatures {
    pub fn new(width: u32, is_signed: bool, simd: Simd) -> Result<Self> {
        if !(1..=i32::MAX as u32).contains(&width) {
            return Err(Error::invalid(format!(
                "n_features must be from 1 to 2,147,483,647, not {width}."
            )));
        }
        Ok(Self {
            width,
            is_signed,
            simd,
            ngram_writer: NgramWriter::default(),
            keys: Scratch::default(),
        })
    }
}

impl Features for HashedFeatures {
    fn for_new_thread(&self) -> Result<Self> {
        Self::new(self.width, self.is_signed, self.simd)
    }

    fn counter(&self, simd: Simd) -> SortingCounter {
        SortingCounter::new(simd, true, u32::MAX)
    }

    fn add(
        &mut self,
        window: &Window,
        row: &mut SortingCounter,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        let (width, sign_bit) = (self.width, u32::from(self.is_signed));
        self.ngram_writer.write(window, |text, terms| {
            if window.has_surrogates
                && let Some(code_point) =
                    terms.iter().find_map(|term| first_surrogate(term.of(text)))
            {
                return Err(Error::Surrogate { row: 0, code_point });
            }
            let keys = self.keys.reset(terms.len())?;
            self.simd.run(
                #[inline(always)]
                || {
                    murmur::hash_all(text, terms, keys);
                    let key = |hash: u32, column: u32| column << 1 | hash >> 31 & sign_bit;
                    let size = |hash: u32| (hash as i32).unsigned_abs();
                    if width.is_power_of_two() {
                        keys.iter_mut()
                            .for_each(|hash| *hash = key(*hash, size(*hash) & (width - 1)));
                    } else {
                        keys.iter_mut().for_each(|hash| *hash = key(*hash, size(*hash) % width));
                    }
                },
            );
            cancel.check(8 * terms.len() * window.orders.start())?;
            row.add(keys)
        })
    }

    fn finish_row(&mut self, _number: usize, _: &[Entry]) -> Result<bool> {
        Ok(true)
    }
}

impl Pass<'_, Counting<HashedFeatures>> {
    pub fn finish(self) -> CountMatrix {
        CountMatrix::new(self.into_parts().map(|(_, rows)| rows).collect())
    }
}
