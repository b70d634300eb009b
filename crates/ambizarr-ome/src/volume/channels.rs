//! Each channel's name, colour and display range, as OME-Zarr's `omero` has them.

use std::ops::Range;

use ambizarr::{JsonObject, Result};
use ambizarr_image::Channel;
use serde_json::{Value, json};

use super::{Settings, Volume};

/// Colours for channels that have none, the first few told apart by colour-blind readers too.
const PALETTE: [&str; 7] = ["00FF00", "FF00FF", "00FFFF", "FFFF00", "FF0000", "0000FF", "FFFFFF"];

/// What an ingest has learnt of a channel.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sighting {
    /// What the user says, which overrules what is stored.
    pub given: Channel,
    /// What a file says, which counts for a channel that has no name yet.
    pub found: Channel,
    /// The least and the greatest value.
    pub values: Option<[f64; 2]>,
}

impl Sighting {
    /// Whether it has a name or a colour.
    pub fn is_told(&self) -> bool {
        [&self.given, &self.found].iter().any(|own| own.name.is_some() || own.colour.is_some())
    }
}

impl Volume {
    /// The name of each channel that has one.
    pub fn channel_names(&self) -> Vec<Option<String>> {
        self.channels().into_iter().map(|channel| channel.name).collect()
    }

    /// For a viewer: the axis of channels, and each one's name, colour, and any range that a file or a
    /// person has chosen.
    pub fn display(&self) -> (Option<usize>, Vec<Value>) {
        let stored = entries(&mut self.group.attributes()).cloned().unwrap_or_default();
        let describe = |(own, entry): (Channel, Value)| {
            let is_chosen = own.window.is_some_and(|[start, end]| {
                entry["window"]["min"].as_f64() != Some(start)
                    || entry["window"]["max"].as_f64() != Some(end)
            });
            let is_rgb =
                ["Red", "Green", "Blue"].contains(&own.name.as_deref().unwrap_or_default());
            json!({"name": own.name, "colour": own.colour, "range": own.window.filter(|_| is_chosen || is_rgb), "active": entry["active"] != false})
        };
        (
            self.description.axes.iter().position(|axis| axis.is_channel()),
            self.channels().into_iter().zip(stored).map(describe).collect(),
        )
    }

    /// Empty if it describes none.
    pub(crate) fn channels(&self) -> Vec<Channel> {
        let channel = |entry: &Value| Channel {
            name: entry["label"].as_str().map(str::to_owned),
            colour: entry["color"].as_str().and_then(|colour| Channel::colour(colour).ok()),
            window: entry["window"]["start"]
                .as_f64()
                .zip(entry["window"]["end"].as_f64())
                .map(Into::into),
        };
        entries(&mut self.group.attributes())
            .map_or(Vec::new(), |entries| entries.iter().map(channel).collect())
    }

    /// The channels that level 0 spans, counted from its origin.
    pub(crate) fn channel_range(&self) -> Range<i64> {
        let (base, mut axes) = (&self.levels[0], self.description.axes.iter());
        let Some(axis) = axes.position(|axis| axis.is_channel()) else { return 0..1 };
        base.bounds().lower()[axis] - base.origin()[axis]
            ..base.bounds().upper()[axis] - base.origin()[axis]
    }

