//! Instruction set selection, and the vector operations that `fearless_simd` lacks.
//!
//! Kernels are written once, generic over [`Simd`], and compiled for each instruction set.
//! They load and store full vectors, so their buffers end in [`PADDING`] extra elements.

use fearless_simd::Level;
pub(crate) use fearless_simd::{dispatch, f64x4, i64x4, prelude::*};
pub(crate) use fearless_simd::{f64x8, i8x64, mask64x8, u8x64, u64x8};
pub(crate) use fearless_simd_macros::simd;

use crate::memory::reserve_or_unwind;

/// The number of 32-bit lanes in the widest vector.
pub(crate) const MAX_LANES: usize = 16;
/// The maximum number of elements that a kernel accesses past the end of its data.
pub(crate) const PADDING: usize = 4 * MAX_LANES;

/// Adding this rounds a float to an integer in the low mantissa bits. Unlike a cast, that vectorizes.
pub(crate) const ROUNDING_MAGIC: f64 = (3u64 << 51) as f64;

/// An instruction set that this CPU supports.
#[derive(Debug, Clone, Copy)]
pub struct Isa(pub(crate) Level);

impl Isa {
    pub fn detect_best() -> Self {
        Self(Level::new())
    }

    /// The supported instruction sets with their names, the widest first.
    pub fn list_available() -> Vec<(&'static str, Self)> {
        let mut available = Vec::new();
        #[cfg(target_arch = "x86_64")]
        {
            let best = Level::new();
            available.extend(best.as_avx512().map(|token| ("avx512", Self(Level::Avx512(token)))));
            available.extend(best.as_avx2().map(|token| ("avx2", Self(Level::Avx2(token)))));
        }
        available.push(("portable", Self(Level::baseline())));
        available
    }
}

pub(crate) type Ints<S> = <S as Simd>::i32s;
pub(crate) type Floats<S> = <S as Simd>::f32s;
pub(crate) type Mask<S> = <S as Simd>::mask32s;

#[inline(always)]
pub(crate) const fn lane_count<S: Simd>() -> usize {
    Ints::<S>::LEN
}

/// Grows `buffer` to at least `len` elements plus the padding. An allocation failure unwinds; see `memory`.
#[inline(always)]
pub(crate) fn ensure_padded_len<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len + PADDING {
        grow_buffer(buffer, len + PADDING);
    }
    buffer
}

/// Also reserves `expected_len` on reallocation, because growing in steps fragments the heap.
#[inline(always)]
pub(crate) fn reserve_padded_len<T: Copy + Default>(buffer: &mut Vec<T>, len: usize, expected_len: usize) -> &mut [T] {
    if buffer.capacity() < len + PADDING {
        reserve_or_unwind(buffer, expected_len.max(len) + PADDING - buffer.len());
    }
    ensure_padded_len(buffer, len)
}

#[cold]
fn grow_buffer<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) {
    if buffer.capacity() < len {
        // The next tree's bootstrap sample may be slightly larger, and reallocating fragments the heap.
        reserve_or_unwind(buffer, len + len / 8 - buffer.len());
    }
    buffer.resize(len, T::default());
}

#[inline(always)]
pub(crate) fn load<S: Simd, V: SimdBase<S>>(simd: S, source: &[V::Element], offset: usize) -> V {
    V::from_slice(simd, &source[offset..offset + V::LEN])
}

#[inline(always)]
pub(crate) fn load_i32<S: Simd>(simd: S, source: &[i32], offset: usize) -> Ints<S> {
    load(simd, source, offset)
}

#[inline(always)]
pub(crate) fn store<S: Simd, V: SimdBase<S>>(vector: V, output: &mut [V::Element], offset: usize) {
    vector.store_slice(&mut output[offset..offset + V::LEN]);
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: i32) -> Ints<S> {
    Ints::<S>::splat(simd, value)
}

#[inline(always)]
pub(crate) fn splat_f32<S: Simd>(simd: S, value: f32) -> Floats<S> {
    Floats::<S>::splat(simd, value)
}

#[inline(always)]
pub(crate) fn convert_to_f32<S: Simd>(vector: Ints<S>) -> Floats<S> {
    vector.to_float()
}

/// 0, 1, 2, ...
#[inline(always)]
pub(crate) fn make_lane_indices<S: Simd>(simd: S) -> Ints<S> {
    load_i32(simd, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], 0)
}

/// Selects the first `count` lanes.
#[inline(always)]
pub(crate) fn make_prefix_mask<S: Simd>(simd: S, count: usize) -> Mask<S> {
    make_lane_indices(simd).simd_lt(count as i32)
}

/// Returns the minimum and maximum of `len` values that are padded with copies of the first.
#[inline(always)]
pub(crate) fn find_min_max<S: Simd>(simd: S, values: &[i32], len: usize) -> (i32, i32) {
    let (mut min, mut max) = (splat(simd, i32::MAX), splat(simd, i32::MIN));
    for offset in (0..len).step_by(lane_count::<S>()) {
        (min, max) = (min.min(load_i32(simd, values, offset)), max.max(load_i32(simd, values, offset)));
    }
    (min.reduce_min(), max.reduce_max())
}

/// The inclusive prefix sum of the lanes.
#[inline(always)]
pub(crate) fn compute_prefix_sum<S: Simd>(mut vector: Ints<S>) -> Ints<S> {
    vector += vector.shift_elements_right::<1>(0);
    vector += vector.shift_elements_right::<2>(0);
    if lane_count::<S>() > 4 {
        vector += vector.shift_elements_right::<4>(0);
    }
    if lane_count::<S>() > 8 {
        vector += vector.shift_elements_right::<8>(0);
    }
    vector
}

