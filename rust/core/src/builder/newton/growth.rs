//! The growth of one boosted tree after another, with the same buffers.

use smallvec::SmallVec;

use super::boosted_tree::{BoostedLeaf, BoostedTree};
use super::frontier::{FrontierRefiner, OpenLeaf};
use super::row_partition::{RowMove, RowPartition};
use super::split_rule::{NumericalNode, SplitRule};
use crate::Result;
use crate::builder::feature_sampler::{ConstantFeatureSet, FeatureSampler};
use crate::criterion::{GradientSums, GridInteger, NewtonNode, OutputBounds};
use crate::data::{BinnedDataset, WORD_ROWS};
use crate::model::{Node, TreeStructure};
use crate::parallel::ExecutionContext;
use crate::random::JavaRandom;
use crate::splitter::{
    BestSplit, GainBound, LeafSearch, NewtonCandidate, NodeRequest, SearchLayout, SearchRequest, SplitPosition,
    TreeInput,
};
use crate::team::Team;

/// `min_adaptive_gain` applies once a tree has this many leaves.
const MIN_ADAPTIVE_LEAVES: usize = 4;

/// What is constant during a fit.
#[derive(Clone, Copy)]
pub(crate) struct NewtonConfig<'a> {
    pub dataset: &'a BinnedDataset<'a>,
    pub layout: &'a SearchLayout,
    pub max_depth: Option<usize>,
    pub max_features: usize,
    pub context: &'a ExecutionContext<'a>,
}

pub(crate) struct NewtonBuilder<'a, T> {
    config: NewtonConfig<'a>,
    search: LeafSearch<'a, T>,
    refiner: FrontierRefiner<T>,
    /// In order of creation.
    frontier: Vec<OpenLeaf>,
    free_buffers: Vec<usize>,
    buffer_count: usize,
    chain_count: u64,
    all_features: Vec<u32>,
    sampler: FeatureSampler,
    /// For each of two siblings, by feature.
    is_sampled: [Vec<bool>; 2],
}

impl<'a, T: GridInteger> NewtonBuilder<'a, T> {
    pub fn new(config: NewtonConfig<'a>) -> Self {
        let all_features: Vec<u32> = (0..config.dataset.features.len() as u32).collect();
        let mut sampler = FeatureSampler::default();
        sampler.begin_tree(&all_features, true);
        Self {
            config,
            search: LeafSearch::new(config.layout),
            refiner: FrontierRefiner::default(),
            frontier: Vec::new(),
            free_buffers: Vec::new(),
            buffer_count: 0,
            chain_count: 0,
            is_sampled: [(); 2].map(|()| vec![false; all_features.len()]),
            all_features,
            sampler,
        }
    }

    /// Leaves each row's leaf id in `rows`.
    pub fn build_tree(
        &mut self,
        team: &mut Team,
        input: TreeInput<T>,
        rows: &mut RowPartition,
        seed: i64,
    ) -> Result<BoostedTree> {
        let mut tree =
            BoostedTree { structure: TreeStructure::default(), leaves: vec![BoostedLeaf::default()], gains: vec![0.0] };
        tree.structure.reset();
        self.frontier.clear();
        self.free_buffers.clear();
        (self.buffer_count, self.chain_count) = (1, self.chain_count + 1);
        rows.load_root(team, input.training_rows)?;
        let mut root = OpenLeaf {
            id: 0,
            chain_id: self.chain_count,
            node_index: 0,
            buffer_index: 0,
            depth: 0,
            seed,
            node: NewtonNode::new(input.criterion, GradientSums::default(), OutputBounds::UNBOUNDED),
            best: BestSplit::default(),
            bound: GainBound::default(),
            pending_bins: Vec::new(),
        };
        self.search_leaves(team, input, rows, &mut [&mut root], 0, None);
        root.node = NewtonNode::new(input.criterion, self.search.shards[0].get_total(0), OutputBounds::UNBOUNDED);
        let is_searched = self.config.max_depth != Some(0);
        self.add_leaf(&mut tree, root, is_searched);
        while tree.leaves.len() < input.max_leaf_nodes.unwrap_or(usize::MAX)
            && let Some(leaf) = self.pop_best_leaf(team, input, rows)
        {
            if tree.leaves.len() >= MIN_ADAPTIVE_LEAVES && leaf.get_gain() < input.min_adaptive_gain {
                break;
            }
            self.config.context.check_interrupt()?;
            self.split_leaf(team, input, rows, &mut tree, leaf)?;
        }
        Ok(tree)
    }

