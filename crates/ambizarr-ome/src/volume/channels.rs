//! Each channel's name, colour and display range, as OME-Zarr's `omero` has them.

use std::ops::Range;

use ambizarr::{JsonObject, Result};
use ambizarr_image::Channel;
use serde_json::{Value, json};

use super::display::Display;
use super::values::hull;
use super::{Description, Settings, Values, Volume};

/// Colours for channels that have none, the first few told apart by colour-blind readers too.
const PALETTE: [&str; 7] = ["00FF00", "FF00FF", "00FFFF", "FFFF00", "FF0000", "0000FF", "FFFFFF"];

/// The colour of one channel among several, counted from the origin.
pub(crate) fn usual_colour(channel: i64) -> &'static str {
    PALETTE[channel.rem_euclid(PALETTE.len() as i64) as usize]
}

/// What a writer has learnt of a channel.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sighting {
    /// What the user says, which overrules what is stored.
    pub given: Channel,
    /// What a file says, which counts for a channel that has no name yet.
    pub found: Channel,
    pub values: Values,
    /// Whether the display range forgets what was chosen or seen before.
    pub starts_afresh: bool,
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
        let names: Vec<_> = self.channels().into_iter().map(|channel| channel.name).collect();
        if self.channel_axis().is_none() && names == [None] { Vec::new() } else { names }
    }

    /// For a viewer: the axis of channels, and each one's name, colour and display range.
    pub fn display(&self) -> (Option<usize>, Vec<Value>) {
        let stored = entries(&mut self.group.attributes()).cloned().unwrap_or_default();
        let describe = |(own, entry): (Channel, Value)| json!({"name": own.name, "colour": own.colour, "range": own.window, "active": entry["active"] != false});
        (
            self.channel_axis(),
            self.chosen_channels().into_iter().zip(stored).map(describe).collect(),
        )
    }

    /// Its channels, without the display ranges that only follow the values.
    pub(crate) fn chosen_channels(&self) -> Vec<Channel> {
        let stored = entries(&mut self.group.attributes()).cloned().unwrap_or_default();
        let settings = self.description.settings.as_ref();
        let choose = |((own, entry), at): ((Channel, Value), i64)| {
            let display =
                settings.and_then(|own| own.display.get(&at)).cloned().unwrap_or_default();
            let is_rgb =
                ["Red", "Green", "Blue"].contains(&own.name.as_deref().unwrap_or_default());
            Channel { window: own.window.filter(|_| is_rgb || !follows(&entry, &display)), ..own }
        };
        let first = settings.map_or(0, |own| own.first_channel);
        let channels: Vec<_> =
            self.channels().into_iter().zip(stored).zip(first..).map(choose).collect();
        let plain = Channel { colour: Some("FFFFFF".to_owned()), ..Channel::default() };
        if self.channel_axis().is_none() && channels == [plain] { Vec::new() } else { channels }
    }

    pub(super) fn channel_axis(&self) -> Option<usize> {
        self.description.axes.iter().position(|axis| axis.is_channel())
    }

    /// Each channel's name, colour and display range. Empty if it describes none.
    pub fn channels(&self) -> Vec<Channel> {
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
        let (base, Some(axis)) = (&self.levels[0], self.channel_axis()) else { return 0..1 };
        base.bounds().lower()[axis] - base.origin()[axis]
            ..base.bounds().upper()[axis] - base.origin()[axis]
    }

    /// Whether its channels are described, or will be once it has values. A label's never are.
    pub(crate) fn describes_channels<'s>(
        &self,
        mut sightings: impl Iterator<Item = &'s Sighting>,
    ) -> bool {
        let is_shown =
            self.description.settings.as_ref().is_some_and(|own| !own.display.is_empty());
        !self.is_label() && (is_shown || self.has_channels() || sightings.any(Sighting::is_told))
    }

    fn has_channels(&self) -> bool {
        self.channel_axis().is_some() || !self.channels().is_empty()
    }

    /// Describes these channels, counted from the origin, if it describes any.
    pub(crate) fn describe_channels(&mut self, sightings: &[(i64, Sighting)]) -> Result<()> {
        let all = || sightings.iter().map(|own| &own.1);
        let is_news =
            self.has_channels() || all().any(|own| own.is_told() || own.values.window().is_some());
        if is_news && self.describes_channels(all()) {
            self.store_channels(sightings)
        } else {
            Ok(())
        }
    }

    pub(super) fn store_channels(&mut self, sightings: &[(i64, Sighting)]) -> Result<()> {
        let (range, rank) = (self.channel_range(), self.description.axes.len());
        let describe = |attributes: &mut JsonObject| {
            if entries(attributes).is_none() {
                attributes["ome"]["omero"] = json!({"channels": [], "rdefs": {"model": "color"}});
                default_plane(attributes);
            }
            let first = align(attributes, range.clone(), false)?;
            let before = Settings::find(attributes, rank)?;
            let mut shown = before.as_ref().map(|own| own.display.clone()).unwrap_or_default();
            let entries = entries(attributes).expect("just made");
            for (at, sighting) in sightings {
                let entry = usize::try_from(at - first).ok().and_then(|at| entries.get_mut(at));
                if let Some(entry) = entry.filter(|entry| entry.is_object()) {
                    let display = shown.entry(*at).or_default();
                    note_names(entry, display, sighting);
                    note_range(entry, display, sighting);
                }
            }
            if let Some(before) = before.filter(|own| own.display != shown) {
                Settings { display: shown, ..before }.store(attributes);
            }
            Ok(())
        };
        // Most write batches have nothing new to say.
        let mut attributes = self.group.attributes();
        describe(&mut attributes)?;
        if attributes != self.group.attributes() {
            self.group.update_attributes(describe)?;
            self.description.settings = Description::parse(&self.group.attributes())?.settings;
        }
        Ok(())
    }
}

