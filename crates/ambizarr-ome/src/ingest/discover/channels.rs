//! Which channel an image goes to.

use std::collections::BTreeMap;

use ambizarr::{Remedy, Result, ensure, error};
use ambizarr_image::MAX_CHANNELS;

use super::names::Natural;
use super::scheme::Scheme;
use super::tables::Channel;
use crate::ingest::context::Context;

/// Each file's first channel, from what its name or row has `given`. Every file has `each` channels.
/// Words that are new take the next channels, in their natural order.
pub(super) fn number_channels(
    cx: Context,
    scheme: &mut Scheme,
    each: u64,
    given: &[Option<&Channel>],
) -> Result<Vec<i64>> {
    let (mut keys, mut origin, mut stored) = (Vec::new(), 0, Vec::new());
    if let Some(volume) = &cx.target.volume {
        keys = volume.source_rules()?.channel_keys;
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
            && given.iter().any(|own| matches!(own, Some(Channel::Word(_))))
        {
            keys.resize(keys.len().max(stored.len().div_ceil(each as usize)), String::new());
        }
    }
    let word = |channel: &Option<&Channel>| {
        if let Some(Channel::Word(word)) = channel {
            Some((Natural::of(word), word.clone()))
        } else {
            None
        }
    };
    let (mut numbers, words) =
        (BTreeMap::new(), given.iter().filter_map(word).collect::<BTreeMap<_, _>>());
    // Where the user's names are the files' own words, they fix the order whichever comes first.
    let names = &cx.ingest.options.channel_names;
    let is_given = |word: &Natural| names.iter().any(|name| Natural::of(name) == *word);
    // The images of a container have their channels in one order, whichever each gets first.
    let shared = cx.ingest.member.as_ref().map_or(&[][..], |own| &own.channel_keys[..]);
    let agrees = keys.iter().zip(shared).all(|(own, other)| Natural::of(own) == Natural::of(other));
    if agrees && !words.is_empty() {
        keys.extend_from_slice(shared.get(keys.len()..).unwrap_or_default());
    }
    if keys.is_empty() && each == 1 && !words.is_empty() && words.keys().all(is_given) {
        keys = names.clone();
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
        keys.len() as u64 * each <= MAX_CHANNELS,
        error!(InvalidInput, "the names give {} channels; the limit is {MAX_CHANNELS}", keys.len())
            .suggest("check {}", [Remedy::option("pattern")])
    );
    scheme.channel_keys = keys;
    let first = cx.target.volume.as_ref().map_or(0, |volume| volume.channel_range().start);
    let number = |channel: &Option<&Channel>| match channel {
        Some(Channel::Word(word)) => origin + numbers[&Natural::of(word)],
        Some(Channel::Number(at)) => *at,
        None => origin + first,
    };
    Ok(given.iter().map(number).collect())
}
