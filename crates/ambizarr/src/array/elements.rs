//! Reading and writing an array's elements. Buffers are in C order.

use std::ops::Range;

use super::Array;
use crate::bounds::{Axis, Change};
use crate::buffer::{Shape, View};
use crate::dtype::Element;
use crate::geometry::{Region, Selection, byte_count};
use crate::metadata::Form;
use crate::objects::{Chunks, Patch, Source};
use crate::{Remedy, Result, ensure, error};

impl Array {
    /// Reads elements into a new vector.
    pub fn read<T: Element>(&self, selection: impl Into<Selection>) -> Result<Vec<T>> {
        let selection = selection.into();
        self.check_type::<T>()?;
        let mut elements = self.allocate(&selection, size_of::<T>())?;
        self.read_into(selection, bytemuck::cast_slice_mut(&mut elements))?;
        Ok(elements)
    }

    /// Reads the bytes of elements of any fixed size into a new vector.
    pub fn read_bytes(&self, selection: impl Into<Selection>) -> Result<Vec<u8>> {
        let selection = selection.into();
        let mut bytes = self.allocate(&selection, self.fixed_chunks()?.chain.item())?;
        self.read_into(selection, &mut bytes).map(|()| bytes)
    }

    /// Reads the bytes of elements straight into a buffer of exactly their size.
    pub fn read_into(&self, selection: impl Into<Selection>, into: &mut [u8]) -> Result<()> {
        let (selection, chunks) = (selection.into(), self.fixed_chunks()?);
        self.check_can_read(selection.hull())?;
        self.check_length(&selection, chunks.chain.item(), into.len())?;
        self.confirmed(Some(selection.hull()), chunks.read(&selection, into))
    }

    /// Reads elements of variable length: UTF-8 for text.
    pub fn read_strings(&self, selection: impl Into<Selection>) -> Result<Vec<Vec<u8>>> {
        let (selection, chunks) = (selection.into(), self.objects().chunks()?);
        let table = chunks.chain.strings().ok_or_else(|| self.wrong_type("strings"))?;
        let mut elements = self.allocate(&selection, chunks.chain.item())?;
        self.confirmed(Some(selection.hull()), chunks.read(&selection, &mut elements))?;
        let mut strings = Vec::new();
        table.look_up(&elements, |string| strings.push(string.to_vec()));
        Ok(strings)
    }

    /// Writes elements. A write never grows the array, and is never clipped.
    pub fn write<T: Element>(&self, selection: impl Into<Selection>, data: &[T]) -> Result<()> {
        self.check_type::<T>()?;
        self.write_bytes(selection, bytemuck::cast_slice(data))
    }

    /// Writes the bytes of elements of any fixed size.
    pub fn write_bytes(&self, selection: impl Into<Selection>, data: &[u8]) -> Result<()> {
        self.write_packed(&self.fixed_chunks()?, selection.into(), data)
    }

    /// Writes elements that lie anywhere in `data`: the first at byte `offset`, and neighbours
    /// `strides` bytes apart. A stride may be negative, or zero to repeat an element.
    pub fn write_strided(
        &self,
        selection: impl Into<Selection>,
        data: &[u8],
        offset: usize,
        strides: &[isize],
    ) -> Result<()> {
        let (selection, chunks) = (selection.into(), self.fixed_chunks()?);
        let shape = Shape::strided(&selection.shape(), chunks.chain.item(), strides);
        let view =
            View::checked(data, offset, shape).filter(|_| strides.len() == selection.hull().rank());
        let view = view
            .ok_or_else(|| error!(InvalidInput, "the strides {strides:?} do not fit the data"))?;
        self.write_view(&chunks, selection, view)
    }

    /// Writes elements of variable length: UTF-8 for text.
    pub fn write_strings(
        &self,
        selection: impl Into<Selection>,
        data: &[impl AsRef<[u8]>],
    ) -> Result<()> {
        let chunks = self.objects().chunks()?;
        let table = chunks.chain.strings().ok_or_else(|| self.wrong_type("strings"))?;
        let is_text = || data.iter().all(|string| str::from_utf8(string.as_ref()).is_ok());
        if *self.dtype() == crate::DataType::Text && !is_text() {
            return Err(self.wrong_type("bytes that are not UTF-8"));
        }
        self.write_packed(&chunks, selection.into(), &table.intern(data.iter().map(AsRef::as_ref)))
    }

    /// Grows in front and writes `data` there. Gives the region that it took, which no concurrent
    /// writer gets. `data` spans the handle's bounds on the other axes.
    pub fn prepend<T: Element>(&mut self, axis: impl Into<Axis>, data: &[T]) -> Result<Region> {
        self.extend(axis.into(), data, true)
    }

    /// Like [`prepend`](Self::prepend), at the far end.
    pub fn append<T: Element>(&mut self, axis: impl Into<Axis>, data: &[T]) -> Result<Region> {
        self.extend(axis.into(), data, false)
    }

