//! Masks, flat fields and warps, loaded once for the tiles that share them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use ambizarr::internal::Spares;
use ambizarr::internal::input::{Input, Inputs};
use ambizarr::internal::parallel::{self, lock};
use ambizarr::{Result, ensure, error};
use ambizarr_image::{Image, Reading};

use super::canvas::{Canvas, Room};
use super::field::{Field, Survey};
use super::inverse::Inverse;
use super::sample::to_floats;
use crate::effects::Companion;
use crate::transform::Chain;

/// So many of each kind are kept while no tile uses them.
const MAX_IDLE: usize = 8;
const BAND_BYTES: u64 = 1 << 20;

/// Reads an image's header. It is handed in, since an image may be a volume, which draws through here.
type Open = fn(&Input, &Reading) -> Result<Image>;

/// What has been loaded lately.
pub(crate) struct Companions {
    open: Open,
    inputs: Inputs,
    room: Arc<Room>,
    masks: Recent<Companion, Canvas>,
    flat_fields: Recent<Companion, FlatField>,
    fields: Recent<Companion, Field>,
    surveys: Recent<Companion, Survey>,
    inverses: Recent<(Chain, [u64; 2]), Inverse>,
}

pub(crate) struct FlatField {
    /// One over each pixel, as `f32`.
    pub(super) reciprocals: Canvas,
    /// The mean of each channel.
    pub means: Vec<f64>,
}

type Loaded<T> = Arc<Mutex<Option<Arc<T>>>>;

/// The latest first.
struct Recent<K, T>(Mutex<VecDeque<(K, Loaded<T>)>>);

impl<K: Clone + PartialEq, T> Recent<K, T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: &K, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let (mut all, mut idle) = (lock(&self.0), 0);
        let found = all.iter().position(|(own, _)| own == key).and_then(|at| all.remove(at));
        let (key, place) = found.unwrap_or_else(|| (key.clone(), Loaded::default()));
        all.retain(|(_, other)| {
            let is_used = Arc::strong_count(other) > 1
                || lock(other).as_ref().is_some_and(|own| Arc::strong_count(own) > 1);
            idle += usize::from(!is_used);
            is_used || idle < MAX_IDLE
        });
        all.push_front((key, place.clone()));
        drop(all);
        let mut place = lock(&place);
        let loaded = place.clone().map_or_else(|| load().map(Arc::new), Ok)?;
        Ok(place.insert(loaded).clone())
    }
}

impl Companions {
    /// Masks and flat fields that do not fit into `memory` go to scratch files.
    pub fn new(open: Open, inputs: Inputs, memory: u64) -> Self {
        Self {
            open,
            inputs,
            room: Room::new(memory),
            masks: Recent::new(),
            flat_fields: Recent::new(),
            fields: Recent::new(),
            surveys: Recent::new(),
            inverses: Recent::new(),
        }
    }

    /// The companion's file, which must be as it is on record.
    fn input(&self, companion: &Companion) -> Result<Input> {
        let input = self.inputs.at(companion.place());
        companion.found_at(&input).map(|_| input)
    }

    /// For each pixel of a tile of `shape`, the distance to the nearest masked one, as `u16`.
    pub(super) fn mask(&self, mask: &Companion, shape: [u64; 2]) -> Result<Arc<Canvas>> {
        let loaded =
            self.masks.get(mask, || load_mask(self.open, &self.input(mask)?, &self.room))?;
        check_shape("mask", mask, &loaded, shape).map(|()| loaded)
    }

    pub fn flat_field(&self, image: &Companion, shape: [u64; 2]) -> Result<Arc<FlatField>> {
        let load = || load_flat_field(self.open, &self.input(image)?, &self.room);
        let loaded = self.flat_fields.get(image, load)?;
        check_shape("flat field", image, &loaded.reciprocals, shape).map(|()| loaded)
    }

    pub(super) fn field(&self, field: &Companion) -> Result<Arc<Field>> {
        self.fields.get(field, || Field::open(self.input(field)?))
    }

    pub(super) fn survey(&self, field: &Companion) -> Result<Arc<Survey>> {
        self.surveys.get(field, || self.field(field)?.survey())
    }

    pub(super) fn inverse(&self, chain: &Chain, shape: [u64; 2]) -> Result<Arc<Inverse>> {
        self.inverses.get(&(chain.clone(), shape), || Inverse::new(chain, shape))
    }
}

fn check_shape(kind: &str, own: &Companion, canvas: &Canvas, tile: [u64; 2]) -> Result<()> {
    let [height, width] = canvas.shape;
    ensure!(
        canvas.shape == tile,
        InvalidInput,
        "is {} x {} pixels, but its {kind} `{}` is {width} x {height}; they must be of one size",
        tile[1],
        tile[0],
        own.file
    );
    Ok(())
}

/// A mask or a flat field. The pages of a stack count as its channels.
struct Picture {
    image: Image,
    channels: u64,
    shape: [u64; 2],
}

