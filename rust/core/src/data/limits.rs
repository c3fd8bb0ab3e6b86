//! The largest supported inputs.

/// A row index times four bytes must fit the signed 32-bit offset of a vector gather.
pub const MAX_ROWS: usize = 500_000_000;
pub const MAX_FEATURES: usize = 10_000_000;
pub const MAX_CLASSES: usize = 1_000_000;
pub const MAX_OUTPUTS: usize = MAX_CLASSES;
/// Category codes are passed as float32, which represents them exactly up to this count.
pub const MAX_CATEGORIES: usize = 1 << 24;