    fn extend<T: Element>(&mut self, axis: Axis, data: &[T], in_front: bool) -> Result<Region> {
        self.check_type::<T>()?;
        let axis = self.axis(axis)?;
        let layer = self.bounds().with(axis, 0..1);
        let count = (byte_count(&layer.dims(), 1)
            .filter(|&layer| data.len().is_multiple_of(layer)))
        .map(|layer| data.len().checked_div(layer).unwrap_or(0) as u64)
        .ok_or_else(|| {
            error!(
                InvalidInput,
                "{} elements are no whole layers of {:?}",
                data.len(),
                layer.shape()
            )
        })?;
        let region = layer.with(axis, self.add_layers(axis, count, in_front, None)?);
        self.write(&region, data).map(|()| region)
    }

    /// Grows at one end of an axis for a write that is to follow, and gives the new coordinates.
    #[doc(hidden)]
    pub fn add_layers(
        &mut self,
        axis: usize,
        count: u64,
        in_front: bool,
        form: Option<Form>,
    ) -> Result<Range<i64>> {
        // Codecs that we lack would fail the write only after the growth.
        self.objects().chunks()?;
        let grown = self.move_bounds(&Change::extend(axis, count, in_front).form(form))?;
        let (old, new) = (grown.before.range(axis), grown.after.range(axis));
        Ok(if in_front { new.start..old.start } else { old.end..new.end })
    }

    fn write_packed(&self, chunks: &Chunks, selection: Selection, data: &[u8]) -> Result<()> {
        self.check_length(&selection, chunks.chain.item(), data.len())?;
        let view = View::new(data, Shape::packed(&selection.shape(), chunks.chain.item()));
        self.write_view(chunks, selection, view)
    }

    fn write_view(&self, chunks: &Chunks, selection: Selection, view: View) -> Result<()> {
        self.check_can_write(selection.hull())?;
        chunks.write(&[Patch { selection, source: Source::Memory(view) }]).map(drop)
    }

    fn allocate<T: bytemuck::Pod>(&self, selection: &Selection, item: usize) -> Result<Vec<T>> {
        self.check_can_read(selection.hull())?;
        let shape = selection.shape();
        (byte_count(&shape, item)
            .and_then(|bytes| bytemuck::try_zeroed_vec(bytes / size_of::<T>()).ok()))
        .ok_or_else(|| {
            error!(InvalidInput, "{shape:?} elements do not fit in memory; read them in parts")
        })
    }

    pub(crate) fn fixed_chunks(&self) -> Result<Chunks<'_>> {
        let chunks = self.objects().chunks()?;
        if self.dtype().is_variable() {
            Err(self.wrong_type("elements of one size"))
        } else {
            Ok(chunks)
        }
    }

    /// Refuses a Rust type that does not hold its elements.
    #[doc(hidden)]
    pub fn check_type<T: Element>(&self) -> Result<()> {
        if *self.dtype() == T::DATA_TYPE { Ok(()) } else { Err(self.wrong_type(T::DATA_TYPE)) }
    }

    fn wrong_type(&self, given: impl std::fmt::Display) -> crate::Error {
        error!(InvalidInput, "{}: holds {}, not {given}", self.store, self.dtype())
    }

    pub(crate) fn check_length(
        &self,
        selection: &Selection,
        item: usize,
        bytes: usize,
    ) -> Result<()> {
        let shape = selection.shape();
        ensure!(
            byte_count(&shape, item) == Some(bytes),
            InvalidInput,
            "{}: {bytes} bytes are not {shape:?} elements of {}",
            self.store,
            self.dtype()
        );
        Ok(())
    }

    pub(crate) fn check_rank(&self, region: &Region) -> Result<()> {
        let (rank, given) = (self.bounds().rank(), region.rank());
        ensure!(
            rank == given,
            InvalidInput,
            "{}: has {rank} axes, but {region} has {given}",
            self.store
        );
        Ok(())
    }

    /// Says why a read of `region` would be refused.
    #[doc(hidden)]
    pub fn check_can_read(&self, region: &Region) -> Result<()> {
        self.check_rank(region)?;
        let bounds = self.bounds();
        ensure!(
            bounds.contains(region),
            OutOfBounds,
            "{}: {region} is outside the bounds {bounds}",
            self.store
        );
        Ok(())
    }

    /// Says why a write to `region` would be refused.
    #[doc(hidden)]
    pub fn check_can_write(&self, region: &Region) -> Result<()> {
        self.check_writable()?;
        self.check_rank(region)?;
        self.check_can_read(region).map_err(|error| {
            error.suggest("grow the array first, or pass {}", [Remedy::switch("grow")])
        })?;
        match &self.metadata.pending_trim {
            Some(cut) if cut.clip(region) != *region => {
                Err(self.unfinished_trim(&self.metadata).at(&self.store))
            }
            _ => Ok(()),
        }
    }
}
