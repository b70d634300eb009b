//! How a run places files: by a pattern, by the order of their names, or by a table.

use ambizarr::internal::input::absolute;
use ambizarr::internal::mask_urls;
use ambizarr::{DataType, Remedy, Result, ensure, error};

use super::names::{Matcher, Sequence};
use super::tables::Table;
use crate::ingest::options::Ingest;
use crate::ingest::registration::Registration;
use crate::ingest::tally::Tally;
use crate::ingest::target::Target;
use crate::ingest::tile::Tile;
use crate::provenance::PublicNames;
use crate::volume::{Pattern, Shift, SourceRules, minus};

/// What a run knows of how its files are placed. A watcher's scheme grows with each arrival.
pub(in crate::ingest) struct Scheme {
    /// `None` until there is a pattern.
    pub matcher: Option<Matcher>,
    /// Present if files are numbered in order. It holds the files that are numbered already.
    pub sequence: Option<Sequence>,
    /// The stacks so far, where the pattern's numbers may count files.
    pub(super) stacks: Sequence,
    /// Whether `sequence` and `stacks` have the files on record.
    pub(super) sequences_are_loaded: bool,
    pub table: Option<Table>,
    /// The image of the illumination that every tile is divided by.
    pub flat_field: Option<std::path::PathBuf>,
    pub registration: Registration,
    /// Whether the user left it to the volume, or else to the names, where files go.
    is_guessed: bool,
    /// What is added to the coordinates in a name.
    pub(super) shift: Shift,
    /// The sizes, the bit depth and the time step that every image must have, once one has shown them.
    pub(super) source_pixel_size: Option<[f64; 2]>,
    pub(super) source_bits: Option<u64>,
    pub(super) source_thickness: Option<f64>,
    pub(super) source_time_step: Option<f64>,
    /// The files that a watcher has dealt with. Only those may replace themselves.
    pub tally: Tally,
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
        let rules = target.source_rules()?;
        let is_told = ingest.positions.is_some() || ingest.pattern.is_some();
        let is_ordered = ingest.order.is_some() || (!is_told && rules.is_ordered);
        let inherits = !is_told && (ingest.order.is_none() || rules.is_ordered);
        let given = ingest.pattern.as_deref().map(|text| given_pattern(text, &rules));
        let mut pattern = given.or(rules.pattern.clone().filter(|_| inherits));
        pattern.iter_mut().for_each(|pattern| pattern.steps.extend(&ingest.steps));
        pattern.iter_mut().for_each(|own| own.overlap = ingest.overlap.or(own.overlap));
        let matcher = pattern.map(Matcher::new).transpose()?;
        let has = |field| matcher.as_ref().is_some_and(|own| own.has(field));
        let registration = Registration::new(ingest, target)?;
        ensure!(
            !is_ordered || !(has('z') || ingest.positions.is_some()),
            error!(InvalidInput, "the sections cannot be both in order and placed")
                .suggest("leave out {}", [Remedy::option("order")])
        );
        ensure!(
            is_ordered
                || ingest.pattern.is_none()
                || ingest.at.is_some()
                || registration.methods.stitch
                || ingest.all_series
                || matcher.iter().any(|own| own.names_wells() || own.names_fields())
                || "tczyx".chars().any(has),
            InvalidInput,
            "the pattern `{}` needs a field such as `{{z}}`, where the number is",
            ingest.pattern.as_deref().unwrap_or_default()
        );
        let has_steps = |own: &Matcher| own.pattern.steps.keys().any(|own| "yx".contains(*own));
        ensure!(
            ingest.overlap.is_none()
                || ((has('y') || has('x')) && ingest.positions.is_none() && !matcher.iter().any(has_steps)),
            error!(InvalidInput, "an overlap is for tiles that only their rows and columns place").suggest(
                "give {} with `{y}` or `{x}`, and no table and no step for those, or leave out {}",
                ["pattern", "overlap"].map(Remedy::option)
            )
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
        ensure!(
            ingest.at.is_none()
                || !(ingest.watches || ingest.positions.is_some() || ingest.order.is_some()),
            error!(
                InvalidInput,
                "one z cannot place the files of a table, of an order or of a watched folder"
            )
            .suggest("leave out {}", [Remedy::option("at")])
        );
        Ok(Self {
            stacks: Sequence::default(),
            sequences_are_loaded: false,
            is_guessed,
            shift: [0; 4],
            source_pixel_size: None,
            source_bits: None,
            source_thickness: None,
            source_time_step: None,
            tally: Tally::default(),
            matcher,
            sequence: is_ordered.then(Sequence::default),
            table: ingest.positions.as_ref().map(|path| Table::new(target.inputs.at(path))),
            flat_field: ingest.flat_field.clone().or(rules.flat_field.map(Into::into)),
            registration,
            channel_keys: rules.channel_keys,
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

    /// Whether several files may share a section and a channel.
    pub fn has_mosaics(&self) -> bool {
        self.table.is_some() || self.names_places() || self.reads_the_stage()
    }

    /// Whether names give places within a section.
    pub fn names_places(&self) -> bool {
        self.matcher.iter().any(|own| own.has('y') || own.has('x'))
    }

    /// Whether files start from the stage positions that they state.
    pub fn reads_the_stage(&self) -> bool {
        self.registration.methods.stitch && self.table.is_none() && !self.names_places()
    }

    /// Gives up a guess for what a concurrent writer has stored meanwhile.
    pub(super) fn adopt(&mut self, rules: &SourceRules) -> Result<()> {
        if self.has_guessed_otherwise(rules) {
            self.matcher = rules.pattern.clone().map(Matcher::new).transpose()?;
            self.sequence = rules.is_ordered.then(Sequence::default);
        }
        Ok(())
    }

    fn has_guessed_otherwise(&self, rules: &SourceRules) -> bool {
        let own = (self.matcher.as_ref().map(|own| &own.pattern), self.sequence.is_some());
        self.is_guessed && rules.place_names() && own != (rules.pattern.as_ref(), rules.is_ordered)
    }

    pub(super) fn take_scale(&mut self, rules: &SourceRules) {
        self.source_pixel_size = rules.source_pixel_size.or(self.source_pixel_size);
        self.source_bits = rules.source_bits.or(self.source_bits);
        self.source_thickness = rules.source_thickness.or(self.source_thickness);
        self.source_time_step = rules.source_time_step.or(self.source_time_step);
    }

    /// Whether files would be placed alike under these `rules` of a volume with this `origin`. If
    /// not, a concurrent writer has come in between.
    pub fn agrees_with(&self, rules: &SourceRules, origin: Shift) -> bool {
        let mut keys = rules.channel_keys.iter().zip(&self.channel_keys);
        let shift = rules.name_shift.filter(|_| self.table.is_none());
        keys.all(|(stored, own)| stored == own || stored.is_empty())
            && shift.is_none_or(|shift| shift == minus(self.shift, origin))
            && !self.has_guessed_otherwise(rules)
            && self.registration.agrees_with(rules, origin)
    }

    /// Adds what this run has settled to rules that it [agrees with](Self::agrees_with).
    pub fn add_to(&self, rules: &mut SourceRules, origin: Shift, ingest: &Ingest, tiles: &[Tile]) {
        rules
            .channel_keys
            .resize(rules.channel_keys.len().max(self.channel_keys.len()), String::new());
        rules.channel_keys[..self.channel_keys.len()].clone_from_slice(&self.channel_keys);
        rules.source_pixel_size = rules.source_pixel_size.or(self.source_pixel_size);
        rules.source_bits = rules.source_bits.or(self.source_bits);
        rules.source_thickness = rules.source_thickness.or(self.source_thickness);
        rules.source_time_step = rules.source_time_step.or(self.source_time_step);
        (rules.registration, rules.anchor) = self.registration.to_store(origin);
        let flat_field = ingest.flat_field.as_deref().map(absolute);
        let flat_field = flat_field.map(|path| mask_urls(path.display().to_string()));
        rules.flat_field = flat_field.or(rules.flat_field.take());
        if self.table.is_some() {
            return;
        }
        rules.name_shift = Some(minus(self.shift, origin));
        let pattern = self.matcher.as_ref().map(|own| own.pattern.clone());
        if self.is_settled() && ingest.at.is_none() && self.outranks(rules, ingest.replace, tiles) {
            (rules.pattern, rules.is_ordered) = (pattern, self.sequence.is_some());
        }
    }

    /// Whether its way with names is to be the volume's. The first way stays, and another serves one
    /// run, unless that run `replaces` in order to correct how the stored way reads these `tiles`.
    fn outranks(&self, rules: &SourceRules, replaces: bool, tiles: &[Tile]) -> bool {
        let Some(stored) = rules.pattern.clone().and_then(|own| Matcher::new(own).ok()) else {
            return !rules.is_ordered;
        };
        let own = |name: &str| self.matcher.as_ref().and_then(|own| own.read(name).ok());
        let is_corrected = |name: &str| stored.read(name).is_ok_and(|read| Some(read) != own(name));
        let is_the_same = self.matcher.iter().any(|own| own.pattern.text == stored.pattern.text);
        let mut names = tiles.iter().map(|tile| tile.placed.file.as_str());
        is_the_same
            || (replaces
                && names.clone().all(|name| stored.read(name).is_ok())
                && names.any(is_corrected))
    }
}

/// The user's pattern, with what the volume remembers of it.
fn given_pattern(text: &str, rules: &SourceRules) -> Pattern {
    let given = Pattern { text: text.to_owned(), given: true, ..Pattern::default() };
    let Some(stored) = &rules.pattern else { return given };
    if stored.text == text {
        return Pattern { given: true, ..stored.clone() };
    }
    // Any pattern that reads the lone first file's number counts on from it.
    let first = stored.text.replace("{z}", &stored.first.to_string());
    match Matcher::new(given.clone()).and_then(|own| own.read(&first)) {
        Ok(fields) if fields.z == Some(stored.first) => {
            Pattern { first: stored.first, is_of_stacks: stored.is_of_stacks, ..given }
        }
        _ => given,
    }
}