/// The members of `omero.rdefs`, if there is such an object. iohub needs it to name a time and a
/// section, so it is given any that it lacks.
pub(super) fn default_plane(attributes: &mut JsonObject) -> Option<&mut JsonObject> {
    let defaults = attributes.get_mut("ome")?.pointer_mut("/omero/rdefs")?.as_object_mut()?;
    ["defaultT", "defaultZ"]
        .into_iter()
        .for_each(|key| _ = defaults.entry(key).or_insert(json!(0)));
    Some(defaults)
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
    let rank = super::transformations::axes(&attributes["ome"]["multiscales"][0]).len();
    let settings = Settings::find(attributes, rank)?;
    let Some(entries) = entries(attributes) else { return Ok(range.start) };
    let first = settings.as_ref().map_or(range.start, |own| own.first_channel);
    let is_lone = range == (0..1);
    if !may_trim && !entries.is_empty() {
        range = range.start.min(first)..range.end.max(first + entries.len() as i64);
    }
    let entry = |at: i64| {
        let colour = if is_lone { "FFFFFF" } else { usual_colour(at) };
        let blank = || json!({"color": colour, "active": true, "window": {"min": 0, "max": 1, "start": 0, "end": 1}});
        usize::try_from(at - first)
            .ok()
            .and_then(|at| entries.get(at).cloned())
            .unwrap_or_else(blank)
    };
    *entries = range.clone().take(1 << 16).map(entry).collect();
    if let Some(mut settings) = settings.filter(|_| first != range.start) {
        settings.first_channel = range.start;
        settings.store(attributes);
    }
    Ok(range.start)
}

fn note_names(entry: &mut Value, display: &mut Display, Sighting { given, found, .. }: &Sighting) {
    let is_new = entry.get("label").is_none();
    let first = |own: &Option<String>| own.clone().filter(|_| is_new);
    match given.name.clone().or_else(|| first(&found.name)) {
        Some(name) if name.is_empty() => {
            _ = entry.as_object_mut().map(|own| own.shift_remove("label"))
        }
        Some(name) => {
            if is_new && name == "Alpha" {
                entry["active"] = false.into();
            }
            entry["label"] = name.into();
        }
        None => {}
    }
    let of_file = first(&found.colour).filter(|_| !display.is_coloured);
    if let Some(colour) = given.colour.clone().or(of_file) {
        entry["color"] = colour.into();
    }
    display.is_coloured |= given.colour.is_some();
}

/// The limits of a channel's values, and the range that is shown.
fn window(entry: &Value) -> [[f64; 2]; 2] {
    [["min", "max"], ["start", "end"]]
        .map(|ends| ends.map(|name| entry["window"][name].as_f64().unwrap_or(0.0)))
}

/// Whether a display range follows the values. One that is not as we left it was set by hand. Before
/// we have seen a value, only a range that spans the limits is taken as unset.
fn follows(entry: &Value, display: &Display) -> bool {
    let [limits, shown] = window(entry);
    !display.is_chosen && shown == display.seen.window().unwrap_or(limits)
}

fn note_range(entry: &mut Value, display: &mut Display, sighting: &Sighting) {
    let Sighting { given, found, values, starts_afresh } = sighting;
    let [limits, mut shown] = window(entry);
    if *starts_afresh {
        (display.is_chosen, display.seen, shown) = (false, Values::default(), limits);
    }
    let follows = *starts_afresh || follows(entry, display);
    let is_sound = |own: &[f64; 2]| own[0] < own[1] && (own[1] - own[0]).is_finite();
    let of_file =
        found.window.filter(|own| follows && display.seen.window().is_none() && is_sound(own));
    if let Some(chosen) = given.window.or(of_file) {
        (display.is_chosen, shown) = (true, chosen);
    } else if follows {
        display.seen.merge(*values);
        // The entry has the limits.
        display.seen.limits = None;
    }
    let limits = hull(Some(limits), values.limits).unwrap_or(limits);
    if follows && !display.is_chosen {
        shown = display.seen.window().unwrap_or(limits);
    }
    let limits = hull(Some(limits), Some(shown)).unwrap_or(limits);
    if [limits, shown] != window(entry) {
        entry["window"] =
            json!({"min": limits[0], "max": limits[1], "start": shown[0], "end": shown[1]});
    }
}
