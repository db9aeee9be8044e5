//! Scoring each document with a linear model as soon as it is counted, so that no matrix is built.

use super::count_matrix::unzip;
use super::sorting_counter::SortingCounter;
use super::{Counting, Features, Pass, Weighting};
use crate::Result;
use crate::memory::Scratch;
use crate::parallel::CancellationCheck;
use crate::score::{LinearModel, RoundedWeights};
use crate::simd::Simd;
use crate::sparse::{Entry, Float, RowBlocks, RowWriter};
use crate::text::Window;

/// The settings that turn a row of counts into class scores.
#[derive(Clone, Copy)]
pub struct RowScorer<'a, T> {
    pub binary: bool,
    pub weighting: Weighting<'a, T>,
    /// If set, each weighted value becomes 1 if it is above this threshold, and 0 otherwise.
    pub binarize: Option<f64>,
    pub model: LinearModel<'a>,
    /// If set, only each row's best class need be right, and these weights settle it where they can.
    /// Values must then be plain counts, and keys either columns or to be ignored.
    pub rounded: Option<&'a RoundedWeights>,
    pub simd: Simd,
}

/// Wraps other features, and stores each row's scores in place of its counts.
pub struct ScoredFeatures<'a, F, T> {
    features: F,
    scorer: RowScorer<'a, T>,
    columns: Scratch<u32>,
    values: Scratch<T>,
    scores: Scratch<f64>,
    rows: RowWriter<f64>,
}

impl<'a, F, T: Float> ScoredFeatures<'a, F, T> {
    /// Every column of `features` must be one of the model's.
    pub fn new(features: F, scorer: RowScorer<'a, T>) -> Self {
        let (columns, values, scores, rows) = Default::default();
        Self { features, scorer, columns, values, scores, rows }
    }
}

impl<F: Features, T: Float> Features for ScoredFeatures<'_, F, T> {
    fn for_new_thread(&self) -> Result<Self> {
        Ok(Self::new(self.features.for_new_thread()?, self.scorer))
    }

    fn counter(&self, simd: Simd) -> SortingCounter {
        self.features.counter(simd)
    }

    fn add(
        &mut self,
        window: &Window,
        row: &mut SortingCounter,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        self.features.add(window, row, cancel)
    }

    fn prepare_bundle(&mut self, bundle: &Window, ids: &mut Scratch<u32>) -> Result<()> {
        self.features.prepare_bundle(bundle, ids)
    }

    fn finish_early(&mut self, number: usize, keys: &[u32]) -> Result<bool> {
        let Some(rounded) = self.scorer.rounded else { return Ok(false) };
        let scores = self.scores.reset(self.scorer.model.classes())?;
        let is_settled = rounded.settle(keys, scores, self.scorer.simd);
        if is_settled { self.rows.push(number, scores).map(|()| true) } else { Ok(false) }
    }

    fn finish_row(&mut self, number: usize, row: &[Entry]) -> Result<bool> {
        self.features.finish_row(number, row)?;
        let RowScorer { binary, weighting, binarize, model, simd, .. } = self.scorer;
        let (columns, values) = (self.columns.reset(row.len())?, self.values.reset(row.len())?);
        let scores = self.scores.reset(model.classes())?;
        simd.run(
            #[inline(always)]
            || {
                unzip(row, binary, columns, values);
                model.prefetch(columns);
                weighting.apply(&[row.len() as u32], columns, values)?;
                if let Some(limit) = binarize.map(T::from_f64) {
                    values
                        .iter_mut()
                        .for_each(|value| *value = T::from_count((*value > limit).into()));
                }
                model.score_row(columns, values, scores);
                Result::Ok(())
            },
        )?;
        self.rows.push(number, &self.scores).map(|()| false)
    }
}

impl<F: Features, T: Float> Pass<'_, Counting<ScoredFeatures<'_, F, T>>> {
    /// The scores of every document, one after another.
    pub fn finish(self) -> Result<Vec<f64>> {
        RowBlocks::new(self.into_parts().flat_map(|(thread, _)| thread.rows.blocks)).into_dense()
    }
}
