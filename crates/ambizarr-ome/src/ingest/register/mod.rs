//! Stage 2: from sections' tiles, as they were given, to corrected places and brightness. Nothing here
//! writes.
//!
//! 1. [`stitch`] places the tiles of each section whose tiles have changed, from their overlaps.
//! 2. [`chain`] hangs each section on one that is nearer to the *anchor*, the volume's first section.
//!
//! Pixels are only ever measured in the files, and a match between two sections does not depend on
//! where either of them lies. So the result follows from the files and the anchor alone, whatever
//! the order that they came in. The arithmetic is in `ambizarr_align`.

mod align;
mod brightness;
mod chain;
mod look;
mod stitch;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

pub(crate) use align::AlignTask;
use ambizarr::internal::notify;
use ambizarr::internal::parallel::lock;
use ambizarr::internal::tasks::Task;
use ambizarr::{Error, ErrorKind, Result};
use ambizarr_align::{Intensity, Motion};
use look::{Member, Undecoded};
pub(crate) use stitch::StitchTask;

use super::context::Context;
use super::discover::Scheme;
use super::finder::Finder;
use super::registration::Registration;
use super::tile::Pixels;
use crate::placement::Placement;
use crate::provenance::{
    Contents, Methods, Move, Placed, Pose, Recorded, SectionFindings, Sections, TileFindings,
};
use crate::resample::Companions;
use crate::roles::{SectionAt, describe};

/// A section on its way through this stage.
#[derive(Default)]
pub(super) struct Section {
    pub tiles: Vec<Entry>,
    /// `None` until these very tiles are stitched.
    pub findings: Option<SectionFindings>,
    /// Whether its place is to be worked out. If not, it is only there for others to hang on.
    pub is_due: bool,
    /// Whether the sections that hang on it may have to follow.
    pub has_changed: bool,
    /// Whether the run has asked for it. The sections that may hang on it are then checked too.
    is_brought: bool,
    /// Whether a killed run, or a concurrent one, has yet to draw it.
    is_undrawn: bool,
    /// Whether its tiles have been stitched just now, so that no match with it is on record.
    is_new: bool,
}

pub(super) struct Entry {
    /// As it was given.
    pub placed: Placed,
    pub pixels: Option<Pixels>,
    /// Its file, if that is new to the volume and may be left out.
    pub optional: Option<PathBuf>,
}

/// What the steps of this stage share.
struct Work<'a> {
    cx: Context<'a>,
    methods: Methods,
    finder: Finder<'a>,
    /// Whether a file did not decode, and has been left out.
    has_failed: bool,
}

