//! A tree node and the types of its fields.

use crate::memory::reserve_or_unwind;

/// A range of indices into one of a tree's side arrays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IndexRange {
    pub start: u32,
    pub len: u32,
}

impl IndexRange {
    pub const EMPTY: Self = Self { start: 0, len: 0 };

    /// Appends `items` to `array` and returns their range. Allocates through [`reserve_or_unwind`].
    pub(crate) fn append<T>(array: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let (start, items) = (array.len(), items.into_iter());
        reserve_or_unwind(array, items.size_hint().0);
        array.extend(items);
        if array.len() == start { Self::EMPTY } else { Self { start: start as u32, len: (array.len() - start) as u32 } }
    }

    #[inline]
    pub fn slice<T>(self, array: &[T]) -> &[T] {
        &array[self.start as usize..][..self.len as usize]
    }
}

/// One entry of a leaf's sparse output vector. For a classifier: a class and its probability.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C, packed(4))]
pub struct LeafOutput {
    pub index: u32,
    pub value: f64,
}

/// An `f64` aligned to four bytes, which keeps a [`Node`] at 24 bytes instead of 32.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C, packed(4))]
pub struct UnalignedF64(pub f64);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SplitCondition {
    /// `value <= threshold` goes left. An infinite threshold separates present from missing values.
    Numerical {
        threshold: UnalignedF64,
        /// For display: the minimum number of decimals, at least 4, that preserves the partition of the training rows.
        decimals: u8,
        missing_left: bool,
    },
    /// The `categories`, which are sorted in ascending order, go left.
    Categorical { categories: IndexRange, missing_left: bool },
}

impl SplitCondition {
    #[inline]
    pub fn is_missing_left(self) -> bool {
        let (Self::Numerical { missing_left, .. } | Self::Categorical { missing_left, .. }) = self;
        missing_left
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Node {
    /// Empty `outputs` denote the unit vector at index `label`. `weight` is the total weight of the training rows.
    Leaf { label: u32, weight: f64, outputs: IndexRange },
    /// The children are the nodes `left` and `left + 1`.
    Split { feature: u32, left: u32, condition: SplitCondition },
}

const _: () = assert!(size_of::<Node>() == 24);