impl Picture {
    fn open(open: Open, input: &Input, is_label: bool) -> Result<Self> {
        let reading = Reading { alone: true, is_label, ..Reading::default() };
        // No option could tell the axes of an array whose last one may be colour.
        let as_colour = Reading { axes: Some("yxc".parse()?), ..reading.clone() };
        let image =
            open(input, &reading).or_else(|error| open(input, &as_colour).map_err(|_| error))?;
        let shape = [image.sections[0].height, image.sections[0].width];
        ensure!(
            image.sections.iter().all(|own| {
                [own.height, own.width] == shape && own.channels == (0..image.channels)
            }),
            InvalidInput,
            "{}: holds several images that differ in size or channels",
            input.display()
        );
        Ok(Self { channels: image.sections.len() as u64 * image.channels, shape, image })
    }

    /// Gives `take` a channel, a first row, and the values of whole rows.
    fn decode(&self, mut take: impl FnMut(u64, u64, Vec<f64>) -> Result<()>) -> Result<()> {
        let image = &self.image;
        for (page, section) in (0..).zip(&image.sections) {
            image.decode(section, BAND_BYTES, &Spares::default(), |band| {
                let values = to_floats(&image.data_type, &band.bytes)
                    .map_err(|error| error.at(image.path.display()))?;
                take(page * image.channels + band.channel, band.rows.start, values)?;
                parallel::checkpoint()
            })?;
        }
        Ok(())
    }
}

fn load_flat_field(open: Open, input: &Input, room: &Arc<Room>) -> Result<FlatField> {
    let picture = Picture::open(open, input, false)?;
    let [height, width] = picture.shape;
    let mut reciprocals = Canvas::new(picture.channels, picture.shape, 4, room)?;
    let mut means = vec![0.0; picture.channels as usize];
    picture.decode(|channel, row, values| {
        let inverted: Vec<_> = values.iter().map(|value| value.recip() as f32).collect();
        if let Some(at) = inverted.iter().position(|own| !(own.is_normal() && *own > 0.0)) {
            return Err(error!(
                InvalidInput,
                "{}: has {} in row {}, column {}, and a flat field is divided by, so it must be \
                 positive everywhere; fill such pixels from their neighbours, or smooth it",
                input.display(),
                values[at],
                row + at as u64 / width,
                at as u64 % width
            ));
        }
        means[channel as usize] += values.iter().sum::<f64>();
        reciprocals.put(channel, row, bytemuck::cast_slice(&inverted))
    })?;
    means.iter_mut().for_each(|sum| *sum /= (height * width) as f64);
    Ok(FlatField { reciprocals, means })
}

/// A mask leaves out what is black, and what is transparent.
fn load_mask(open: Open, input: &Input, room: &Arc<Room>) -> Result<Canvas> {
    const COLOURED: u16 = 1;
    const OPAQUE: u16 = 2;
    let picture = Picture::open(open, input, true)?;
    ensure!(
        picture.image.sections.len() == 1,
        InvalidInput,
        "{}: is a stack, and a mask is one image; give each section a row and a mask of its own",
        input.display()
    );
    let [height, width] = picture.shape;
    let mut canvas = Canvas::new(1, picture.shape, 2, room)?;
    let rows = |canvas: &Canvas, first: u64, count: u64| -> Result<Vec<u16>> {
        let window = canvas.window(0, [first..first + count, 0..width])?;
        let start = window.index(first as usize, 0);
        Ok((start..start + (count * width) as usize).map(|at| window.get(at)).collect())
    };
    // Channels come one by one, so each pixel gathers a bit for having colour, and one for being opaque.
    let bits: &[u16] = match picture.channels {
        1 => &[COLOURED | OPAQUE],
        2 => &[COLOURED, OPAQUE],
        4 => &[COLOURED, COLOURED, COLOURED, OPAQUE],
        _ => &[COLOURED | OPAQUE; 3],
    };
    picture.decode(|channel, row, values| {
        let mut kept = rows(&canvas, row, values.len() as u64 / width)?;
        let bit = bits.get(channel as usize).copied().unwrap_or(0);
        for (kept, value) in kept.iter_mut().zip(values) {
            *kept |= if value.abs() > 0.0 { bit } else { 0 };
        }
        canvas.put(0, row, bytemuck::cast_slice(&kept))
    })?;
    // A sweep down and a sweep up give the distance in the moves of a king, as a tile's own edges do.
    for is_down in [true, false] {
        let mut before = vec![u16::MAX; width as usize];
        for row in (0..height).map(|row| if is_down { row } else { height - 1 - row }) {
            let (mut own, mut beside) = (rows(&canvas, row, 1)?, u16::MAX);
            if is_down {
                own.iter_mut()
                    .for_each(|own| *own = u16::MAX * u16::from(*own == COLOURED | OPAQUE));
            }
            let last = own.len() - 1;
            for x in (0..=last).map(|x| if is_down { x } else { last - x }) {
                let near = before[x.saturating_sub(1)].min(before[x]).min(before[last.min(x + 1)]);
                own[x] = own[x].min(near.min(beside).saturating_add(1));
                beside = own[x];
            }
            canvas.put(0, row, bytemuck::cast_slice(&own))?;
            before = own;
        }
    }
    Ok(canvas)
}
