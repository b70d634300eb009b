//! What a file's name says of its place.

mod guess;
mod natural;
mod order;
mod pattern;

use std::str::FromStr;

use ambizarr::{Error, Remedy, Result, ensure, error};
pub(super) use guess::{Guess, Named, commonest_kind, guess, is_plain_alone};
pub(super) use natural::Natural;
pub(super) use order::Sequence;
pub(super) use pattern::{Fields, Matcher};

use super::Ingest;
use crate::Volume;
use crate::volume::Pattern;

/// An order in which to number files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// That of their paths, in which `a2` comes before `a10`.
    Name,
}

impl FromStr for Order {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(
            text.eq_ignore_ascii_case("name"),
            InvalidInput,
            "`{text}` is not an order; use name"
        );
        Ok(Self::Name)
    }
}

/// How a run reads names.
pub(super) struct Naming {
    /// `None` until there is a pattern.
    pub matcher: Option<Matcher>,
    /// Present if files are numbered in order. It holds those that are numbered already.
    pub sequence: Option<Sequence>,
    /// What stands for each channel in names or tables, as far as this run knows.
    pub channel_keys: Vec<String>,
}

impl Naming {
    /// What the user says counts, and otherwise what an earlier run stored.
    pub fn new(ingest: &Ingest, volume: Option<&Volume>) -> Result<Self> {
        let settings = volume.and_then(|volume| volume.description.settings.as_ref());
        let inherited = settings.filter(|_| ingest.positions.is_none() && ingest.pattern.is_none());
        let is_ordered = ingest.order.is_some() || inherited.is_some_and(|own| own.is_ordered);
        let stored = inherited
            .and_then(|own| own.pattern.clone())
            .filter(|_| ingest.order.is_none() || inherited.is_some_and(|own| own.is_ordered));
        let mut pattern = ingest
            .pattern
            .clone()
            .map(|text| Pattern { text, given: true, steps: Default::default() })
            .or(stored);
        if let Some(pattern) = &mut pattern {
            let earlier = settings
                .and_then(|own| own.pattern.as_ref())
                .filter(|own| own.text == pattern.text);
            pattern.steps = earlier.map(|own| own.steps.clone()).unwrap_or_default();
            pattern.steps.extend(&ingest.steps);
        }
        let matcher = pattern.map(Matcher::new).transpose()?;
        let has = |field| matcher.as_ref().is_some_and(|own| own.has(field));
        ensure!(
            !is_ordered || !(has('z') || ingest.positions.is_some()),
            error!(InvalidInput, "the sections cannot be both in order and placed")
                .suggest("leave out {}", [Remedy::option("order")])
        );
        ensure!(
            is_ordered || ingest.pattern.is_none() || "tczyx".chars().any(has),
            InvalidInput,
            "the pattern `{}` needs a field such as `{{z}}`, where the number is",
            ingest.pattern.as_deref().unwrap_or_default()
        );
        let is_guessed = matcher.is_none() && !is_ordered && ingest.positions.is_none();
        for (&field, &step) in &ingest.steps {
            ensure!(
                step.is_normal(),
                InvalidInput,
                "the step of `{field}` must be a number other than 0"
            );
            ensure!(
                field != 'c' && (has(field) || (is_guessed && field == 'z')),
                error!(
                    InvalidInput,
                    "there is a step for `{field}`, but no such position in the names"
                )
                .suggest("give {} with that field", [Remedy::option("pattern")])
            );
        }
        Ok(Self { matcher, sequence: is_ordered.then(Sequence::default), channel_keys: Vec::new() })
    }
}
