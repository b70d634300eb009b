//! Many writes, stored as one.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Mutex;

use super::Array;
use crate::buffer::{Buffer, Shape, Spares, View, Window};
use crate::dtype::Element;
use crate::geometry::Region;
use crate::metadata::Form;
use crate::objects::{Patch, Reduction, Source};
use crate::support::parallel::lock;
use crate::{Error, Result, ensure};

/// Gathers writes in any order, and stores each shard once.
///
/// Nothing reaches the array before [`Array::commit`], so dropping a batch discards it.
/// Beyond its memory cap it spills to an unnamed file in the system's temporary directory. Threads
/// may share it. Where writes overlap, the later one wins.
///
/// ```
/// use ambizarr::{Array, DataType, Region, Store};
/// let mut array = Array::builder(&[0, 4], DataType::UInt8).create(&Store::memory())?;
/// let batch = array.batch(1 << 30).grow(true);
/// for z in [2, -1, 0] {
///     batch.write(&Region::new([z..z + 1, 0..4])?, &[7u8; 4])?;
/// }
/// array.commit(batch)?;
/// assert_eq!(array.bounds().to_string(), "[-1:3, 0:4]");
/// # Ok::<(), ambizarr::Error>(())
/// ```
pub struct Batch {
    array: Array,
    memory: u64,
    grows: bool,
    form: Option<Form>,
    gathered: Mutex<Gathered>,
}

#[derive(Default)]
struct Gathered {
    writes: Vec<(Region, Held)>,
    in_memory: u64,
    scratch: Option<File>,
    /// The bounds as they will be, once a write has been let outside them.
    grown: Option<Region>,
    spares: Spares,
}

impl Drop for Gathered {
    fn drop(&mut self) {
        for (_, held) in self.writes.drain(..) {
            if let Held::InMemory(bytes) = held {
                self.spares.take_back(bytes);
            }
        }
        if self.in_memory >= 16 << 20 {
            crate::buffer::release_freed();
        }
    }
}

enum Held {
    InMemory(Vec<u8>),
    /// At this offset in the scratch file, as [`Source::Tiled`] describes.
    Spilled(u64),
    Fill,
}

impl Array {
    /// Starts a batch that keeps at most `memory` bytes of data in memory.
    pub fn batch(&self, memory: u64) -> Batch {
        Batch { array: self.clone(), memory, grows: false, form: None, gathered: Mutex::default() }
    }

    /// Stores a batch that was started on this array, and takes the grown bounds. Gives the number
    /// of objects written.
    pub fn commit(&mut self, batch: Batch) -> Result<u64> {
        batch.commit(self, None, false)
    }
}

/// Like [`Array::commit`], for data that only `reduction` needs soon. That gets the written chunks.
pub fn commit_reducing(
    array: &mut Array,
    batch: Batch,
    reduction: Option<&Reduction>,
) -> Result<u64> {
    batch.commit(array, reduction, true)
}

/// Has a batch give the vectors that are written back to `spares`, once it is done with them.
pub fn reuse_memory(batch: &Batch, spares: &Spares) {
    lock(&batch.gathered).spares = spares.clone();
}

impl Batch {
    /// Accepts writes outside the bounds, and grows once on commit, as [`Change::cover`] does.
    ///
    /// [`Change::cover`]: crate::Change::cover
    #[must_use]
    pub fn grow(self, grow: bool) -> Self {
        Self { grows: grow, ..self }
    }

    /// The form that a plain array takes if its lower bound moves.
    #[must_use]
    pub fn form(self, form: impl Into<Option<Form>>) -> Self {
        Self { form: form.into(), ..self }
    }

    /// The most bytes of data that it keeps in memory.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// Accepts writes in `region`, even if the batch does not otherwise grow.
    pub fn cover(&self, region: &Region) -> Result<()> {
        self.array.check_rank(region)?;
        if !region.is_empty() {
            let grown = &mut lock(&self.gathered).grown;
            *grown = Some(grown.as_ref().unwrap_or(self.array.bounds()).hull(region));
        }
        Ok(())
    }

    /// Adds elements, in C order.
    pub fn write<T: Element>(&self, region: &Region, data: &[T]) -> Result<()> {
        self.array.check_type::<T>()?;
        self.write_bytes(region, bytemuck::cast_slice::<T, u8>(data))
    }