/// A lane mask, prepared once for compress-storing several vectors.
#[derive(Clone, Copy)]
pub(crate) struct CompressMask<S: Simd> {
    mask: Mask<S>,
    bits: u64,
}

impl<S: Simd> CompressMask<S> {
    #[inline(always)]
    pub fn new(mask: Mask<S>) -> Self {
        Self { mask, bits: mask.to_bitmask() }
    }

    /// From the low bits of `bits`.
    #[inline(always)]
    pub fn from_bits(simd: S, bits: u64) -> Self {
        let bits = bits & ((1 << lane_count::<S>()) - 1);
        Self { mask: Mask::<S>::from_bitmask(simd, bits), bits }
    }

    #[inline(always)]
    pub fn count_lanes(self) -> usize {
        self.bits.count_ones() as usize
    }

    /// Writes the selected lanes contiguously from `offset`. The rest of that vector is overwritten too.
    #[inline(always)]
    pub fn compress_store(self, vector: Ints<S>, output: &mut [i32], offset: usize) {
        #[cfg(target_arch = "x86_64")]
        if let Level::Avx2(avx2) = vector.token().level() {
            return x86::compress_avx2(avx2, vector.as_slice(), self.bits as u8, &mut output[offset..offset + 8]);
        }
        store(vector.compress(self.mask), output, offset);
    }
}

/// Any address is allowed.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Selects the `byte_count` low bytes of a word.
#[inline(always)]
pub(crate) fn make_byte_mask(byte_count: u32) -> i32 {
    (u32::MAX >> (32 - 8 * byte_count)) as i32
}

/// Reads element `index` of `bytes` for each lane, where an element has `element_size` bytes.
///
/// # Safety
/// For every lane, `index * element_size` is below 2^31, and four bytes are readable there.
#[inline(always)]
pub(crate) unsafe fn gather<S: Simd>(simd: S, bytes: &[u8], element_size: u32, indices: &[i32]) -> Ints<S> {
    let indices = &indices[..lane_count::<S>()];
    let mask = make_byte_mask(element_size);
    #[cfg(target_arch = "x86_64")]
    if let Level::Avx512(_) = simd.level() {
        use std::arch::x86_64::*;
        let offsets = load_i32(simd, indices, 0) * element_size as i32;
        // SAFETY: the token proves AVX-512 support, and the caller guarantees the offsets.
        let words: [i32; 16] = unsafe {
            let offsets = _mm512_loadu_epi32(offsets.as_slice().as_ptr());
            std::mem::transmute(_mm512_i32gather_epi32::<1>(offsets, bytes.as_ptr().cast()))
        };
        return load_i32(simd, &words, 0) & mask;
    }
    let mut words = [0; MAX_LANES];
    for (word, &index) in words.iter_mut().zip(indices) {
        // SAFETY: guaranteed by the caller.
        let element = unsafe { bytes.as_ptr().add(index as usize * element_size as usize).cast::<[u8; 4]>().read() };
        *word = i32::from_le_bytes(element);
    }
    load_i32(simd, &words, 0) & mask
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use fearless_simd::{i32x8, prelude::*};
    use std::arch::x86_64::*;

    /// For each mask of eight lanes, the indices of the selected lanes, one byte each.
    static PERMUTATIONS: [u64; 256] = {
        let mut table = [0; 256];
        let mut bits = 1usize;
        while bits < 256 {
            table[bits] = table[bits & (bits - 1)] << 8 | bits.trailing_zeros() as u64;
            bits += 1;
        }
        table
    };

    fearless_simd::kernel!(
        /// One permute instruction, where the library's `compress` works byte by byte.
        #[inline(always)]
        pub fn compress_avx2(avx2: Avx2, source: &[i32], bits: u8, output: &mut [i32]) {
            let permutation = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(PERMUTATIONS[bits as usize] as i64));
            let compressed: i32x8<_> =
                _mm256_permutevar8x32_epi32(i32x8::from_slice(avx2, source).into(), permutation).simd_into(avx2);
            compressed.store_slice(output);
        }
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[simd]
    fn compare_with_scalar_code<S: Simd>(simd: S) {
        let values: Vec<i32> = (0..16).map(|index| index * index - 7).collect();
        let (vector, values) = (load_i32(simd, &values, 0), &values[..lane_count::<S>()]);
        let sums: Vec<i32> = (1..=values.len()).map(|len| values[..len].iter().sum()).collect();
        assert_eq!(compute_prefix_sum::<S>(vector).as_slice(), sums);
        for bits in 0..1u64 << lane_count::<S>() {
            let (mask, mut actual) = (CompressMask::<S>::new(Mask::<S>::from_bitmask(simd, bits)), [0; 16]);
            mask.compress_store(vector, &mut actual, 0);
            let expected = (0..values.len()).filter(|lane| bits >> lane & 1 == 1).map(|lane| &values[lane]);
            assert!(actual[..mask.count_lanes()].iter().eq(expected));
        }
    }

    #[test]
    fn every_instruction_set_agrees_with_scalar_code() {
        for (_, isa) in Isa::list_available() {
            dispatch!(isa.0, simd => compare_with_scalar_code(simd));
        }
    }
}
