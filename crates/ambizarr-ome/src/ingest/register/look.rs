//! Pictures of tiles for the matcher. They are drawn as the volume's pixels are, with flat field, mask
//! and gain, and only what is asked for is kept.

use std::sync::Mutex;

use ambizarr::internal::Spares;
use ambizarr::internal::input::{Inputs, absolute};
use ambizarr::internal::parallel::lock;
use ambizarr::{Error, Region, Result};
use ambizarr_align::{Picture, Reducer, Window};
use serde::{Deserialize, Serialize};

use super::first_channel;
use crate::effects::Effects;
use crate::ingest::finder::Finder;
use crate::ingest::tile::Pixels;
use crate::placement::{Blend, IDENTITY, Placement};
use crate::provenance::Placed;
use crate::resample::{Companions, Renderer, Scene, to_floats};

/// So many bytes of pixels become floats at a time, which take up to 12 times their room.
const BYTES_AT_ONCE: usize = 1 << 15;

/// A tile within a task.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Member {
    /// Its `path` opens the file anywhere.
    pub placed: Placed,
    z: i64,
    /// `None` in a worker, until it has opened the file.
    #[serde(skip)]
    pixels: Option<Pixels>,
}

/// A tile that could not be decoded.
#[derive(Serialize, Deserialize)]
pub(crate) struct Undecoded {
    /// Its number among the members that were looked at.
    pub number: usize,
    pub error: Error,
}

/// A picture to make.
pub(super) struct View {
    pub window: Window,
    pub factor: usize,
    /// The first channel of the tiles that count. Without one, it shows the mean of all channels.
    pub channel: Option<i64>,
}

/// What it takes to look at tiles.
#[derive(Clone, Copy)]
pub(super) struct Viewer<'a> {
    pub companions: &'a Companions,
    /// The most decoded tiles to hold.
    pub memory: u64,
}

impl Member {
    pub fn new(
        mut placed: Placed,
        pixels: Pixels,
        z: i64,
        companions: &Companions,
    ) -> Result<Self> {
        placed.path = absolute(&pixels.opened.image.path).to_str().map(str::to_owned);
        placed.channels.get_or_insert((0, pixels.opened.image.channels));
        placed.fit(companions)?;
        Ok(Self { placed, z, pixels: Some(pixels) })
    }

    /// The box around it.
    pub fn window(&self) -> Result<Window> {
        Ok(window_of(&self.placed.bounds()?))
    }
}

/// Opens the files of members that another process has sent.
pub(super) fn open_files<'m>(
    members: impl Iterator<Item = &'m mut Member>,
    inputs: &Inputs,
) -> Result<()> {
    let mut finder = Finder::new(inputs, None, None, false);
    for Member { placed, z, pixels } in members {
        let found = finder.find(placed, [0, *z]);
        let advice = "every worker must see the files as the driver does";
        *pixels = Some(found.map_err(|error| error.advise(advice))?);
    }
    Ok(())
}

/// The y and x of a box in c, y and x.
pub(super) fn window_of(part: &Region) -> Window {
    let shape = part.shape();
    Window {
        start: [1, 2].map(|axis| part.lower()[axis]),
        shape: [1, 2].map(|axis| shape[axis] as usize),
    }
}

impl View {
    /// Every pixel of a window.
    pub fn of(window: Window) -> Self {
        Self { window, factor: 1, channel: None }
    }
}

impl Viewer<'_> {
    /// A picture for each view, with the mean where tiles overlap. Each tile that any view shows is
    /// decoded once. They take turns, since a sum of floats depends on its order.
    pub fn look(
        &self,
        tiles: &[Member],
        views: &[View],
    ) -> Result<Result<Vec<Picture>, Undecoded>> {
        let reducers = views.iter().map(|view| Reducer::new(view.window, view.factor));
        let (reducers, spares) = (Mutex::new(Vec::from_iter(reducers)), Spares::default());
        for (number, tile) in tiles.iter().enumerate() {
            let channel = Some(first_channel(&tile.placed));
            let is_shown = |view: &View| view.channel.is_none() || view.channel == channel;
            let add = |band: Window, values: &[f32]| {
                let mut reducers = lock(&reducers);
                let shown = views.iter().zip(reducers.iter_mut()).filter(|own| is_shown(own.0));
                shown.for_each(|(_, reducer)| reducer.add(band, values));
            };
            if let Some(error) = self.draw(tile, views, &spares, &add)? {
                return Ok(Err(Undecoded { number, error }));
            }
        }
        Ok(Ok(lock(&reducers).drain(..).map(Reducer::finish).collect()))
    }

    /// Hands on a tile's values within these views, in bands. Gives the error if it does not decode.
    fn draw(
        &self,
        Member { placed, pixels, .. }: &Member,
        views: &[View],
        spares: &Spares,
        add: &(dyn Fn(Window, &[f32]) + Sync),
    ) -> Result<Option<Error>> {
        let (pixels, bounds) = (pixels.as_ref().expect("opened first"), placed.bounds()?);
        // Without a gain and a fraction, a tile streams from its file, which is many times as fast.
        let (mut plain, Effects { gain, offset, .. }) = (placed.clone(), &placed.effects);
        (plain.effects.gain, plain.effects.offset) = (1.0, 0.0);
        let is_upright = placed.placement.matrix() == IDENTITY && !placed.effects.bends();
        if is_upright && views.iter().all(|view| view.factor > 1) {
            plain.placement = Placement::at(window_of(&bounds).start);
        }
        let mut windows = Vec::from_iter(views.iter().map(|view| view.window));
        windows.dedup();
        let region = |part: Window| {
            let [y, x] = [0, 1].map(|axis| part.start[axis]..part.end()[axis]);
            Region::new([bounds.range(0), y, x])
        };
        let parts = windows.iter().filter_map(|window| window.intersection(&window_of(&bounds)));
        let parts: Vec<_> = parts.map(region).collect::<Result<_>>()?;
        if parts.is_empty() {
            return Ok(None);
        }
        let data_type = &pixels.opened.image.data_type;
        let sink = |_, part: &Region, bytes: Option<Vec<u8>>| {
            let (bytes, mut band) = (bytes.unwrap_or_default(), window_of(part));
            let row_bytes = (bytes.len() / band.shape[0].max(1)).max(1);
            for rows in bytes.chunks(row_bytes * BYTES_AT_ONCE.div_ceil(row_bytes)) {
                let values = to_floats(data_type, rows)?.into_iter();
                band.shape[0] = rows.len() / row_bytes;
                add(band, &Vec::from_iter(values.map(|own| (gain * own + offset) as f32)));
                band.start[0] += band.shape[0] as i64;
            }
            Ok(())
        };
        let (fill, Self { companions, memory }) = (&vec![0; data_type.size().unwrap_or(1)], *self);
        let renderer = Renderer { data_type, fill, is_nearest: false, memory, companions };
        let layers = vec![pixels.layer(&plain, parts, spares)?];
        let scene = Scene { erased: Vec::new(), layers, blend: Blend::Last };
        Ok(renderer.render(&[scene], &sink, &|_, _| ())?.pop().map(|(.., error)| error))
    }
}
