//! Giving a volume's axes other scales, and its labels' with them.
//!
//! An image and its labels are separate documents. So what each is to become is recorded first, in
//! terms that can be applied twice, and a repair or the next correction finishes what a kill leaves.

use std::collections::BTreeMap;

use ambizarr::internal::{Pending, Work};
use ambizarr::{ErrorKind, Finding, JsonObject, Problem, Result, ensure, error};
use ambizarr_image::units::{ratio, tidy};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::description::set_translation;
use super::transformations::{TRANSFORMATIONS, axes_pointer, edit_steps};
use super::{Description, Volume};

const KIND: &str = "rescale";

/// The size of an element of level 0 on one axis.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Scale {
    size: f64,
    unit: Option<String>,
}

/// For each axis its new scale, or `None` if it stays.
pub(super) type Scales = Vec<Option<Scale>>;

#[derive(Serialize, Deserialize)]
struct Rescaling {
    image: Scales,
    labels: BTreeMap<String, Scales>,
}

impl Scale {
    /// A `size` of NaN is unknown.
    pub fn new(size: f64, unit: &str, what: &str) -> Result<Self> {
        if size.is_nan() {
            return Ok(Self { size: 1.0, unit: None });
        }
        ensure!(
            (1e-30..1e30).contains(&size),
            InvalidInput,
            "the {what} must be positive and finite, not {size}"
        );
        Ok(Self { size, unit: Some(unit.to_owned()) })
    }
}

impl Volume {
    /// Refuses a label that lies on its image's grid.
    pub(super) fn check_not_a_follower(&self) -> Result<()> {
        let Some(image) = self.image()? else { return Ok(()) };
        Err(error!(
            InvalidInput,
            "{}: is a label, which has the sizes of its image; change {}",
            self.store(),
            image.store()
        ))
    }

    /// Refuses to move voxels from which a transformation leads to another coordinate system.
    pub(super) fn check_unlinked(&self, work: &str) -> Result<()> {
        let advice = "remove it from `ome.multiscales` first";
        self.description.check_unlinked(work).map_err(|own| own.at(self.store()).advise(advice))
    }

    pub(super) fn rescale(&mut self, scales: &Scales) -> Result<()> {
        let check = |own: &Self| own.check_unlinked("other sizes would make untrue");
        check(self)?;
        let mut labels = BTreeMap::new();
        for (name, label) in self.labels()? {
            check(&label)?;
            label.levels[0].check_writable()?;
            labels.insert(name, label.scales_like(self, scales));
        }
        if labels.is_empty() {
            return self.store_scales(scales);
        }
        let rescaling = Rescaling { image: scales.clone(), labels };
        let work = Work::new(KIND, "a change of its voxel size", &rescaling);
        let running = work.begin_unless(self.store(), |other| other.work(KIND).is_some())?;
        let running = running.map_err(|other| other.mark(self.store()).error())?;
        self.carry_out(&rescaling)?;
        running.finish()?;
        self.refresh()
    }

    /// The records of changes of scale whose process has ended.
    fn killed_rescalings(&self) -> Result<Vec<Pending>> {
        let mut found = Vec::new();
        for pending in self.group.pending()? {
            if pending.work(KIND).is_some() && !pending.is_alive(self.store())? {
                found.push(pending);
            }
        }
        Ok(found)
    }

    /// Reports a change of scale that was killed. With `repair`, finishes it.
    pub(crate) fn verify_rescaling(&mut self, repair: bool) -> Result<Option<Finding>> {
        let Some(pending) = self.killed_rescalings()?.pop() else { return Ok(None) };
        if repair {
            self.finish_rescaling()?;
        }
        Ok(Some(Finding::new(Problem::Unfinished, pending.mark(self.store()).error(), repair)))
    }

    pub(super) fn finish_rescaling(&mut self) -> Result<()> {
        for pending in self.killed_rescalings()? {
            if let Some(work) = pending.work(KIND) {
                self.carry_out(&work.details()?)?;
            }
            pending.remove(self.store())?;
            self.refresh()?;
        }
        Ok(())
    }

