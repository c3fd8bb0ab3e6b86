//! Validated class labels and sample weights.

use super::limits::MAX_CLASSES;
use super::weights::check_weights;
use crate::Result;
use crate::error::{check_limit, check_parameter};
use crate::memory::try_new_zeroed;
use crate::sum::compute_exclusive_prefix_sum;

#[derive(Debug, Clone, Copy)]
pub struct ClassificationTargets<'a> {
    pub(crate) labels: &'a [u32],
    pub(crate) class_count: usize,
    pub(crate) weights: Option<&'a [f64]>,
}

/// The rows of positive weight, stably sorted by class.
pub(crate) struct ClassSortedRows {
    pub row_indices: Vec<u32>,
    /// For each class, the end of its range in `row_indices`.
    pub class_ends: Vec<u32>,
}

impl<'a> ClassificationTargets<'a> {
    /// `labels` are class indices. A row of weight 0 is ignored everywhere.
    pub fn new(labels: &'a [u32], class_count: usize, weights: Option<&'a [f64]>) -> Result<Self> {
        check_limit("classes", MAX_CLASSES, class_count)?;
        let max_label = labels.iter().max().map_or(0, |&label| label as usize);
        check_parameter(max_label < class_count, "a class index", "below the number of classes", max_label as f64)?;
        check_weights(labels.len(), weights)?;
        Ok(Self { labels, class_count, weights })
    }

    #[inline]
    pub(crate) fn get_weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    pub(crate) fn sort_rows_by_class(&self) -> Result<ClassSortedRows> {
        let weighted_rows = self.labels.iter().enumerate().filter(|&(row, _)| self.get_weight(row) > 0.0);
        let mut offsets = vec![0u32; self.class_count];
        weighted_rows.clone().for_each(|(_, &label)| offsets[label as usize] += 1);
        let mut row_indices = try_new_zeroed(compute_exclusive_prefix_sum(&mut offsets) as usize)?;
        for (row, &label) in weighted_rows {
            row_indices[offsets[label as usize] as usize] = row as u32;
            offsets[label as usize] += 1;
        }
        Ok(ClassSortedRows { row_indices, class_ends: offsets })
    }
}

/// For each class, `total weight / (classes with weight * the class's weight)`; 0 for a class without weight.
pub fn compute_balanced_weights(targets: &ClassificationTargets) -> Vec<f64> {
    let mut class_weights = vec![0.0; targets.class_count];
    for (row, &label) in targets.labels.iter().enumerate() {
        class_weights[label as usize] += targets.get_weight(row);
    }
    let total: f64 = class_weights.iter().sum();
    let class_count = class_weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
    class_weights.iter().map(|&weight| if weight > 0.0 { total / (class_count * weight) } else { 0.0 }).collect()
}
