//! What a volume holds and lacks, from its records. Pixels are read only where there are none.

mod container;
mod files;
mod places;
mod runs;
mod unrecorded;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ambizarr::{Region, Result, ensure, error};
pub use container::ContainerStatus;
pub use files::{Source, StoredSection};
pub use places::Outline;
use runs::Runs;
use serde::Serialize;

use crate::Volume;
use crate::inventory::{Inventory, Planes};
use crate::provenance::{FailedFile, Unmatched};
use crate::roles::SectionAt;

/// Where sections vary in size, one is odd if a side differs from the median by this share.
const ODD_SHARE: f64 = 0.1;

/// What a volume holds and lacks. Each list of sections has half-open ranges of z.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Whether nothing is missing, incomplete, lost, unfinished, failed or unmatched.
    pub ok: bool,
    /// Sections that are stored, at one time and in one channel at least. Zeros count.
    pub stored: Vec<[i64; 2]>,
    /// Sections that are expected, and were never stored.
    pub missing: Vec<[i64; 2]>,
    /// Sections that were stored in an object which is gone.
    pub lost: Vec<[i64; 2]>,
    /// Sections that an ingest is drawing, or was when it was killed.
    pub unfinished: Vec<[i64; 2]>,
    /// Sections of which an earlier release or another tool has left no sign either way.
    pub unknown: Vec<[i64; 2]>,
    /// The times and channels that lack some of the stored sections.
    pub incomplete: Vec<Incomplete>,
    /// Stored sections that hold nothing but zeros, at one time at least.
    pub blank: Vec<[i64; 2]>,
    /// The height and width of most sections.
    pub usual_shape: Option<[u64; 2]>,
    /// Stored sections of another size.
    pub odd_sized: Vec<OddSized>,
    /// The files that were left out, and have not been stored since.
    pub failed: Vec<FailedFile>,
    /// The tiles and sections that registration could not match.
    pub unmatched: Vec<Unmatched>,
    /// When something was last stored, as in `2026-01-31T06:00:00Z`.
    pub last_stored: Option<String>,
}

/// A status, and the details that were asked for. Its JSON is what `ambizarr status --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StatusReport {
    /// What the volume holds and lacks.
    #[serde(flatten)]
    pub status: Status,
    /// As [`Volume::stored_sections`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<StoredSection>>,
    /// As [`Volume::sources_at`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Vec<Source>>,
}

/// Sections that one channel lacks, at one or more times.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Incomplete {
    /// A half-open range, if the volume has times.
    pub times: Option<[i64; 2]>,
    /// `None` if the volume has no channels.
    pub channel: Option<i64>,
    /// Half-open ranges of z.
    pub missing: Vec<[i64; 2]>,
}

/// Sections that share a size other than the usual one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OddSized {
    /// The height and width of the box around what is stored.
    pub shape: [u64; 2],
    /// Half-open ranges of z.
    pub sections: Vec<[i64; 2]>,
}

impl Volume {
    /// What it holds and lacks now. The sections to `expect` are by default those from the first
    /// that is stored to the last.
    ///
    /// ```
    /// use ambizarr::{DataType, Region, Store};
    /// use ambizarr_ome::{Volume, VolumeOptions};
    /// let mut volume = Volume::create(&Store::memory(), DataType::UInt8, &VolumeOptions::default())?;
    /// volume.write(&Region::new([2..3, 0..1, 0..2])?, &[7u8, 7])?;
    /// volume.write(&Region::new([4..5, 0..1, 0..2])?, &[0u8, 0])?;
    /// let status = volume.status(Some(2..6))?;
    /// assert_eq!((status.stored, status.missing), (vec![[2, 3], [4, 5]], vec![[3, 4], [5, 6]]));
    /// # Ok::<(), ambizarr::Error>(())
    /// ```
    pub fn status(&self, expect: Option<Range<i64>>) -> Result<Status> {
        if let Some(Range { start, end }) = expect {
            ensure!(
                start <= end,
                InvalidInput,
                "the sections to expect, {start}:{end}, run backwards"
            );
        }
        let volume = Self::open(self.store())?;
        volume.status_within(volume.levels()[0].bounds(), expect)
    }