    /// Adds the bytes of elements. A `Vec` is kept without being copied.
    pub fn write_bytes<'a>(&self, region: &Region, data: impl Into<Cow<'a, [u8]>>) -> Result<()> {
        let (data, item) = (data.into(), self.array.fixed_chunks()?.chain.item());
        self.check(region)?;
        self.array.check_length(&region.into(), item, data.len())?;
        if region.is_empty() {
            return Ok(());
        }
        let mut gathered = lock(&self.gathered);
        let held = if gathered.in_memory + data.len() as u64 <= self.memory {
            gathered.in_memory += data.len() as u64;
            drop(gathered);
            let held = Held::InMemory(data.into_owned());
            gathered = lock(&self.gathered);
            held
        } else {
            let view = View::new(&data, Shape::packed(&region.dims(), item));
            let offset =
                self.spill(&mut gathered.scratch, region, &view, item).map_err(|error| {
                    let place = format!("the scratch file in {}", std::env::temp_dir().display());
                    Error::from(error).at(place).advise("TMPDIR chooses another directory")
                })?;
            if let Cow::Owned(bytes) = data {
                gathered.spares.take_back(bytes);
            }
            Held::Spilled(offset)
        };
        gathered.writes.push((region.clone(), held));
        Ok(())
    }

    /// Sets a region to the fill value, which takes no memory.
    pub fn clear(&self, region: &Region) -> Result<()> {
        self.check(region)?;
        lock(&self.gathered)
            .writes
            .extend((!region.is_empty()).then(|| (region.clone(), Held::Fill)));
        Ok(())
    }

    fn check(&self, region: &Region) -> Result<()> {
        self.array.check_writable()?;
        if self.grows || region.is_empty() {
            return self.cover(region);
        }
        match &lock(&self.gathered).grown {
            Some(grown) if grown.contains(region) => Ok(()),
            _ => self.array.check_can_write(region),
        }
    }

    /// What [`form`](Self::form) was given.
    pub fn named_form(&self) -> Option<Form> {
        self.form
    }

    /// The region of each write so far.
    pub fn regions(&self) -> Vec<Region> {
        lock(&self.gathered).writes.iter().map(|write| write.0.clone()).collect()
    }

    fn commit(
        self,
        array: &mut Array,
        reduction: Option<&Reduction>,
        may_be_bulk: bool,
    ) -> Result<u64> {
        let regions = self.regions();
        let Some(hull) = Region::around(&regions) else {
            return Ok(0);
        };
        let is_same = |array: &Array| {
            (&array.metadata.chunks, array.dtype())
                == (&self.array.metadata.chunks, self.array.dtype())
        };
        if lock(&self.gathered).grown.is_some() && is_same(array) {
            array.grow_to(&hull, self.form)?;
        }
        ensure!(
            is_same(array),
            Conflict,
            "{}: was translated or replaced during the batch",
            array.store
        );
        array.check_can_write(&hull)?;
        let (gathered, chunks) = (lock(&self.gathered), array.fixed_chunks()?.reducing(reduction));
        let chunks = if may_be_bulk { chunks.bulk(&regions) } else { chunks };
        let patches = gathered.writes.iter().map(|(region, held)| {
            let source = match *held {
                Held::InMemory(ref bytes) => Source::Memory(View::new(
                    bytes,
                    Shape::packed(&region.dims(), chunks.chain.item()),
                )),
                Held::Fill => Source::Fill,
                Held::Spilled(offset) => Source::Tiled {
                    file: gathered.scratch.as_ref().expect("made by the spill"),
                    offset,
                },
            };
            Patch { selection: region.into(), source }
        });
        chunks.write(&patches.collect::<Vec<_>>())
    }

    /// Tiles the data, so that each chunk later gets its part in one read.
    fn spill(
        &self,
        scratch: &mut Option<File>,
        region: &Region,
        data: &View,
        item: usize,
    ) -> std::io::Result<u64> {
        let file = match scratch {
            Some(file) => file,
            None => scratch.insert(tempfile::tempfile()?),
        };
        let offset = file.metadata()?.len();
        let mut writer = BufWriter::with_capacity(1 << 20, &*file);
        let grid = &self.array.metadata.chunks;
        for tile in grid.cells(region).filter_map(|cell| grid.span(&cell).intersection(region)) {
            let shape = tile.dims();
            let mut bytes = Buffer::new(shape.iter().product::<u64>() as usize * item);
            Window::new(&mut bytes, Shape::packed(&shape, item))
                .copy_from(&data.narrow(&tile.slices_in(region)));
            writer.write_all(&bytes)?;
        }
        writer.flush().map(|()| offset)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({} writes to {})", lock(&self.gathered).writes.len(), self.array.store)
    }
}
