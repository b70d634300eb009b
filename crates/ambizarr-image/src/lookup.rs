//! Planes whose samples stand for other values: the greys of a palette, or calibrated numbers.

use std::path::Path;
use std::sync::Arc;

use ambizarr::Result;

use crate::plane::{Decoder, Drain, Plane};

/// The value of each unsigned sample of one or two bytes.
#[derive(Debug)]
pub(crate) struct Lookup {
    sample_bytes: usize,
    value_bytes: usize,
    values: Vec<u8>,
}

impl Lookup {
    /// `value` gives the little-endian bytes that a sample stands for.
    pub fn new<const N: usize>(sample_bytes: usize, value: impl Fn(usize) -> [u8; N]) -> Arc<Self> {
        let values = (0..1 << (8 * sample_bytes)).flat_map(value).collect();
        Arc::new(Self { sample_bytes, value_bytes: N, values })
    }

    /// The greys of a palette, unless the indices themselves are the data.
    ///
    /// Optimisers and editors store a grey image as indices into the greys that it uses, in any
    /// order. A palette of colours marks labels, and a full rising ramp only sets the contrast.
    pub fn of_palette(colours: &[[u8; 3]]) -> Option<Arc<Self>> {
        let is_grey = colours.iter().all(|[red, green, blue]| red == green && green == blue);
        let is_a_ramp = colours.len() == 256 && colours.is_sorted();
        let grey = |index: usize| [colours.get(index).map_or(0, |colour| colour[0])];
        (is_grey && !is_a_ramp && !colours.is_empty()).then(|| Self::new(1, grey))
    }
}

impl Plane {
    /// The plane, with each sample replaced by its value.
    pub fn looked_up(self, lookup: &Arc<Lookup>) -> Self {
        let Self { height, width, samples, .. } = self;
        let decoder = Arc::new(LookedUp { stored: self, lookup: lookup.clone() });
        Self { height, width, samples, decoder, number: 0 }
    }
}

#[derive(Debug)]
struct LookedUp {
    stored: Plane,
    lookup: Arc<Lookup>,
}

impl Decoder for LookedUp {
    fn path(&self) -> &Path {
        self.stored.decoder.path()
    }

    fn decode(&self, _: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        let Lookup { sample_bytes, value_bytes, ref values } = *self.lookup;
        let (stored_row_bytes, mut samples) = (row_bytes / value_bytes * sample_bytes, Vec::new());
        self.stored.decoder.decode(&self.stored, stored_row_bytes, &mut |fill| {
            drain(&mut |into| {
                samples.resize(into.len() / value_bytes * sample_bytes, 0);
                fill(&mut samples)?;
                let pairs = into.chunks_exact_mut(value_bytes).zip(samples.chunks(sample_bytes));
                for (value, sample) in pairs {
                    let index = sample.iter().rev().fold(0, |at, &byte| at << 8 | byte as usize);
                    value.copy_from_slice(&values[index * value_bytes..][..value_bytes]);
                }
                Ok(())
            })
        })
    }
}
