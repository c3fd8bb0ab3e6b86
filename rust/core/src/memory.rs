//! Fallible allocation of large buffers. A failed ordinary allocation aborts the process.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use memmap2::MmapMut;

use crate::{Error, Result};

fn make_allocation_error<T>(len: usize) -> Error {
    Error::Memory { bytes: len.saturating_mul(size_of::<T>()) }
}

/// With huge pages, the first write to a large buffer and random reads from it are several times faster.
#[inline]
fn advise_huge_pages<T>(mut buffer: Vec<T>) -> Vec<T> {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let (start, byte_count) = (buffer.as_mut_ptr().cast::<u8>(), buffer.capacity() * size_of::<T>());
    #[cfg(target_os = "linux")]
    if byte_count >= 2 * HUGE_PAGE_BYTES {
        let offset = start.align_offset(HUGE_PAGE_BYTES);
        let len = (byte_count - offset) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
        // SAFETY: the range is inside the buffer, and this advice changes no contents.
        unsafe { libc::madvise(start.wrapping_add(offset).cast(), len, libc::MADV_HUGEPAGE) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (start, byte_count, HUGE_PAGE_BYTES);
    buffer
}

/// Reserves capacity for `additional` more elements, with amortized growth.
#[inline]
pub fn try_reserve<T>(buffer: &mut Vec<T>, additional: usize) -> Result<()> {
    buffer.try_reserve(additional).map_err(|_| make_allocation_error::<T>(buffer.len().saturating_add(additional)))
}

pub fn try_with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(capacity).map_err(|_| make_allocation_error::<T>(capacity))?;
    Ok(advise_huge_pages(buffer))
}

pub fn try_resize<T: Clone>(buffer: &mut Vec<T>, len: usize, value: T) -> Result<()> {
    try_reserve(buffer, len.saturating_sub(buffer.len()))?;
    buffer.resize(len, value);
    Ok(())
}

pub fn try_new_zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(len).map(advise_huge_pages).map_err(|()| make_allocation_error::<T>(len))
}

pub fn try_collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut buffer = try_with_capacity(items.len())?;
    buffer.extend(items);
    Ok(buffer)
}

/// [`try_reserve`] for scratch buffers that grow inside kernels, where a `Result` would slow the hot path.
/// A failure unwinds to the enclosing [`catch_allocation_failure`].
#[inline]
pub(crate) fn reserve_or_unwind<T>(buffer: &mut Vec<T>, additional: usize) {
    if let Err(error) = try_reserve(buffer, additional) {
        resume_unwind(Box::new(error));
    }
}

/// Runs `task`, and returns a failure of [`reserve_or_unwind`] as an error. Panics propagate.
pub(crate) fn catch_allocation_failure<T>(task: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(task))
        .unwrap_or_else(|payload| Err(*payload.downcast::<Error>().unwrap_or_else(|payload| resume_unwind(payload))))
}

/// Zeroed, page-aligned floats. With huge pages, the first write to a large buffer is several times faster.
pub(crate) struct HugePageBuffer(MmapMut);

impl HugePageBuffer {
    pub fn new_zeroed(len: usize) -> Result<Self> {
        let map = MmapMut::map_anon(len.saturating_mul(8)).map_err(|_| make_allocation_error::<f64>(len))?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self(map))
    }

    pub fn as_slice(&self) -> &[f64] {
        bytemuck::cast_slice(&self.0)
    }

    pub fn as_mut_slice(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

#[test]
fn a_failed_scratch_allocation_becomes_an_error() {
    let result = catch_allocation_failure(|| {
        reserve_or_unwind(&mut Vec::<u8>::new(), usize::MAX / 2);
        Ok(())
    });
    assert_eq!(result, Err(Error::Memory { bytes: usize::MAX / 2 }));
}
