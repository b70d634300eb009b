//! A box of a level from the box of its children, a row at a time.

use ambizarr::internal::Kernel;
use bytemuck::{bytes_of, pod_read_unaligned};

use super::Downsample;
use super::rows::{LANES, Sums, greatest, mean_of_all, mean_of_pairs, mode, samples};
use super::sample::Sample;
use super::weights::{Mix, Run, Slab, Weights};

/// Without `weights`, all children count alike.
pub(super) fn kernel<T: Sample>(
    method: Downsample,
    fill: &[u8],
    step: &[u64],
    weights: Option<Weights>,
) -> Kernel {
    let (fill, step) = (pod_read_unaligned::<T>(fill), step.to_vec());
    Box::new(move |children, part, into| {
        let across = step.last().map_or(1, |&factor| factor as usize);
        let (mut reducer, shape) =
            (Reducer { method, fill, across, sums: Sums::default() }, part.shape());
        let Some((weights, &space)) = weights.as_ref().zip(step.last_chunk()) else {
            for_each_row(children, &shape, &step, into, |_, rows, into| reducer.even(rows, into));
            return Ok(());
        };
        let [ys, xs] = [2, 1].map(|back| part.range(part.rank() - back));
        let plane = [&vec![1; shape.len() - 2][..], &shape[shape.len() - 2..]].concat();
        let slabs =
            part.blocks(part.lower(), &[&plane], 1).map(|own| weights.slab(own.lower(), space));
        let slabs = slabs.collect::<ambizarr::Result<Vec<_>>>()?;
        let (height, mut runs, mut picked) =
            (shape[shape.len() - 2] as usize, Vec::new(), Vec::new());
        let whole = |slab: &Slab| slab.is_whole(ys.clone(), xs.clone());
        if slabs.iter().all(whole) {
            for_each_row(children, &shape, &step, into, |_, rows, into| reducer.even(rows, into));
            return Ok(());
        }
        for_each_row(children, &shape, &step, into, |row, rows, into| {
            let (slab, y) = (&slabs[row / height], ys.start + (row % height) as i64);
            if y == ys.start || slab.changes_at(y) {
                runs = slab.runs(y, xs.clone());
            }
            for Run { columns, mix } in &runs {
                let bytes = columns.start * size_of::<T>()..columns.end * size_of::<T>();
                let cut = |row: usize| &rows[row][bytes.start * across..bytes.end * across];
                picked.clear();
                match mix {
                    Mix::Even(counted) => {
                        picked.extend(counted.iter().copied().map(cut));
                        reducer.even(&picked, &mut into[bytes.clone()]);
                    }
                    Mix::Uneven(weights) => {
                        picked.extend((0..rows.len()).map(cut));
                        reducer.uneven(&picked, weights, &mut into[bytes.clone()]);
                    }
                }
            }
        });
        Ok(())
    })
}

struct Reducer<T: Sample> {
    method: Downsample,
    fill: T,
    /// The number of an element's children in one row.
    across: usize,
    sums: Sums<T>,
}

impl<T: Sample> Reducer<T> {
    /// Computes a row from rows of children that count alike.
    fn even(&mut self, rows: &[&[u8]], into: &mut [u8]) {
        let Self { method, fill, across, .. } = *self;
        if rows.is_empty() {
            return into
                .chunks_exact_mut(size_of::<T>())
                .for_each(|own| own.copy_from_slice(bytes_of(&fill)));
        }
        let counts_fill = match method {
            Downsample::Mode => return mode(rows, across, fill, into),
            Downsample::Max => {
                return self.each(rows, into, |children| greatest(children.iter().copied()));
            }
            _ => method != Downsample::MeanNonfill,
        };
        let lanes = into.len() - into.len() % (LANES * size_of::<T>());
        // The mean of integers that are all fill is the fill, without any test.
        let is_plain = counts_fill && T::IS_INTEGER;
        let done = match (across, rows) {
            (2, &[a, b]) if is_plain => mean_of_all::<T>([a, b, a, b], into),
            (2, &[a, b, c, d]) if is_plain => mean_of_all::<T>([a, b, c, d], into),
            (2, &[a, b]) => mean_of_pairs([a, b], fill, counts_fill, &mut into[..lanes]),
            (2, &[a, b, c, d]) => {
                mean_of_pairs([a, b, c, d], fill, counts_fill, &mut into[..lanes])
            }
            _ => 0,
        };
        if done < into.len() {
            let rest = rows.iter().map(|row| &row[done * across..]);
            self.sums.mean(rest, across, fill, counts_fill, &mut into[done..]);
        }
    }

    /// Computes a row from children that have these `weights`, of which one at least is not 0.
    fn uneven(&self, rows: &[&[u8]], weights: &[u64], into: &mut [u8]) {
        self.each(rows, into, |children| {
            let counted =
                children.iter().copied().zip(weights.iter().copied()).filter(|own| own.1 > 0);
            match self.method {
                Downsample::Max => greatest(counted.map(|own| own.0)),
                _ if counted.clone().all(|own| own.0.is(self.fill)) => self.fill,
                _ => T::weighted_mean(counted),
            }
        })
    }

    /// Makes each element of a row from its children, which come row by row.
    fn each(&self, rows: &[&[u8]], into: &mut [u8], reduce: impl Fn(&[T]) -> T) {
        let (width, mut children) = (self.across * size_of::<T>(), Vec::new());
        for (at, into) in into.chunks_exact_mut(size_of::<T>()).enumerate() {
            children.clear();
            rows.iter().for_each(|row| children.extend(samples::<T>(&row[at * width..][..width])));
            into.copy_from_slice(bytes_of(&reduce(&children)));
        }
    }
}

/// Calls `reduce` for each row of the result, with its number and the rows of its children.
fn for_each_row<'c>(
    children: &'c [u8],
    shape: &[u64],
    factors: &[u64],
    into: &mut [u8],
    mut reduce: impl FnMut(usize, &[&'c [u8]], &mut [u8]),
) {
    let Some(last) = shape.len().checked_sub(1) else { return into.copy_from_slice(children) };
    let row_bytes = into.len() / shape[..last].iter().product::<u64>() as usize;
    let child_row_bytes = row_bytes * factors[last] as usize;
    // Where an element's rows of children lie, from the first, and how far each axis moves them.
    let (mut offsets, mut steps, mut stride) = (vec![0], vec![0; last], child_row_bytes);
    for axis in (0..last).rev() {
        let (factor, known) = (factors[axis] as usize, offsets.len());
        (known..known * factor).for_each(|at| offsets.push(offsets[at - known] + stride));
        steps[axis] = stride * factor;
        stride *= factor * shape[axis] as usize;
    }
    let (mut rows, mut at, mut first) = (vec![&children[..0]; offsets.len()], vec![0; last], 0);
    for (row, into) in into.chunks_exact_mut(row_bytes).enumerate() {
        for (row, offset) in rows.iter_mut().zip(&offsets) {
            *row = &children[first + offset..][..child_row_bytes];
        }
        reduce(row, &rows, into);
        for axis in (0..last).rev() {
            (at[axis], first) = (at[axis] + 1, first + steps[axis]);
            if at[axis] < shape[axis] as usize {
                break;
            }
            first -= steps[axis] * std::mem::take(&mut at[axis]);
        }
    }
}
