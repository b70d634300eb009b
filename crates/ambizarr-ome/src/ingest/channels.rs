//! Which channel an image goes to, and what that is called.

use std::collections::{BTreeMap, HashMap};

use ambizarr::{Remedy, Result, ensure, error};
use ambizarr_image::MOST_CHANNELS;

use super::drawing::Drawing;
use super::layouts::Channel;
use super::names::Natural;
use super::place::Start;
use super::run::Run;
use crate::Volume;
use crate::volume::Sighting;

impl Run<'_> {
    /// Each file's first channel. Words that are new take the next ones, in their natural order.
    pub fn number_channels(&mut self, starts: &[Start]) -> Result<Vec<i64>> {
        let each = starts.first().map_or(1, |start| start.file.opened.image.channels);
        let (mut keys, mut origin, mut stored) = (Vec::new(), 0, Vec::new());
        if let Some(volume) = &self.volume {
            keys = volume
                .description
                .settings
                .as_ref()
                .map(|own| own.channel_keys.clone())
                .unwrap_or_default();
            origin = volume.roles()?.five(&volume.levels()[0].origin())[1];
            let (range, names) = (volume.channel_range(), volume.channel_names());
            stored = (0..range.end)
                .map(|at| {
                    usize::try_from(at - range.start)
                        .ok()
                        .and_then(|at| names.get(at).cloned().flatten())
                })
                .collect();
            if !volume.levels()[0].bounds().is_empty()
                && starts.iter().any(|start| matches!(start.c, Some(Channel::Word(_))))
            {
                keys.resize(keys.len().max(stored.len().div_ceil(each as usize)), String::new());
            }
        }
        let word = |start: &Start| {
            if let Some(Channel::Word(word)) = &start.c {
                Some((Natural::of(word), word.clone()))
            } else {
                None
            }
        };
        let (mut numbers, words) =
            (HashMap::new(), starts.iter().filter_map(word).collect::<BTreeMap<_, _>>());
        // Where the user's names are the files' own words, they fix the order whichever comes first.
        let given = &self.ingest.options.channel_names;
        let is_given = |word: &Natural| given.iter().any(|name| Natural::of(name) == *word);
        if keys.is_empty() && each == 1 && !words.is_empty() && words.keys().all(is_given) {
            keys = given.clone();
        }
        for (natural, word) in words {
            let by_key = keys.iter().position(|key| !key.is_empty() && Natural::of(key) == natural);
            let is_its_name = |at: &usize| {
                keys.get(*at).is_none_or(String::is_empty)
                    && stored[*at].as_deref().is_some_and(|name| Natural::of(name) == natural)
            };
            let at = by_key
                .or((0..stored.len()).find(is_its_name).filter(|_| each == 1))
                .unwrap_or(keys.len());
            keys.resize(keys.len().max(at + 1), String::new());
            if by_key.is_none() {
                keys[at] = word;
            }
            numbers.insert(natural, at as i64 * each as i64);
        }
        ensure!(
            keys.len() as u64 * each <= MOST_CHANNELS,
            error!(
                InvalidInput,
                "the names give {} channels; the limit is {MOST_CHANNELS}",
                keys.len()
            )
            .suggest("check {}", [Remedy::option("pattern")])
        );
        self.naming.channel_keys = keys;
        let first = self.volume.as_ref().map_or(0, |volume| volume.channel_range().start);
        let number = |start: &Start| match &start.c {
            Some(Channel::Word(word)) => origin + numbers[&Natural::of(word)],
            Some(Channel::Number(at)) => *at,
            None => origin + first,
        };
        Ok(starts.iter().map(number).collect())
    }

    /// What the user, the names and the files say of each channel, counted from the origin.
    pub fn sightings<'d>(
        &self,
        volume: &Volume,
        drawings: impl Iterator<Item = &'d Drawing>,
    ) -> Result<Vec<(i64, Sighting)>> {
        let (origin, mut found) =
            (volume.roles()?.five(&volume.levels()[0].origin())[1], BTreeMap::<_, Sighting>::new());
        for tile in drawings.flat_map(|drawing| &drawing.request.tiles) {
            let (first, channels) = (
                tile.placed.channels.map_or(0, |own| own.0 - origin),
                &tile.pixels.opened.image.about.channels,
            );
            let key = usize::try_from(first)
                .ok()
                .and_then(|first| self.naming.channel_keys.get(first / channels.len()))
                .filter(|key| !key.is_empty());
            for (c, channel) in (first..).zip(channels) {
                found.entry(c).or_insert_with(|| {
                    let mut found = channel.clone();
                    found.name = match (key, &channel.name) {
                        (Some(key), _) if channels.len() == 1 => Some(key.clone()),
                        (Some(key), name) => Some(format!(
                            "{key} {}",
                            name.clone().unwrap_or((c - first).to_string())
                        )),
                        (None, name) => name.clone(),
                    };
                    Sighting { found, ..Sighting::default() }
                });
            }
        }
        for (c, given) in
            (volume.channel_range().start..).zip(self.ingest.options.described_channels()?)
        {
            found.entry(c).or_default().given = given;
        }
        Ok(found.into_iter().collect())
    }
}