    /// The [`status`](Self::status) of just the times and sections within `bounds`, a region of
    /// level 0.
    pub fn status_within(&self, bounds: &Region, expect: Option<Range<i64>>) -> Result<Status> {
        let (volume, inventory) = (self.clone(), self.sections()?);
        volume.levels()[0].check_can_read(bounds)?;
        let records = volume.records().expect("it is made of sections");
        // In this order, a section that an ingest finishes meanwhile is unfinished, and not missing.
        let mut states = records.states()?;
        let is_ingested = !states.is_empty();
        if bounds != volume.levels()[0].bounds() {
            states.retain(|&at, _| inventory.roles.within(bounds, at).is_some());
        }
        let mut planes = inventory.planes(bounds)?;
        let lost = inventory.lost(std::slice::from_ref(bounds))?;
        let unknown =
            unrecorded::look(&volume, &inventory, bounds, &mut planes, &lost, is_ingested)?;

        let mut gone = Vec::new();
        for part in &lost {
            let [.., zs] = inventory.roles.leading(part);
            let held = inventory.planes(part)?;
            for (&[t, _, z], plane) in &held {
                let is_blank =
                    plane.written.is_none() && states.get(&[t, z]).is_some_and(|own| own.is_blank);
                gone.extend((!is_blank).then_some([z, z + 1]));
            }
            gone.extend(held.is_empty().then_some([zs.start, zs.end]));
        }
        let lost = runs::union(gone);
        let unfinished = runs::of(states.iter().filter(|own| !own.1.is_drawn).map(|own| own.0[1]));
        let held = runs::of(planes.keys().map(|at| at[2]));
        let stored = runs::minus(&runs::minus(&held, &lost), &unfinished);
        let known = runs::union([&held[..], &lost, &unfinished].concat());
        let ends = known.first().zip(known.last()).map(|(first, last)| [first[0], last[1]]);
        let expected = runs::union(expect.map(|range| [range.start, range.end]).or(ends));
        let unknown = runs::minus(&unknown, &known);
        let (usual_shape, odd_sized) = sizes(&planes);
        let judged = runs::minus(&stored, &runs::minus(&stored, &expected));
        let status = Status {
            ok: false,
            missing: runs::minus(&runs::minus(&expected, &known), &unknown),
            incomplete: incomplete(&volume, &inventory, &planes, &judged),
            blank: runs::minus(
                &blank(&volume, &inventory, &planes, |at| {
                    states.get(&at).is_some_and(|own| own.is_blank)
                })?,
                &unfinished,
            ),
            failed: records.failures()?,
            unmatched: records
                .unmatched(states.iter().filter(|own| own.1.is_unmatched).map(|own| *own.0))?,
            last_stored: planes.values().filter_map(|plane| plane.when).max().map(files::timestamp),
            stored,
            lost,
            unfinished,
            unknown,
            usual_shape,
            odd_sized,
        };
        let is_whole =
            [&status.missing, &status.lost, &status.unfinished].iter().all(|own| own.is_empty());
        Ok(Status {
            ok: is_whole
                && status.incomplete.is_empty()
                && status.failed.is_empty()
                && status.unmatched.is_empty(),
            ..status
        })
    }

    /// Its [`status`](Self::status), with each section's `files` and the sources `at` an element.
    pub fn report(
        &self,
        expect: Option<Range<i64>>,
        files: bool,
        at: Option<&[i64]>,
    ) -> Result<StatusReport> {
        Ok(StatusReport {
            at: at.map(|at| self.sources_at(at)).transpose()?,
            files: files.then(|| self.stored_sections()).transpose()?,
            status: self.status(expect)?,
        })
    }

    fn sections(&self) -> Result<Inventory> {
        self.inventory().ok_or_else(|| {
            error!(
                InvalidInput,
                "{}: has the axes {:?}, and only a volume that ends in z, y, x has sections",
                self.store(),
                self.axis_names()
            )
        })
    }
}

