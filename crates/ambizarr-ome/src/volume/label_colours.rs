//! A colour for each value of a label image, in `image-label.colors`.
//!
//! ome-zarr-models 1.6 fails without that list, and napari hides every value that it lacks. So the
//! list is complete for as long as it is short, and is then removed. One that anyone else has
//! changed is left alone. A copy or a view of a label that has no list gets one from its pixels.

use std::collections::BTreeSet;

use ambizarr::{DataType, ErrorKind, JsonObject, Region, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Volume;

/// The longest list that is kept up with every write.
const MAX_COLOURS: usize = 1000;
/// The longest list that a copy or a view gets.
const MAX_VALUES: usize = 20_000;
/// The most elements that are read for such a list.
const MAX_READ_FOR_A_COPY: u64 = 1 << 30;
const MAX_READ_FOR_A_VIEW: u64 = 1 << 25;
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
        self.0.len() > MAX_VALUES
    }

    fn colours(&self) -> Value {
        self.0.iter().copied().map(entry).collect()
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
    if listed.0.len() > MAX_COLOURS || label.contains_key("properties") {
        label.shift_remove("colors");
    } else {
        label["colors"] = listed.colours();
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
        // The write has succeeded, and a concurrent trim must not make it seem otherwise.
        let (values, _) = self.values_within(regions)?;
        self.colour(&values)
    }

    /// The values within these regions of level 0, and whether all of those could be read.
    fn values_within(&self, regions: &[Region]) -> Result<(LabelValues, bool)> {
        let (base, mut values, mut is_whole) = (&self.levels[0], LabelValues::default(), true);
        for region in regions.iter().filter_map(|own| own.intersection(base.bounds())) {
            for block in base.blocks(&region, BLOCK_BYTES, false) {
                if values.are_too_many() {
                    break;
                }
                match base.read_bytes(&block) {
                    Ok(bytes) => values.merge(LabelValues::of(base.dtype(), &bytes)),
                    Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                    Err(_) => is_whole = false,
                }
            }
        }
        Ok((values, is_whole))
    }

    /// Whether it is a label of ours that says nothing of its values.
    pub(super) fn lacks_colours(&self) -> bool {
        let attributes = self.group.attributes();
        let is_bare =
            |own: &JsonObject| !own.contains_key("colors") && !own.contains_key("properties");
        self.description.settings.is_some()
            && self.levels[0].dtype().is_integer()
            && attributes["ome"]["image-label"].as_object().is_some_and(is_bare)
    }

    /// Colours for 0, the `known` values and those within `regions`, unless some would be left out.
    fn all_colours(
        &self,
        mut known: LabelValues,
        regions: &[Region],
        max_read: u64,
    ) -> Result<Option<Value>> {
        let inside = regions.iter().filter_map(|own| own.intersection(self.levels[0].bounds()));
        if inside.map(|own| own.size()).fold(0, u64::saturating_add) > max_read {
            return Ok(None);
        }
        let (values, is_whole) = self.values_within(regions)?;
        known.extend(values.0.into_iter().chain([0]));
        Ok((is_whole && !known.are_too_many()).then(|| known.colours()))
    }

    /// Gives a copy colours for the values in these `parts`, and those of the `earlier` copy.
    pub(super) fn colour_copy(&self, earlier: Option<&Self>, parts: &[Region]) -> Result<()> {
        let listed = |own: &Self| LabelValues::listed_in(&own.group.attributes());
        let Some(known) = earlier.map_or(Some(LabelValues::default()), listed) else {
            return Ok(());
        };
        let Some(colours) = self.all_colours(known, parts, MAX_READ_FOR_A_COPY)? else {
            return Ok(());
        };
        self.group.clone().update_attributes(|attributes| {
            attributes["ome"]["image-label"]["colors"] = colours.clone();
            Ok(())
        })
    }

    /// Adds colours to the `attributes` that a view shows, if this is a small label that has none.
    pub fn colour_view(&self, attributes: &mut JsonObject) -> Result<()> {
        let all = std::slice::from_ref(self.levels[0].bounds());
        if self.lacks_colours()
            && let Some(own) = self.all_colours(LabelValues::default(), all, MAX_READ_FOR_A_VIEW)?
        {
            attributes["ome"]["image-label"]["colors"] = own;
        }
        Ok(())
    }
}
