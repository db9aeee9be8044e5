//! Growing trees, with their nodes numbered as scikit-learn numbers them.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytemuck::Zeroable;

use super::counting::{Counting, are_whole};
use super::replaying::Replaying;
use super::search::{Problem, Search};
use super::splitter::{Split, Splitter, Tools};
use super::{NO_CHILD, Node, Settings, TrainingSet};
use crate::parallel::ThreadPool;
use crate::{Error, Result, memory};

/// What a leaf has for its feature and its threshold.
const UNDEFINED: i64 = -2;

/// What one tree of a forest has of its own.
pub struct Sapling<'a> {
    pub weights: &'a [f64],
    pub least_leaf_weight: f64,
    pub seed: u32,
}

#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// For each node, each class's share of its weight.
    pub shares: Vec<f64>,
    pub depth: usize,
}

/// Calls `take` with each sapling's number and its tree, on any thread and in any order.
pub fn grow(
    pool: &ThreadPool,
    set: &TrainingSet,
    settings: Settings,
    saplings: &[Sapling],
    take: impl Fn(usize, &Tree) -> Result<()> + Sync,
) -> Result<()> {
    let settings = Settings { least_leaf_rows: settings.least_leaf_rows.max(1), ..settings };
    let work = (32 * set.columns.cells.len() + 512 * set.labels.len()) * saplings.len();
    let threads = pool.threads_for(work).min(saplings.len().max(1));
    let are_whole = pool.map(threads, saplings, |&Sapling { weights, .. }, _| {
        let is_sound = weights.iter().fold(true, |all, weight| all & (0.0..1e100).contains(weight));
        if !is_sound || weights.len() != set.labels.len() || weights.iter().all(|&w| w == 0.0) {
            return Err(Error::invalid("the weights are negative, huge or all zero"));
        }
        Ok(are_whole(weights))
    })?;
    let is_counted = are_whole.into_iter().all(|is_whole| is_whole);
    if !is_counted && settings.short_sort.is_none() {
        return Err(Error::invalid(
            "this scikit-learn adds up fractional weights in another order",
        ));
    }
    let by_value = (is_counted && !settings.is_random).then(|| set.by_value(pool)).transpose()?;
    let spares = Mutex::new(Vec::new());
    let spares = || spares.lock().unwrap_or_else(PoisonError::into_inner);
    let grow_one = |(number, sapling): (usize, &Sapling), pool: &ThreadPool| {
        let &Sapling { weights, least_leaf_weight, seed } = sapling;
        let problem = Problem { settings, labels: &set.labels, weights, least_leaf_weight };
        let spare = spares().pop();
        let (mut tools, mut tree) = match spare {
            Some(spare) => spare,
            None => (Tools::new(pool, set, by_value, settings.is_random)?, Tree::default()),
        };
        if is_counted {
            tree.regrow(Splitter::<Counting>::new(pool, set, &mut tools, &problem, seed)?)?;
        } else {
            tree.regrow(Splitter::<Replaying>::new(pool, set, &mut tools, &problem, seed)?)?;
        }
        take(number, &tree)?;
        spares().push((tools, tree));
        Ok(())
    };
    pool.map_nested(threads, saplings.iter().enumerate(), grow_one).map(drop)
}

/// A node that is yet to be added.
struct Bud {
    rows: Range<usize>,
    depth: usize,
    /// Its parent's number, whether it is the left child, and the impurity that the parent found.
    origin: Option<(usize, bool, f64)>,
    constants: usize,
}

/// A node that has been added. If it has a split, its children may follow.
struct Shoot {
    number: usize,
    bud: Bud,
    split: Option<Split>,
}

impl Shoot {
    fn gain(&self) -> f64 {
        self.split.map_or(0.0, |split| split.gain)
    }
}