    /// Whether its channels are described. An image without a channel axis is described only if
    /// there is a name or a colour to keep, and a label never is.
    pub(crate) fn describes_channels<'s>(
        &self,
        mut sightings: impl Iterator<Item = &'s Sighting>,
    ) -> bool {
        let has_an_axis = self.description.axes.iter().any(|axis| axis.is_channel());
        !self.is_label()
            && (has_an_axis || !self.channels().is_empty() || sightings.any(Sighting::is_told))
    }

    /// Describes these channels, counted from the origin.
    pub(crate) fn describe_channels(&mut self, sightings: &[(i64, Sighting)]) -> Result<()> {
        if !self.describes_channels(sightings.iter().map(|own| &own.1)) {
            return Ok(());
        }
        let range = self.channel_range();
        let describe = |attributes: &mut JsonObject| {
            if entries(attributes).is_none() {
                attributes["ome"]["omero"] = json!({"channels": [], "rdefs": {"model": "color"}});
            }
            let first = align(attributes, range.clone(), false)?;
            let entries = entries(attributes).expect("just made");
            for (at, sighting) in sightings {
                let entry = usize::try_from(at - first).ok().and_then(|at| entries.get_mut(at));
                entry
                    .filter(|entry| entry.is_object())
                    .into_iter()
                    .for_each(|entry| note(entry, sighting));
            }
            Ok(())
        };
        // Most write batches have nothing new to say.
        let mut attributes = self.group.attributes();
        describe(&mut attributes)?;
        if attributes == self.group.attributes() {
            Ok(())
        } else {
            self.group.update_attributes(describe)
        }
    }
}

fn entries(attributes: &mut JsonObject) -> Option<&mut Vec<Value>> {
    attributes.get_mut("ome")?.get_mut("omero")?.get_mut("channels")?.as_array_mut()
}

/// Keeps one entry for each channel in `range`, and gives the first one's channel. Only a trim drops
/// entries, since a concurrent writer may have added channels that we have not seen.
pub(super) fn align(
    attributes: &mut JsonObject,
    mut range: Range<i64>,
    may_trim: bool,
) -> Result<i64> {
    let rank = attributes["ome"]["multiscales"][0]["axes"].as_array().map_or(0, Vec::len);
    let Some((mut settings, entries)) = Settings::find(attributes, rank)?.zip(entries(attributes))
    else {
        return Ok(range.start);
    };
    let (first, is_lone) = (settings.first_channel, range == (0..1));
    if !may_trim && !entries.is_empty() {
        range = range.start.min(first)..range.end.max(first + entries.len() as i64);
    }
    let entry = |at: i64| {
        let colour =
            if is_lone { "FFFFFF" } else { PALETTE[at.rem_euclid(PALETTE.len() as i64) as usize] };
        let blank = || json!({"color": colour, "active": true, "window": {"min": 0, "max": 1, "start": 0, "end": 1}});
        usize::try_from(at - first)
            .ok()
            .and_then(|at| entries.get(at).cloned())
            .unwrap_or_else(blank)
    };
    *entries = range.clone().take(1 << 16).map(entry).collect();
    if first != range.start {
        settings.first_channel = range.start;
        settings.store(attributes);
    }
    Ok(range.start)
}

fn note(entry: &mut Value, Sighting { given, found, values }: &Sighting) {
    let number = |name: &str| entry["window"][name].as_f64().unwrap_or(0.0);
    let (mut limits, mut shown) =
        ([number("min"), number("max")], [number("start"), number("end")]);
    let is_new = entry.get("label").is_none();
    let first = |own: &Option<String>| own.clone().filter(|_| is_new);
    if let Some(name) = given.name.clone().or_else(|| first(&found.name)) {
        if is_new && name == "Alpha" {
            entry["active"] = false.into();
        }
        entry["label"] = name.into();
    }
    if let Some(colour) = given.colour.clone().or_else(|| first(&found.colour)) {
        entry["color"] = colour.into();
    }
    // The display range follows the values, until a file or a person has set it.
    let follows = limits == shown;
    let window = found
        .window
        .filter(|own| follows && own[0] < own[1] && own.iter().all(|end| end.is_finite()));
    for [low, high] in values.iter().chain(&window) {
        limits = [limits[0].min(*low), limits[1].max(*high)];
    }
    shown = window.unwrap_or(if follows { limits } else { shown });
    if limits != [0.0; 2] {
        entry["window"] =
            json!({"min": limits[0], "max": limits[1], "start": shown[0], "end": shown[1]});
    }
}