/// Each channel, at each time from the first stored to the last, that lacks some of `sections`.
fn incomplete(
    volume: &Volume,
    inventory: &Inventory,
    planes: &Planes,
    sections: &Runs,
) -> Vec<Incomplete> {
    let (roles, mut found) = (&inventory.roles, Vec::<Incomplete>::new());
    let times = Vec::from_iter(BTreeSet::from_iter(planes.keys().map(|at| at[0])));
    let [_, channels, _] = roles.leading(volume.levels()[0].bounds());
    for c in channels {
        let channel = roles.channel.map(|_| c);
        let mut note = |[first, end]: [i64; 2], missing: Runs| match found.last_mut() {
            _ if first == end || missing.is_empty() => {}
            Some(Incomplete { times: Some(times), channel: last, missing: same })
                if (times[1], *last) == (first, channel) && *same == missing =>
            {
                times[1] = end
            }
            _ => {
                found.push(Incomplete { times: roles.time.map(|_| [first, end]), channel, missing })
            }
        };
        for (number, &t) in times.iter().enumerate() {
            let held = planes.range([t, c, i64::MIN]..=[t, c, i64::MAX]).map(|own| own.0[2]);
            note([t, t + 1], runs::minus(sections, &runs::of(held)));
            note([t + 1, times.get(number + 1).copied().unwrap_or(t + 1)], sections.clone());
        }
    }
    found
}

/// The sections that an ingest found blank, and those that were written and took no object.
fn blank(
    volume: &Volume,
    inventory: &Inventory,
    planes: &Planes,
    was_blank: impl Fn(SectionAt) -> bool,
) -> Result<Runs> {
    let (mut drawn, mut written) = (BTreeSet::new(), BTreeSet::new());
    for (&[t, _, z], plane) in planes {
        if plane.written.is_some() { &mut written } else { &mut drawn }.insert([t, z]);
    }
    drawn.retain(|at| !written.contains(at) && was_blank(*at));
    // A plane that has no time was found by its data.
    for (&[t, _, z], _) in planes.iter().filter(|own| own.1.when.is_none()) {
        written.remove(&[t, z]);
    }
    let objects = match written.is_empty() {
        true => Vec::new(),
        false => inventory.objects(volume.levels()[0].bounds())?,
    };
    for [ts, _, zs] in objects.iter().map(|span| inventory.roles.leading(span)) {
        let inside = ts.flat_map(|t| written.range([t, zs.start]..[t, zs.end]).copied());
        Vec::from_iter(inside).iter().for_each(|at| _ = written.remove(at));
    }
    Ok(runs::of(drawn.union(&written).map(|at| at[1])))
}

/// The median size of the planes, and the sections that differ from it: at all if most planes have
/// exactly that size, and otherwise notably.
fn sizes(planes: &Planes) -> (Option<[u64; 2]>, Vec<OddSized>) {
    let shapes: Vec<_> =
        planes.iter().filter_map(|(at, plane)| Some((at[2], plane.area()?.shape()))).collect();
    if shapes.is_empty() {
        return (None, Vec::new());
    }
    let usual = [0, 1].map(|axis| {
        let mut sides: Vec<_> = shapes.iter().map(|own| own.1[axis]).collect();
        *sides.select_nth_unstable(shapes.len() / 2).1
    });
    let is_exact = 2 * shapes.iter().filter(|own| own.1 == usual).count() > shapes.len();
    let slack = usual.map(|side| if is_exact { 0 } else { (side as f64 * ODD_SHARE) as u64 });
    let mut odd = BTreeMap::<_, Vec<_>>::new();
    for (z, shape) in shapes {
        if (0..2).any(|axis| shape[axis].abs_diff(usual[axis]) > slack[axis]) {
            odd.entry(shape).or_default().push(z);
        }
    }
    (
        Some(usual),
        odd.into_iter().map(|(shape, zs)| OddSized { shape, sections: runs::of(zs) }).collect(),
    )
}
