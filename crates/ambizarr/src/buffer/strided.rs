//! Strided copies. A [`View`] reads and a [`Window`] writes.
//!
//! Each is checked against its buffer when made, and can then only shrink. Windows split into
//! disjoint windows, which is how many threads scatter into one result without a lock.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;

use crate::geometry::{Dims, Slice, indices};

/// How elements lie in memory: for each axis, their count and the bytes between them.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    item: usize,
    axes: Dims<(usize, isize)>,
}

impl Shape {
    /// Packed in C order.
    pub fn packed(lengths: &[u64], item: usize) -> Self {
        Self::ordered(lengths, item, 0..lengths.len())
    }

    /// Packed, with the axes nested in `order`, outermost first.
    pub fn ordered(
        lengths: &[u64],
        item: usize,
        order: impl DoubleEndedIterator<Item = usize>,
    ) -> Self {
        let mut axes: Dims<_> = lengths.iter().map(|&length| (length as usize, 0)).collect();
        let mut stride = item as isize;
        for axis in order.rev() {
            axes[axis].1 = stride;
            stride = stride.saturating_mul(axes[axis].0 as isize);
        }
        Self { item, axes }
    }

    pub fn strided(lengths: &[u64], item: usize, strides: &[isize]) -> Self {
        let axes = lengths.iter().zip(strides).map(|(&length, &stride)| (length as usize, stride));
        Self { item, axes: axes.collect() }
    }

    /// The same strides over fewer elements.
    pub fn shrunk(mut self, lengths: &[u64]) -> Self {
        self.axes.iter_mut().zip(lengths).for_each(|(axis, &length)| axis.0 = length as usize);
        self
    }

    /// In a packed buffer, the bytes from the first element of `slices` to the end of the last.
    pub fn bytes_of(&self, slices: &[Slice]) -> Range<usize> {
        let (first, part) = self.narrow(slices);
        let reach: usize =
            part.axes.iter().map(|&(count, stride)| (count - 1) * stride as usize).sum();
        first as usize..first as usize + reach + self.item
    }

    fn is_empty(&self) -> bool {
        self.axes.iter().any(|axis| axis.0 == 0)
    }

    /// Whether every element lies in a buffer of `length` bytes, with the first at `offset`.
    fn fits(&self, offset: usize, length: usize) -> bool {
        let (mut low, mut high) = (offset as i128, offset as i128 + self.item as i128);
        for &(count, stride) in &self.axes {
            let reach = (count as i128 - 1) * stride as i128;
            low = low.saturating_add(reach.min(0));
            high = high.saturating_add(reach.max(0));
        }
        self.is_empty() || (low >= 0 && high <= length as i128)
    }

    /// The elements at `slices`, and the bytes from our first to theirs.
    fn narrow(&self, slices: &[Slice]) -> (isize, Self) {
        assert_eq!(slices.len(), self.axes.len());
        let mut offset = 0isize;
        let axes = slices.iter().zip(&self.axes).map(|(slice, &(count, stride))| {
            let last = slice.start as u128 + slice.step as u128 * (slice.count.max(1) - 1) as u128;
            assert!(slice.step > 0 && (slice.count == 0 || last < count as u128));
            offset = offset.wrapping_add(stride.wrapping_mul(slice.start as isize));
            (slice.count, stride.wrapping_mul(slice.step as isize))
        });
        let axes = axes.collect();
        (offset, Self { item: self.item, axes })
    }
}

/// Elements to read. A stride may be zero or negative.
#[derive(Clone)]
pub(crate) struct View<'a> {
    bytes: &'a [u8],
    offset: usize,
    shape: Shape,
}

impl<'a> View<'a> {
    /// Panics unless `bytes` holds the shape.
    pub fn new(bytes: &'a [u8], shape: Shape) -> Self {
        Self::checked(bytes, 0, shape).expect("the buffer holds the shape")
    }

    /// `None` unless `bytes` holds the shape, with its first element at `offset`.
    pub fn checked(bytes: &'a [u8], offset: usize, shape: Shape) -> Option<Self> {
        shape.fits(offset, bytes.len()).then_some(Self { bytes, offset, shape })
    }

    pub fn narrow(&self, slices: &[Slice]) -> Self {
        let (offset, shape) = self.shape.narrow(slices);
        Self { bytes: self.bytes, offset: self.offset.wrapping_add_signed(offset), shape }
    }
}

/// Elements to write, which no other window reaches.
pub(crate) struct Window<'a> {
    first: *mut u8,
    shape: Shape,
    buffer: PhantomData<&'a mut [u8]>,
}

// SAFETY: a window is a unique borrow of its elements, like `&mut [u8]`.
unsafe impl Send for Window<'_> {}

impl<'a> Window<'a> {
    /// Panics unless the shape is packed, in any order, and `bytes` holds it.
    pub fn new(bytes: &'a mut [u8], shape: Shape) -> Self {
        let mut axes = shape.axes.clone();
        axes.sort_unstable_by_key(|&(count, stride)| (stride, count));
        let nested = |inner: isize, &(count, stride): &(usize, isize)| {
            (stride == inner).then(|| inner.saturating_mul(count as isize))
        };
        let packed = axes.iter().try_fold(shape.item as isize, nested).is_some();
        assert!(shape.is_empty() || (packed && shape.fits(0, bytes.len())));
        Self { first: bytes.as_mut_ptr(), shape, buffer: PhantomData }
    }

