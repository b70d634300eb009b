//! A colour for each value of a label image, in `image-label.colors`.
//!
//! ome-zarr-models 1.6 fails without that list, and napari hides every value that it lacks. So the
//! list is complete for as long as it is short, and is then removed. One that anyone else has
//! changed is left alone.

use std::collections::BTreeSet;

use ambizarr::{DataType, ErrorKind, JsonObject, Region, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Volume;

const MAX_COLOURS: usize = 1000;
const BLOCK_BYTES: u64 = 64 << 20;

/// Some values of a label image. It stops growing once they are too many to list.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct LabelValues(BTreeSet<i128>);

impl LabelValues {
    /// The values of these elements, which are integers.
    pub fn of(data_type: &DataType, bytes: &[u8]) -> Self {
        let is_signed = !data_type.is_unsigned();
        match data_type.size() {
            Some(1) => Self::of_size::<1>(bytes, is_signed),
            Some(2) => Self::of_size::<2>(bytes, is_signed),
            Some(4) => Self::of_size::<4>(bytes, is_signed),
            _ => Self::of_size::<8>(bytes, is_signed),
        }
    }

    fn of_size<const N: usize>(bytes: &[u8], is_signed: bool) -> Self {
        let mut found = Self::default();
        found.extend(bytes.as_chunks::<N>().0.chunk_by(|a, b| a == b).map(|run| {
            let mut wide = [if is_signed && run[0][N - 1] > 127 { 255 } else { 0 }; 16];
            wide[..N].copy_from_slice(&run[0]);
            i128::from_le_bytes(wide)
        }));
        found
    }

    pub fn merge(&mut self, other: Self) {
        self.extend(other.0);
    }

    fn extend(&mut self, values: impl IntoIterator<Item = i128>) {
        for value in values {
            if self.are_too_many() {
                return;
            }
            self.0.insert(value);
        }
    }

    fn are_too_many(&self) -> bool {
        self.0.len() > MAX_COLOURS
    }

    /// The values that these attributes list, if the list is as we left it.
    fn listed_in(attributes: &JsonObject) -> Option<Self> {
        let entries = attributes.get("ome")?["image-label"]["colors"].as_array()?;
        let value = |own: &Value| {
            own["label-value"].as_number()?.as_i128().filter(|value| *own == entry(*value))
        };
        let values: BTreeSet<_> = entries.iter().map(value).collect::<Option<_>>()?;
        values.contains(&0).then_some(Self(values))
    }
}

/// The background is transparent, and neighbouring values get colours that differ.
pub(super) fn entry(value: i128) -> Value {
    let [red, green, blue] = [0xd1b5_4a33_u32, 0xabc9_8389, 0x8cb9_2ba7]
        .map(|step| 64 + ((value as u32).wrapping_mul(step) >> 24) * 3 / 4);
    let rgba = if value == 0 { [0; 4] } else { [red, green, blue, 255] };
    json!({"label-value": value, "rgba": rgba})
}

/// Adds `values` to our list of colours, if there is one.
pub(super) fn add(attributes: &mut JsonObject, values: &LabelValues) {
    let Some(mut listed) = LabelValues::listed_in(attributes) else { return };
    let Some(label) = attributes["ome"]["image-label"].as_object_mut() else { return };
    listed.merge(values.clone());
    // ome-zarr-models wants both lists to have the same values.
    if listed.are_too_many() || label.contains_key("properties") {
        label.shift_remove("colors");
    } else {
        label["colors"] = listed.0.into_iter().map(entry).collect();
    }
}

impl Volume {
    /// Whether it is a label whose colours follow its values.
    pub(crate) fn lists_colours(&self) -> bool {
        LabelValues::listed_in(&self.group.attributes()).is_some()
    }

    /// Gives a colour to each of these values that has none.
    pub(crate) fn colour(&mut self, values: &LabelValues) -> Result<()> {
        let listed = LabelValues::listed_in(&self.group.attributes());
        if listed.is_none_or(|own| own.0.is_superset(&values.0)) {
            return Ok(());
        }
        self.group.update_attributes(|attributes| {
            add(attributes, values);
            Ok(())
        })
    }

    /// The same, for the values within these regions of level 0.
    pub(super) fn colour_stored(&mut self, regions: &[Region]) -> Result<()> {
        let (base, mut values) = (&self.levels[0], LabelValues::default());
        for region in regions.iter().filter_map(|own| own.intersection(base.bounds())) {
            for block in base.blocks(&region, BLOCK_BYTES, false) {
                if values.are_too_many() {
                    break;
                }
                match base.read_bytes(&block) {
                    Ok(bytes) => values.merge(LabelValues::of(base.dtype(), &bytes)),
                    Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                    // The write has succeeded, and a concurrent trim must not make it seem otherwise.
                    Err(_) => {}
                }
            }
        }
        self.colour(&values)
    }
}
