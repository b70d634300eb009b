//! Pictures of tiles for the matcher. They are drawn as the volume's pixels are, with flat field, mask
//! and gain, and only what is asked for is kept.

use std::collections::HashMap;
use std::sync::Mutex;

use ambizarr::internal::Spares;
use ambizarr::internal::input::{Inputs, absolute};
use ambizarr::internal::parallel::lock;
use ambizarr::{Region, Result};
use ambizarr_align::{Picture, Reducer, Window};
use serde::{Deserialize, Serialize};

use crate::Blend;
use crate::ingest::finder::Finder;
use crate::ingest::tile::Pixels;
use crate::provenance::Placed;
use crate::resample::{Companions, Renderer, Scene, to_floats};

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
    pub cause: String,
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
    pub fn new(mut placed: Placed, pixels: Pixels, z: i64, companions: &Companions) -> Result<Self> {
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
    Window { start: [1, 2].map(|axis| part.lower()[axis]), shape: [1, 2].map(|axis| shape[axis] as usize) }
}

impl View {
    /// Every pixel of a window.
    pub fn of(window: Window) -> Self {
        Self { window, factor: 1, channel: None }
    }
}

impl Viewer<'_> {
    /// A picture for each view. Each tile that any of them shows is decoded once.
    pub fn look(&self, tiles: &[Member], views: &[View]) -> Result<Result<Vec<Picture>, Undecoded>> {
        let (spares, mut layers, mut numbers) = (Spares::default(), Vec::new(), Vec::new());
        let (mut firsts, mut data_type) = (HashMap::new(), None);
        let mut windows = Vec::from_iter(views.iter().map(|view| view.window));
        windows.dedup();
        for (number, Member { placed, pixels, .. }) in tiles.iter().enumerate() {
            let (pixels, bounds) = (pixels.as_ref().expect("opened first"), placed.bounds()?);
            let parts = windows.iter().filter_map(|window| window.intersection(&window_of(&bounds)));
            let region = |part: Window| {
                let [y, x] = [0, 1].map(|axis| part.start[axis]..part.end()[axis]);
                Region::new([bounds.range(0), y, x])
            };
            let parts: Vec<_> = parts.map(region).collect::<Result<_>>()?;
            firsts.extend(bounds.range(0).map(|c| (c, bounds.lower()[0])));
            data_type = Some(&pixels.opened.image.data_type);
            if !parts.is_empty() {
                layers.push(pixels.layer(placed, parts, &spares)?);
                numbers.push(number);
            }
        }
        let Some(data_type) = data_type else { return Ok(Ok(Vec::new())) };
        let reducers = views.iter().map(|view| Mutex::new(Reducer::new(view.window, view.factor)));
        let reducers = Vec::from_iter(reducers);
        let sink = |_, part: &Region, bytes: Option<Vec<u8>>| {
            let Some(bytes) = bytes else { return Ok(()) };
            let values = Vec::from_iter(to_floats(data_type, &bytes)?.into_iter().map(|own| own as f32));
            let channel = firsts.get(&part.lower()[0]).copied();
            for (view, reducer) in views.iter().zip(&reducers) {
                if view.channel.is_none() || view.channel == channel {
                    lock(reducer).add(window_of(part), &values);
                }
            }
            Ok(())
        };
        let (fill, Self { companions, memory }) = (&vec![0; data_type.size().unwrap_or(1)], *self);
        let renderer = Renderer { data_type, fill, is_nearest: false, memory, companions };
        let scene = Scene { erased: Vec::new(), layers, blend: Blend::Last };
        if let Some((_, layer, error)) = renderer.render(&[scene], &sink, &|_, _| ())?.pop() {
            return Ok(Err(Undecoded { number: numbers[layer], cause: error.to_string() }));
        }
        let finish = |reducer: Mutex<Reducer>| reducer.into_inner().ok().map(Reducer::finish);
        Ok(Ok(reducers.into_iter().filter_map(finish).collect()))
    }
}