    fn add_leaf(&mut self, tree: &mut BoostedTree, leaf: OpenLeaf, is_searched: bool) {
        let NewtonNode { criterion, sums, bounds, .. } = leaf.node;
        let value = if sums.row_count == 0 { 0.0 } else { bounds.clip_value(criterion.compute_step(sums)) };
        let (node_index, row_count) = (leaf.node_index, sums.row_count);
        tree.leaves[leaf.id as usize] = BoostedLeaf { node_index, row_count, value, weight: row_count.max(1).into() };
        if is_searched && (leaf.best.candidate.is_some() || !leaf.pending_bins.is_empty()) {
            self.frontier.push(leaf);
        } else {
            self.free_buffers.push(leaf.buffer_index);
        }
    }

    /// Builds the histogram `buffer_index` from the listed rows, subtracts it from its parent's, and scans `leaves`.
    fn search_leaves(
        &mut self,
        team: &mut Team,
        input: TreeInput<T>,
        rows: &RowPartition,
        leaves: &mut [&mut OpenLeaf],
        buffer_index: usize,
        parent_index: Option<usize>,
    ) {
        let samples_features = self.config.max_features < self.all_features.len();
        for (leaf, is_sampled) in leaves.iter().zip(&mut self.is_sampled).filter(|_| samples_features) {
            let mut random = JavaRandom::new(leaf.seed);
            // The seeds of the children.
            _ = (random.next_long(), random.next_long());
            self.sampler.begin_node(&self.all_features);
            let constant_features = ConstantFeatureSet::new_empty(self.all_features.len());
            self.sampler.sample_features(self.config.max_features, &self.all_features, &constant_features, &mut random);
            is_sampled.fill(false);
            self.sampler
                .get_sampled_features(&self.all_features)
                .iter()
                .for_each(|&feature| is_sampled[feature as usize] = true);
        }
        let requests = leaves.iter().zip(&self.is_sampled).map(|(leaf, is_sampled)| NodeRequest {
            histogram_index: leaf.buffer_index,
            bounds: leaf.node.bounds,
            is_sampled: samples_features.then_some(is_sampled),
        });
        let requests: SmallVec<_, 2> = requests.collect();
        let row_lists: SmallVec<_, 4> = rows.iter_row_lists().collect();
        let request =
            SearchRequest { row_lists: &row_lists, histogram_index: buffer_index, parent_index, nodes: &requests };
        self.search.search_nodes(team, input, &request);
        for (index, leaf) in leaves.iter_mut().enumerate() {
            self.refiner.collect_results(leaf, self.search.shards.iter().map(|shard| &shard.results[index]));
        }
    }

    /// Of leaves with equal gains, returns the one that was created first.
    fn pop_best_leaf(&mut self, team: &mut Team, input: TreeInput<T>, rows: &RowPartition) -> Option<OpenLeaf> {
        while !self.frontier.is_empty() {
            // Without a limit on the leaves the order is irrelevant, and depth first needs few buffers.
            let start = if input.max_leaf_nodes.is_some() { 0 } else { self.frontier.len() - 1 };
            self.refiner.refine_leaves(team, input, self.config.dataset, rows, &mut self.frontier[start..]);
            let best_index =
                (start..self.frontier.len()).rev().max_by_key(|&index| self.frontier[index].get_gain().to_bits())?;
            let leaf = self.frontier.remove(best_index);
            if leaf.best.candidate.is_some() {
                return Some(leaf);
            }
            self.free_buffers.push(leaf.buffer_index);
        }
        None
    }