impl Tree {
    fn regrow<S: Search>(&mut self, mut splitter: Splitter<S>) -> Result<()> {
        self.nodes.clear();
        self.shares.clear();
        self.depth = 0;
        let root = Bud { rows: splitter.root(), depth: 0, origin: None, constants: 0 };
        let settings = splitter.problem.settings;
        let Some(most_leaves) = settings.most_leaves else {
            let mut buds = vec![root];
            while let Some(bud) = buds.pop() {
                // Trees on text are so lopsided that they grow about as the square of their depth.
                let levels = settings.most_depth.saturating_sub(bud.depth).min(1 << 15);
                let shoot = self.add(&mut splitter, bud, levels * levels)?;
                for child in self.branch(&shoot).into_iter().flatten().rev() {
                    memory::push(&mut buds, child)?;
                }
            }
            return Ok(());
        };
        let (mut queue, mut leaves) = (Queue(vec![self.add(&mut splitter, root, 1)?]), 1);
        while leaves < most_leaves
            && let Some(shoot) = queue.pop()
        {
            leaves += usize::from(shoot.split.is_some());
            for child in self.branch(&shoot).into_iter().flatten() {
                // Other nodes shuffle the features in between, so no constants are inherited.
                queue.push(self.add(&mut splitter, Bud { constants: 0, ..child }, 1)?)?;
            }
        }
        Ok(())
    }

    /// Adds a leaf, and looks for its split.
    fn add<S: Search>(
        &mut self,
        splitter: &mut Splitter<S>,
        bud: Bud,
        most_nodes: usize,
    ) -> Result<Shoot> {
        splitter.open(bud.rows.clone())?;
        let (problem, sums, number) = (splitter.problem, &splitter.parent.sums, self.nodes.len());
        let (settings, rows, weight) = (problem.settings, bud.rows.len(), sums.weight);
        let impurity = match bud.origin {
            None => splitter.parent.impurity(problem),
            Some((parent, is_left, impurity)) => {
                let parent = &mut self.nodes[parent];
                *(if is_left { &mut parent.left } else { &mut parent.right }) = number as i64;
                impurity
            }
        };
        self.depth = self.depth.max(bud.depth);
        self.shares.try_reserve(sums.by_class.len())?;
        self.shares.extend(sums.by_class.iter().map(|sum| sum / weight));
        let is_leaf = bud.depth >= settings.most_depth
            || rows < settings.least_split_rows
            || rows / 2 < settings.least_leaf_rows
            || weight < 2.0 * problem.least_leaf_weight
            || impurity <= f64::EPSILON;
        let mut split =
            if is_leaf { None } else { splitter.split(impurity, bud.constants, most_nodes)? };
        split.take_if(|split| split.gain + f64::EPSILON < settings.least_gain);
        let is_left_larger = |split: Split| 2 * (split.middle - bud.rows.start) > rows;
        let node = Node {
            left: NO_CHILD,
            right: NO_CHILD,
            feature: UNDEFINED,
            threshold: UNDEFINED as f64,
            impurity,
            rows: rows as i64,
            weight,
            missing_goes_left: split.is_some_and(is_left_larger).into(),
            has_split: split.is_some().into(),
            ..Node::zeroed()
        };
        memory::push(&mut self.nodes, node)?;
        Ok(Shoot { number, bud, split })
    }

    /// Gives a node its split, if it has one, and returns its children.
    fn branch(&mut self, &Shoot { number, ref bud, split }: &Shoot) -> Option<[Bud; 2]> {
        let Split { cut, middle, impurities, constants, .. } = split?;
        let node = &mut self.nodes[number];
        (node.feature, node.threshold) = (cut.feature.into(), cut.threshold);
        let child = |side: usize, rows| {
            let origin = Some((number, side == 0, impurities[side]));
            Bud { rows, depth: bud.depth + 1, origin, constants }
        };
        Some([child(0, bud.rows.start..middle), child(1, middle..bud.rows.end)])
    }
}

/// A binary heap by gain. Equal gains leave it in the order that GNU's C++ library gives them,
/// which Rust's own heap does not promise.
struct Queue(Vec<Shoot>);

impl Queue {
    fn push(&mut self, shoot: Shoot) -> Result<()> {
        memory::push(&mut self.0, shoot)?;
        self.raise(self.0.len() - 1);
        Ok(())
    }

    fn raise(&mut self, mut at: usize) {
        while at > 0 && self.0[(at - 1) / 2].gain() < self.0[at].gain() {
            self.0.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
    }

    /// The last item takes the top's place, sinks to the bottom, and rises as far as it should.
    fn pop(&mut self) -> Option<Shoot> {
        let (heap, mut at) = (&mut self.0, 0);
        let top = (!heap.is_empty()).then(|| heap.swap_remove(0))?;
        while let Some(left) = heap.get(2 * at + 1) {
            let is_left = heap.get(2 * at + 2).is_none_or(|right| right.gain() < left.gain());
            let child = 2 * at + 2 - usize::from(is_left);
            heap.swap(at, child);
            at = child;
        }
        self.raise(at);
        Some(top)
    }
}
