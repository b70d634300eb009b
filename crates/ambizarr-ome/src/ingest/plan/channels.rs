//! What each channel is to be called.

use std::collections::BTreeMap;

use ambizarr::Result;

use super::section::SectionPlan;
use crate::Volume;
use crate::ingest::context::Context;
use crate::ingest::discover::Scheme;
use crate::volume::{Sighting, usual_colour};

/// What the user, the names and the files say of each channel, counted from the origin.
pub(in crate::ingest) fn sightings(
    cx: Context,
    scheme: &Scheme,
    volume: &Volume,
    plans: &[SectionPlan],
) -> Result<BTreeMap<i64, Sighting>> {
    let origin = volume.roles()?.five(&volume.levels()[0].origin())[1];
    let mut sightings = BTreeMap::<_, Sighting>::new();
    for slot in plans.iter().flat_map(|plan| &plan.list.slots) {
        let Some(pixels) = &slot.pixels else { continue };
        let first = slot.placed.channels.map_or(0, |own| own.0 - origin)
            - pixels.section().channels.start as i64;
        let channels = &pixels.opened.image.about.channels;
        let key = usize::try_from(first)
            .ok()
            .and_then(|first| scheme.channel_keys.get(first / channels.len()));
        for (c, channel) in (first..).zip(channels) {
            sightings.entry(c).or_insert_with(|| {
                let mut found = channel.clone();
                found.name = match (key.filter(|key| !key.is_empty()), found.name) {
                    (Some(key), _) if channels.len() == 1 => Some(key.clone()),
                    (Some(key), name) => {
                        Some(format!("{key} {}", name.unwrap_or((c - first).to_string())))
                    }
                    (None, name) => name,
                };
                // A channel that reaches its well alone would be white there, and not in the others.
                if cx.ingest.member.is_some() && key.is_some() {
                    found.colour.get_or_insert_with(|| usual_colour(c).to_owned());
                }
                Sighting { found, ..Sighting::default() }
            });
        }
    }
    // What the user told a killed run is in its claims.
    let claimed = plans.iter().flat_map(|plan| &plan.before).flat_map(|own| &own.contents.labels);
    for label in claimed {
        let given = &mut sightings.entry(label.channel).or_default().given;
        (given.name, given.colour) = (label.name.clone(), label.colour.clone());
    }
    for (c, given) in (volume.channel_range().start..).zip(cx.ingest.options.described_channels()?)
    {
        sightings.entry(c).or_default().given = given;
    }
    Ok(sightings)
}
