//! A row-major copy of the ranks, so that one sample of a large dataset costs few cache lines.

use super::ranked_column::RankedColumn;
use crate::Result;
use crate::memory::HugePageBuffer;
use crate::parallel::ExecutionContext;
use crate::sum::compute_exclusive_prefix_sum;

/// The number of rows transposed at a time, which stay in the L1 cache meanwhile.
const TILE_ROWS: usize = 128;
const ROWS_PER_TASK: usize = 256 * TILE_ROWS;

pub(super) struct RowMajorRanks {
    buffer: HugePageBuffer,
    /// Each feature's byte offset within a row.
    offsets: Vec<u32>,
    /// The bytes of one row.
    pub stride: usize,
}

impl RowMajorRanks {
    pub fn new(columns: &[RankedColumn], sample_count: usize, context: &ExecutionContext) -> Result<Self> {
        let mut offsets: Vec<u32> = columns.iter().map(RankedColumn::bytes_per_rank).collect();
        let row_bytes = compute_exclusive_prefix_sum(&mut offsets) as usize;
        // A short row must not straddle two cache lines.
        let stride = if row_bytes < 64 { row_bytes.next_power_of_two() } else { row_bytes.next_multiple_of(32) };
        let mut buffer = HugePageBuffer::new_zeroed((sample_count * stride + 3).div_ceil(8))?;
        let bytes: &mut [u8] = &mut bytemuck::cast_slice_mut(buffer.as_mut_slice())[..sample_count * stride];
        let tasks = bytes.chunks_mut(ROWS_PER_TASK * stride).enumerate();
        context.try_map(context.thread_count(), tasks, |(): &mut (), (task, bytes)| {
            for (tile, bytes) in bytes.chunks_mut(TILE_ROWS * stride).enumerate() {
                for (column, &offset) in columns.iter().zip(&offsets) {
                    let bytes_per_rank = column.bytes_per_rank() as usize;
                    let ranks = &column.get_bytes()[(task * ROWS_PER_TASK + tile * TILE_ROWS) * bytes_per_rank..];
                    let scatter = [scatter_ranks::<1>, scatter_ranks::<2>, scatter_ranks::<3>, scatter_ranks::<4>];
                    scatter[bytes_per_rank - 1](ranks, &mut bytes[offset as usize..], stride);
                }
            }
            Ok(())
        })?;
        Ok(Self { buffer, offsets, stride })
    }

    /// The bytes from the feature's first rank. At least three more follow its last.
    #[inline(always)]
    pub fn get_feature_bytes(&self, feature: usize) -> &[u8] {
        &bytemuck::cast_slice(self.buffer.as_slice())[self.offsets[feature] as usize..]
    }
}

fn scatter_ranks<const BYTES: usize>(ranks: &[u8], rows: &mut [u8], stride: usize) {
    for (row, rank) in rows.chunks_mut(stride).zip(ranks.as_chunks::<BYTES>().0) {
        row[..BYTES].copy_from_slice(rank);
    }
}