    fn carry_out(&mut self, rescaling: &Rescaling) -> Result<()> {
        for (name, scales) in &rescaling.labels {
            match Self::open(&self.store().child("labels")?.child(name)?) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                label => label?.store_scales(scales)?,
            }
        }
        self.store_scales(&rescaling.image)?;
        // A writer may have grown the image while its labels seemed to lie on another grid.
        self.lead_labels()
    }

    /// The scales that keep this label's proportions to its `image`, once that has `theirs`.
    fn scales_like(&self, image: &Self, theirs: &Scales) -> Scales {
        let (own, other) = (&self.description, &image.description);
        let scale = |at: usize| {
            let shared = other.axes.iter().position(|axis| axis.name == own.axes[at].name)?;
            let units = own.axes[at].unit.as_ref().zip(other.axes[shared].unit.as_ref());
            let factor = units.and_then(|(from, to)| ratio(from, to)).unwrap_or(1.0);
            let Scale { size, unit } = theirs[shared].clone()?;
            Some(Scale { size: size * tidy(own.scales[at] * factor / other.scales[shared]), unit })
        };
        (0..own.axes.len()).map(scale).collect()
    }

    fn store_scales(&mut self, scales: &Scales) -> Result<()> {
        let group = self.group.clone();
        self.group.update_attributes(|attributes| {
            let before = Description::parse(attributes)?;
            ensure!(
                before.axes.len() == scales.len(),
                Conflict,
                "{}: has been replaced",
                group.store()
            );
            patch(attributes, &before, scales);
            let Some(mut settings) = before.settings.clone() else { return Ok(()) };
            let after = Description::parse(attributes)?;
            for (at, offset) in settings.offset.iter_mut().enumerate() {
                *offset = scaled(*offset, after.scales[at] / before.scales[at]);
            }
            let is_former = |size: &[f64; 2]| {
                after.pixel_size() != Some(*size) && !settings.former_pixel_sizes.contains(size)
            };
            let former = before.pixel_size().filter(is_former);
            settings.former_pixel_sizes.extend(former);
            settings.store(attributes);
            for (level, dataset) in after.datasets.iter().enumerate() {
                // Read inside the swap, so that no position from before a growth is stored.
                let array = group.array(&dataset.path)?;
                let position = after.position(&settings.offset, level, array.bounds().lower());
                set_translation(attributes, level, &position);
            }
            Ok(())
        })?;
        self.refresh()
    }
}

fn scaled(length: f64, factor: f64) -> f64 {
    if factor == 1.0 { length } else { tidy(length * factor) }
}

/// Stretches all of physical space, so that level 0 has these scales.
fn patch(attributes: &mut JsonObject, before: &Description, scales: &Scales) {
    let stretch = |transformations: &mut Vec<Value>, at: usize, factor: f64| {
        for own in transformations {
            if let Some(shift) = own.get_mut("translation").and_then(|own| own.get_mut(at)) {
                *shift = json!(scaled(shift.as_f64().unwrap_or(0.0), factor));
            }
        }
    };
    for (at, scale) in scales.iter().enumerate() {
        let Some(Scale { size, unit }) = scale else { continue };
        let (factor, finest) = (size / before.scales[at], before.datasets[0].scale[at]);
        let outer = tidy(before.scales[at] / finest);
        for (number, level) in before.datasets.iter().enumerate() {
            edit_steps(attributes, number, |steps| {
                steps[0]["scale"][at] = json!(size / outer * tidy(level.scale[at] / finest));
                stretch(steps, at, factor);
            });
        }
        let pyramid = &mut attributes["ome"]["multiscales"][0];
        if let Some(transformations) =
            pyramid.get_mut(TRANSFORMATIONS).and_then(Value::as_array_mut)
        {
            stretch(transformations, at, factor);
        }
        let axis = format!("{}/{at}", axes_pointer(pyramid));
        match (unit, pyramid.pointer_mut(&axis).and_then(Value::as_object_mut)) {
            (Some(unit), Some(axis)) => drop(axis.insert("unit".to_owned(), unit.as_str().into())),
            (None, Some(axis)) => drop(axis.shift_remove("unit")),
            (_, None) => {}
        }
    }
}
