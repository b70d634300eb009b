//! How a run places files: by a pattern, by the order of their names, or by a table.

use ambizarr::{DataType, Remedy, Result, ensure, error};

use super::names::{Matcher, Sequence};
use super::tables::Table;
use crate::ingest::options::Ingest;
use crate::ingest::target::Target;
use crate::provenance::PublicNames;
use crate::volume::Pattern;

/// What a run knows of how its files are placed. A watcher's scheme grows with each arrival.
pub(in crate::ingest) struct Scheme {
    /// `None` until there is a pattern.
    pub matcher: Option<Matcher>,
    /// Present if files are numbered in order. It holds the files that are numbered already.
    pub sequence: Option<Sequence>,
    pub table: Option<Table>,
    /// The word that stands for each channel in names or tables.
    pub channel_keys: Vec<String>,
    /// The type and the number of channels that every image must have, and whose they are.
    pub kind: Option<((DataType, u64), String)>,
    /// The names of the files so far, by what a copy's records call them.
    pub(super) names: PublicNames,
}

impl Scheme {
    /// What the user says counts, and otherwise what an earlier run stored.
    pub fn new(ingest: &Ingest, target: &Target) -> Result<Self> {
        let settings =
            target.volume.as_ref().and_then(|volume| volume.description.settings.as_ref());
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
        Ok(Self {
            matcher,
            sequence: is_ordered.then(Sequence::default),
            table: ingest.positions.as_ref().map(|path| Table::new(target.inputs.at(path))),
            channel_keys: settings.map(|own| own.channel_keys.clone()).unwrap_or_default(),
            kind: None,
            names: PublicNames::default(),
        })
    }

    /// The names that stand for the ones in a copy's records.
    pub fn names(&self) -> &PublicNames {
        self.table.as_ref().map_or(&self.names, |table| &table.names)
    }

    /// Whether it gives each file a place, so that no pattern is left to guess.
    pub fn is_settled(&self) -> bool {
        self.table.is_some() || self.matcher.is_some() || self.sequence.is_some()
    }
}