/// Gives findings to these sections, and adds those that hang on them, with their records. False if
/// a file has been left out, so that the sections must be made up again.
pub(super) fn register(
    cx: Context,
    scheme: &Scheme,
    sections: &mut BTreeMap<SectionAt, Section>,
    recorded: &mut Sections,
) -> Result<bool> {
    let Registration { methods, anchor, redoes_all, .. } = scheme.registration;
    let files = sections.values().flat_map(|own| &own.tiles);
    let beside = files.filter_map(|own| own.pixels.as_ref()).next();
    let beside = beside.map(|own| own.opened.input.to_path_buf());
    let finder = Finder::new(&cx.target.inputs, scheme.table.as_ref(), beside, false);
    let mut work = Work { cx, methods, finder, has_failed: false };
    let records = cx.target.records().map(|records| records.knowing(scheme.names()));
    let mut spans = BTreeMap::new();
    for &[t, z] in sections.keys() {
        spans.entry(t).or_insert([z, z])[1] = z;
    }
    let (mut more, mut loads_all) = (2 * chain::REACH, redoes_all);
    loop {
        let mut is_complete = true;
        if let Some(records) = &records {
            let mut wanted = Vec::new();
            if loads_all {
                wanted.extend(records.states()?.into_keys());
            }
            for (&t, &span) in spans.iter().filter(|_| methods.chain_sections() && !loads_all) {
                let around = records.around(t, span, more)?;
                is_complete &= around.len() < more;
                wanted.extend(around);
            }
            wanted.retain(|at| !sections.contains_key(at));
            let mut loaded = records.load(wanted.iter().copied())?;
            for (at, own) in wanted.iter().filter_map(|at| loaded.remove_entry(at)) {
                sections.insert(at, Section::on_record(&own, methods));
                recorded.insert(at, own);
            }
        }
        // A run that was to register the whole volume anew has been killed.
        let is_stale = |own: &Section| own.findings.is_none() && !own.tiles.is_empty();
        if !loads_all && sections.values().any(|own| !own.is_due && is_stale(own)) {
            loads_all = true;
            continue;
        }
        stitch::stitch(&mut work, sections)?;
        if work.has_failed || !methods.chain_sections() {
            return Ok(!work.has_failed);
        }
        chain::chain(&mut work, sections, anchor.unwrap_or(0))?;
        let reaches_an_end = |(&t, &[first, last]): (&i64, &[i64; 2])| {
            let below = Vec::from_iter(sections.range([t, i64::MIN]..[t, first]).rev());
            let above = Vec::from_iter(sections.range([t, last]..=[t, i64::MAX]).skip(1));
            let mut ends = [below, above].into_iter().filter(|side| side.len() >= more);
            ends.any(|side| side.iter().rev().take(chain::REACH).any(|own| own.1.has_changed))
        };
        if work.has_failed || is_complete || !spans.iter().any(reaches_an_end) {
            return Ok(!work.has_failed);
        }
        more *= 8;
    }
}

impl Section {
    /// A section that a run asks for. `findings` are those on record, if its tiles are as they were.
    pub fn brought(tiles: Vec<Entry>, findings: Option<SectionFindings>, methods: Methods) -> Self {
        let findings = findings.filter(|own| own.methods == methods || own.is_by_hand);
        let has_changed = findings.is_none();
        Self { tiles, findings, is_due: true, is_brought: true, has_changed, ..Self::default() }
    }

    fn on_record(Recorded { contents, is_drawn, .. }: &Recorded, methods: Methods) -> Self {
        let entry = |own: &Placed| Entry { placed: own.as_given(), pixels: None, optional: None };
        let tiles = contents.tiles.iter().map(entry).collect();
        let section = Self::brought(tiles, contents.findings.clone(), methods);
        Self {
            is_due: false,
            is_brought: false,
            has_changed: false,
            is_undrawn: !is_drawn,
            ..section
        }
    }

    /// A section whose tiles stay as the user has put them. They remember the places that they were
    /// first given, so that a repeat of the first command finds them done.
    pub fn by_hand(mut tiles: Vec<Entry>, before: &Contents) -> Result<Self> {
        let old = before.findings.clone().unwrap_or_default();
        let back = motion(old.motion).inverse();
        for Entry { placed, .. } in &mut tiles {
            let given = before.namesake(placed).unwrap_or(placed).as_given().pose();
            let placement = moved(placed.placement.shifted(old.pivot.map(|at| -at)), &back)?;
            let stitched = Pose { placement, ..placed.pose() };
            let score = placed.findings.as_ref().map_or(0.0, |own| own.score);
            placed.findings = Some(TileFindings { given, stitched, score, is_unmatched: false });
        }
        let version = stitch::version(&tiles);
        let has_changed = !old.is_by_hand || old.version != version;
        let findings = SectionFindings { version, is_unmatched: false, is_by_hand: true, ..old };
        Ok(Self { tiles, findings: Some(findings), is_due: true, has_changed, ..Self::default() })
    }