    pub fn narrow(&mut self, slices: &[Slice]) -> Window<'_> {
        self.alias(slices)
    }

    pub fn reborrow(&mut self) -> Window<'_> {
        Window { first: self.first, shape: self.shape.clone(), buffer: PhantomData }
    }

    /// Cuts each axis into consecutive pieces of these lengths, and gives the tiles in C order.
    pub fn split(self, lengths: Dims<Vec<usize>>) -> impl Iterator<Item = Self> + Send {
        let consecutive = |lengths: &Vec<usize>| -> Vec<Slice> {
            let slice = |end: &mut usize, &count: &usize| {
                Some(Slice::dense(std::mem::replace(end, end.checked_add(count)?), count))
            };
            lengths.iter().scan(0, slice).collect()
        };
        let pieces: Dims<_> = lengths.iter().map(consecutive).collect();
        indices(pieces.iter().map(Vec::len).collect()).map(move |tile| {
            let slices: Dims<_> = tile.iter().zip(&pieces).map(|(&at, axis)| axis[at]).collect();
            self.alias(&slices)
        })
    }

    /// The caller keeps the result from overlapping any window that is still in use.
    fn alias(&self, slices: &[Slice]) -> Self {
        let (offset, shape) = self.shape.narrow(slices);
        Self { first: self.first.wrapping_offset(offset), shape, buffer: PhantomData }
    }

    pub fn fill(&mut self, element: &[u8]) {
        let axes = self.shape.axes.iter().map(|axis| (axis.0, 0)).collect();
        let mut shape = Shape { item: self.shape.item, axes };
        // A whole row of the element makes this a copy of rows, rather than of elements.
        let mut row = element.to_vec();
        if let Some(last) = shape.axes.last_mut().filter(|last| last.0 * element.len() <= 1 << 20) {
            last.1 = element.len() as isize;
            row.resize(element.len() * last.0.max(1), 0);
            super::repeat(&mut row, element);
        }
        self.copy_from(&View::new(&row, shape));
    }

    /// Panics unless the shapes agree.
    pub fn copy_from(&mut self, source: &View) {
        let (to, from) = (&self.shape, &source.shape);
        assert!(to.item == from.item && to.axes.len() == from.axes.len());
        let mut loops = Dims::<Loop>::new();
        for (to, from) in to.axes.iter().zip(&from.axes) {
            assert_eq!(to.0, from.0);
            if to.0 != 1 {
                loops.push(Loop { count: to.0, to: to.1, from: from.1 });
            }
        }
        if to.is_empty() {
            return;
        }
        // Write in address order, and move whatever is contiguous on both sides as one run.
        loops.sort_unstable_by_key(|axis| std::cmp::Reverse(axis.to));
        let mut run = to.item;
        while let Some(inner) = loops.last().filter(|l| l.to == run as isize && l.from == l.to) {
            run *= inner.count;
            loops.pop();
        }
        let from = source.bytes.as_ptr().wrapping_add(source.offset);
        // SAFETY: the loops visit exactly the elements of both shapes. Those lie in their buffers,
        // and a window, being a unique borrow, cannot overlap a view.
        unsafe { copy(self.first, from, &loops, run) }
    }
}

#[derive(Clone, Copy)]
struct Loop {
    count: usize,
    to: isize,
    from: isize,
}

/// Starts loading some bytes into the cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn prefetch(first: *const u8, length: usize) {
    #[cfg(target_arch = "x86_64")]
    for at in (0..length).step_by(64).chain([length - 1]) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: it is only a hint, and any address is allowed.
        unsafe { _mm_prefetch(first.wrapping_add(at).cast(), _MM_HINT_T0) };
    }
}

/// # Safety
/// At every step of `loops`, `run` bytes must be valid at both pointers, and not overlap.
unsafe fn copy(to: *mut u8, from: *const u8, loops: &[Loop], run: usize) {
    /// Inlined with a constant `run`, so that short rows become plain moves.
    #[inline(always)]
    unsafe fn rows(mut to: *mut u8, mut from: *const u8, axis: Loop, run: usize) {
        // The processor foresees no jump to another page, so the rows of a wide image are asked for.
        let ahead =
            (run >= 64 && axis.from.unsigned_abs() >= 1024).then_some(axis.from.wrapping_mul(8));
        for _ in 0..axis.count {
            if let Some(ahead) = ahead {
                prefetch(from.wrapping_offset(ahead), run.min(256));
            }
            // SAFETY: the caller's promise.
            unsafe { ptr::copy_nonoverlapping(from, to, run) };
            (to, from) = (to.wrapping_offset(axis.to), from.wrapping_offset(axis.from));
        }
    }
    // SAFETY: the caller's promise, passed on for each step of the outermost loop.
    unsafe {
        match *loops {
            [] => ptr::copy_nonoverlapping(from, to, run),
            [axis] => match run {
                1 => rows(to, from, axis, 1),
                2 => rows(to, from, axis, 2),
                4 => rows(to, from, axis, 4),
                8 => rows(to, from, axis, 8),
                16 => rows(to, from, axis, 16),
                32 => rows(to, from, axis, 32),
                64 => rows(to, from, axis, 64),
                128 => rows(to, from, axis, 128),
                _ => rows(to, from, axis, run),
            },
            [outer, ref inner @ ..] => {
                for at in 0..outer.count as isize {
                    copy(to.offset(at * outer.to), from.offset(at * outer.from), inner, run);
                }
            }
        }
    }
}