    fn make_rule(
        &mut self,
        rows: &RowPartition,
        tree: &mut BoostedTree,
        leaf: &OpenLeaf,
        candidate: &NewtonCandidate,
    ) -> SplitRule<'a> {
        let (dataset, sums, feature) = (self.config.dataset, leaf.node.sums, candidate.feature);
        if let SplitPosition::Categories { prefix_len } = candidate.position {
            let bins =
                self.search.shards.iter_mut().find_map(|shard| shard.order_categories(leaf.buffer_index, feature));
            let bins = bins.expect("a shard has the feature");
            return SplitRule::new_categorical(
                dataset,
                candidate,
                sums,
                bins.split_at(prefix_len as usize),
                &mut tree.structure.categories,
            );
        }
        let has_missing = dataset.features[feature as usize].has_missing()
            && self.search.shards.iter().any(|shard| shard.has_missing_values(leaf.buffer_index, feature));
        let bitmap = rows.get_bitmap(leaf.buffer_index);
        let has_row = |row: usize| bitmap[row / WORD_ROWS] >> (row % WORD_ROWS) & 1 == 1;
        SplitRule::new_numerical(dataset, candidate, NumericalNode { sums, has_missing, has_row })
    }

    fn split_leaf(
        &mut self,
        team: &mut Team,
        input: TreeInput<T>,
        rows: &mut RowPartition,
        tree: &mut BoostedTree,
        parent: OpenLeaf,
    ) -> Result<()> {
        let candidate = parent.best.candidate.expect("the leaf has a split");
        let rule = self.make_rule(rows, tree, &parent, &candidate);
        let (criterion, left_index) = (input.criterion, tree.structure.add_children());
        tree.structure.nodes[parent.node_index as usize] =
            Node::Split { feature: candidate.feature, left: left_index, condition: rule.condition };
        tree.gains.resize(tree.structure.nodes.len(), 0.0);
        let child_sums = [rule.left, parent.node.sums - rule.left];
        tree.gains[parent.node_index as usize] = parent.node.compute_gain(rule.left, 0).unwrap_or(0.0);

        // The smaller child gets a new id and new buffers, and the larger one inherits the parent's.
        let smaller_side = usize::from(child_sums[1].row_count < child_sums[0].row_count);
        let child_buffer = self.free_buffers.pop().unwrap_or(self.buffer_count);
        self.buffer_count = self.buffer_count.max(child_buffer + 1);
        let (child_id, parent_buffer) = (tree.leaves.len() as u32, parent.buffer_index);
        tree.leaves.push(BoostedLeaf::default());
        self.chain_count += 1;
        let (selector, expected_count) =
            (&rule.make_selector(smaller_side == 0), child_sums[smaller_side].row_count as usize);
        rows.move_rows(
            team,
            &RowMove { selector, parent_buffer, child_buffer, parent_id: parent.id, child_id, expected_count },
        )?;

        let mut child_bounds = [parent.node.bounds; 2];
        if let Some(&direction) = input.monotonic_cst.get(candidate.feature as usize)
            && direction != 0
            && !matches!(candidate.position, SplitPosition::IsMissing)
        {
            let [left_step, right_step] = child_sums.map(|sums| criterion.compute_step(sums));
            child_bounds = parent.node.bounds.split_at(left_step.midpoint(right_step), direction);
        }
        let mut random = JavaRandom::new(parent.seed);
        let mut children = [0, 1].map(|side| OpenLeaf {
            id: if side == smaller_side { child_id } else { parent.id },
            chain_id: if side == smaller_side { self.chain_count } else { parent.chain_id },
            node_index: left_index + side as u32,
            buffer_index: if side == smaller_side { child_buffer } else { parent_buffer },
            depth: parent.depth + 1,
            seed: random.next_long(),
            node: NewtonNode::new(criterion, child_sums[side], child_bounds[side]),
            best: BestSplit::default(),
            bound: GainBound::default(),
            pending_bins: Vec::new(),
        });
        let is_searched = Some(tree.leaves.len()) != input.max_leaf_nodes
            && Some(parent.depth + 1) != self.config.max_depth
            && child_sums.iter().any(|&sums| criterion.allows_split(sums));
        if is_searched {
            self.search_leaves(team, input, rows, &mut children.each_mut(), child_buffer, Some(parent_buffer));
        }
        children.into_iter().for_each(|child| self.add_leaf(tree, child, is_searched));
        Ok(())
    }
}