    /// One of its tiles as it is to be drawn. `None` if the user has said how.
    pub fn pose_of(&self, tile: &Placed) -> Result<Option<Pose>> {
        let section = self.findings.as_ref().filter(|own| !own.is_by_hand);
        let Some((section, TileFindings { stitched, .. })) = section.zip(tile.findings.as_ref())
        else {
            return Ok(None);
        };
        let placement = moved(stitched.placement, &motion(section.motion))?.shifted(section.pivot);
        let mut change = Intensity { gain: stitched.gain, offset: stitched.offset };
        if let Some(next) = brightness::change(section, first_channel(tile)) {
            change = change.then(&next);
        }
        Ok(Some(Pose { placement, gain: change.gain, offset: change.offset }))
    }

    /// The numbers of its tiles, in an order that does not depend on how they came.
    fn in_order(&self) -> Vec<usize> {
        let mut numbers = Vec::from_iter(0..self.tiles.len());
        numbers.sort_by_cached_key(|&number| {
            let own = self.tiles[number].placed.as_given();
            let place = (own.placement.corner, own.placement.position().map(f64::to_bits));
            (place, own.shape, own.channels, own.file, own.page, own.piece)
        });
        numbers
    }
}

impl Work<'_> {
    /// A tile of a section, with its file open and in this `pose`.
    fn member(&mut self, at: SectionAt, entry: &mut Entry, pose: Pose) -> Result<Member> {
        let pixels = match entry.pixels.clone() {
            Some(pixels) => pixels,
            None => {
                self.finder.find(&entry.placed, at).map_err(|error| needed(error, at, entry))?
            }
        };
        entry.pixels = Some(pixels.clone());
        Member::new(entry.placed.posed(pose), pixels, at[1], &self.cx.target.companions)
    }

    /// Runs tasks on the executor, or so many `at_once` through `here`. Gives their outputs in order.
    fn run<T: Task>(
        &self,
        what: &'static str,
        tasks: Vec<T>,
        at_once: usize,
        here: fn(T, &Companions) -> Result<T::Output>,
    ) -> Result<Vec<T::Output>> {
        let (Context { ingest, target, .. }, total) = (self.cx, tasks.len() as u64);
        let outputs = Mutex::new(BTreeMap::new());
        let keep = |number, output| {
            let mut outputs = lock(&outputs);
            outputs.insert(number, output);
            notify::progress(what, outputs.len() as u64, total);
            Ok(())
        };
        if total > 0 {
            let here = |_, task| here(task, &target.companions);
            ingest.executor.run(&[&target.destination], tasks, at_once, here, keep)?;
        }
        Ok(std::mem::take(&mut *lock(&outputs)).into_values().collect())
    }

    /// Leaves out a file that does not decode, unless it is stored already.
    fn leave_out(&mut self, at: SectionAt, entry: &Entry, undecoded: Undecoded) -> Result<()> {
        let error = undecoded.error;
        let Some(path) = &entry.optional else { return Err(needed(error, at, entry)) };
        if !self.cx.log.has_failed(path) {
            self.cx.log.fail(path, error);
        }
        self.has_failed = true;
        Ok(())
    }
}

fn needed(error: Error, at: SectionAt, Entry { placed, .. }: &Entry) -> Error {
    let (section, file) = (describe(at), &placed.file);
    let error = if error.kind() == ErrorKind::NotFound {
        error.of_kind(ErrorKind::InvalidInput)
    } else {
        error
    };
    error.advise(format_args!("matching with {section} needs its tile `{file}`, so put that back"))
}

fn first_channel(tile: &Placed) -> i64 {
    tile.channels.map_or(0, |own| own.0)
}

fn motion((shift, angle): Move) -> Motion {
    Motion { shift, angle }
}

/// A placement, followed by a motion about 0.
fn moved(placement: Placement, motion: &Motion) -> Result<Placement> {
    if *motion == Motion::default() {
        return Ok(placement);
    }
    let (turn, [[a, b], [c, d]]) = (Motion { shift: [0.0; 2], ..*motion }, placement.matrix());
    let ([a, c], [b, d]) = (turn.apply([a, c]), turn.apply([b, d]));
    Placement::new(motion.apply(placement.position()), [[a, b], [c, d]])
}
