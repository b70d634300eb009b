//! Decoded tiles, kept for as long as a block needs them: in memory, or else in a scratch file.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ambizarr::internal::parallel::lock;
use ambizarr::{Error, ErrorKind, Result};
use bytemuck::Pod;

use super::adjusted::Adjustments;
use super::sample::read;
use super::scene::{Footprint, Layer};

/// Small tiles always stay in memory, since each scratch file takes a descriptor.
const SMALL_BYTES: u64 = 64 << 10;

/// One tile's channels, one after another.
pub(super) struct Canvas {
    pub shape: [u64; 2],
    item: u64,
    held: Held,
}

enum Held {
    /// With the room that it has taken, and gives back.
    InMemory(Vec<u8>, Arc<Room>),
    Spilled(Mutex<File>),
}

/// The memory that decoded tiles may take.
pub(super) struct Room {
    used: AtomicU64,
    most: u64,
}

/// Some rows and columns of one channel.
pub(super) struct Window<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// Its first row and column.
    pub corner: [usize; 2],
    pub width: usize,
}

pub(super) fn in_scratch(error: std::io::Error) -> Error {
    let place = format!("the scratch file in {}", std::env::temp_dir().display());
    Error::new(ErrorKind::Io, error).at(place).advise("TMPDIR chooses another directory")
}

impl Room {
    pub fn new(most: u64) -> Arc<Self> {
        Arc::new(Self { used: AtomicU64::new(0), most })
    }
}

impl Window<'_> {
    /// The number of the pixel in this row and column of the image.
    #[inline(always)]
    pub fn index(&self, row: usize, column: usize) -> usize {
        (row - self.corner[0]) * self.width + column - self.corner[1]
    }

    #[inline(always)]
    pub fn get<T: Pod>(&self, at: usize) -> T {
        read(&self.bytes, at)
    }

    #[inline(always)]
    pub fn four<T: Pod>(&self, [a, b, c, d]: [usize; 4]) -> [T; 4] {
        [self.get(a), self.get(b), self.get(c), self.get(d)]
    }
}

impl Canvas {
    /// A canvas of zeros, with pixels of `item` bytes.
    pub fn new(channels: u64, shape: [u64; 2], item: u64, room: &Arc<Room>) -> Result<Self> {
        let size = channels * shape[0] * shape[1] * item;
        let fits =
            |used: u64| (used + size <= room.most || size <= SMALL_BYTES).then_some(used + size);
        let held = match room.used.fetch_update(Relaxed, Relaxed, fits) {
            Ok(_) => Held::InMemory(vec![0; size as usize], room.clone()),
            Err(_) => {
                let file = tempfile::tempfile().and_then(|own| own.set_len(size).map(|()| own));
                Held::Spilled(Mutex::new(file.map_err(in_scratch)?))
            }
        };
        Ok(Self { shape, item, held })
    }

    pub fn decode(layer: &Layer, item: usize, band_bytes: u64, room: &Arc<Room>) -> Result<Self> {
        let Footprint { shape, bounds, .. } = &layer.footprint;
        let mut canvas = Self::new(bounds.shape()[0], *shape, item as u64, room)?;
        (layer.pixels)(band_bytes, &mut |channel, rows, bytes| {
            canvas.put(channel, rows.start, &bytes)
        })?;
        Ok(canvas)
    }

    /// Stores whole rows of a channel, from `row` on.
    pub fn put(&mut self, channel: u64, row: u64, bytes: &[u8]) -> Result<()> {
        let offset = (channel * self.shape[0] + row) * self.shape[1] * self.item;
        match &mut self.held {
            Held::InMemory(all, _) => all[offset as usize..][..bytes.len()].copy_from_slice(bytes),
            Held::Spilled(file) => {
                let mut file = lock(file);
                let found = file.seek(SeekFrom::Start(offset));
                found.and_then(|_| file.write_all(bytes)).map_err(in_scratch)?;
            }
        }
        Ok(())
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.held, Held::InMemory(..))
    }

    /// A window that holds at least these rows and columns.
    pub fn window(&self, channel: u64, [rows, columns]: [Range<u64>; 2]) -> Result<Window<'_>> {
        let offset = |row: u64, column: u64| {
            ((channel * self.shape[0] + row) * self.shape[1] + column) * self.item
        };
        match &self.held {
            Held::InMemory(all, _) => {
                let bytes = all[offset(0, 0) as usize..offset(self.shape[0], 0) as usize].into();
                Ok(Window { bytes, corner: [0; 2], width: self.shape[1] as usize })
            }
            Held::Spilled(file) => {
                let (width, mut file) = ((columns.end - columns.start) as usize, lock(file));
                let mut bytes =
                    vec![0; (rows.end - rows.start) as usize * width * self.item as usize];
                for (row, into) in
                    rows.clone().zip(bytes.chunks_exact_mut(width * self.item as usize))
                {
                    let found = file.seek(SeekFrom::Start(offset(row, columns.start)));
                    found.and_then(|_| file.read_exact(into)).map_err(in_scratch)?;
                }
                Ok(Window {
                    bytes: bytes.into(),
                    corner: [rows.start as usize, columns.start as usize],
                    width,
                })
            }
        }
    }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        if let Held::InMemory(bytes, room) = &self.held {
            room.used.fetch_sub(bytes.len() as u64, Relaxed);
        }
    }
}

/// A tile's pixels, and what its effects need if it has any.
pub(super) type Loaded = (Canvas, Option<Adjustments>);

/// The tiles of some scenes, each decoded at its first use and dropped after its last.
pub(super) struct Shelf {
    places: HashMap<(usize, usize), Mutex<Place>>,
    room: Arc<Room>,
}

#[derive(Default)]
struct Place {
    uses_left: usize,
    /// The inner `None` is a tile that failed.
    canvas: Option<Option<Arc<Loaded>>>,
}

impl Shelf {
    /// `uses` names a scene and a layer for each time that it will be taken.
    pub fn new(uses: impl Iterator<Item = (usize, usize)>, memory: u64) -> Self {
        let mut places = HashMap::<_, Mutex<Place>>::new();
        uses.for_each(|tile| lock(places.entry(tile).or_default()).uses_left += 1);
        Self { places, room: Room::new(memory) }
    }

    pub fn take(
        &self,
        tile: (usize, usize),
        decode: impl FnOnce(&Arc<Room>) -> Result<Option<Loaded>>,
    ) -> Result<Option<Arc<Loaded>>> {
        let mut place = lock(&self.places[&tile]);
        let canvas = match place.canvas.take() {
            Some(canvas) => canvas,
            None => decode(&self.room)?.map(Arc::new),
        };
        place.uses_left -= 1;
        place.canvas = (place.uses_left > 0).then(|| canvas.clone());
        Ok(canvas)
    }
}
