//! A volume's axes: what OME-Zarr stores of each, and what that means.
//!
//! OME-Zarr needs a scale for every axis. An unknown one is stored as 1, without a unit.

use ambizarr_image::units::tidy;
use ambizarr_image::{Axis, Role};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Description, Volume};

/// An entry of `multiscales.axes`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredAxis {
    pub name: String,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    orientation: Option<Value>,
}

impl StoredAxis {
    pub fn of(axis: &Axis) -> Self {
        let kind = match axis.role {
            Role::Time => Some("time"),
            Role::Channel => Some("channel"),
            Role::Z | Role::Y | Role::X => Some("space"),
            Role::Other => None,
        };
        Self {
            name: axis.name.clone(),
            kind: kind.map(str::to_owned),
            unit: axis.scale.and(axis.unit.clone()),
            orientation: (axis.orientation.as_ref())
                .map(|value| json!({"type": "anatomical", "value": value})),
        }
    }

    pub fn is_channel(&self) -> bool {
        self.kind.as_deref() == Some("channel")
    }
}

/// An axis's type decides, and then its name. Spatial axes of other names are taken in order.
fn roles(axes: &[StoredAxis]) -> Vec<Role> {
    let stated = |axis: &StoredAxis| match (axis.kind.as_deref(), Role::of_name(&axis.name)) {
        (Some("time"), _) => Role::Time,
        (Some("channel"), _) => Role::Channel,
        (None, named) => named,
        (Some("space"), named) if named.is_spatial() => named,
        _ => Role::Other,
    };
    let mut roles: Vec<_> = axes.iter().map(stated).collect();
    let mut free: Vec<_> =
        [Role::Z, Role::Y, Role::X].into_iter().filter(|role| !roles.contains(role)).collect();
    for (role, axis) in roles.iter_mut().zip(axes).rev() {
        if *role == Role::Other && axis.kind.as_deref() == Some("space") {
            *role = free.pop().unwrap_or_default();
        }
    }
    roles
}

impl Description {
    /// The axes of level 0, without their offsets.
    pub fn measured_axes(&self) -> Vec<Axis> {
        let roles = roles(&self.axes);
        // Among scales that have no unit, a 1 is as good as the others.
        let mut space = (0..roles.len()).filter(|&at| roles[at].is_spatial());
        let is_relative = self.unit().is_none() && space.any(|at| self.scales[at] != 1.0);
        let axis = |((stored, role), &scale): ((&StoredAxis, Role), &f64)| {
            let is_known =
                stored.unit.is_some() || scale != 1.0 || (is_relative && role.is_spatial());
            let orientation = stored.orientation.as_ref().and_then(|own| own["value"].as_str());
            Axis {
                name: stored.name.clone(),
                role,
                unit: stored.unit.clone(),
                scale: is_known.then_some(scale),
                offset: None,
                orientation: orientation.map(str::to_owned),
            }
        };
        self.axes.iter().zip(roles).zip(&self.scales).map(axis).collect()
    }

    /// The unit of the last spatial axis that has one.
    pub fn unit(&self) -> Option<&str> {
        let mut space = self.axes.iter().zip(roles(&self.axes)).filter(|own| own.1.is_spatial());
        space.rfind(|(axis, _)| axis.unit.is_some())?.0.unit.as_deref()
    }

    /// The scales of level 0, with the spatial ones in one unit, or NaN where they cannot be.
    pub fn comparable_scales(&self) -> Vec<f64> {
        let size = |(axis, &scale): (Axis, &f64)| match self.unit() {
            Some(unit) if axis.role.is_spatial() => axis.size_in(unit).unwrap_or(f64::NAN),
            _ => scale,
        };
        self.measured_axes().into_iter().zip(&self.scales).map(size).collect()
    }

    /// The height and the width of a pixel in nanometres, if they are known.
    pub fn pixel_size(&self) -> Option<[f64; 2]> {
        let axes = self.measured_axes();
        let size = |role| axes.iter().find(|axis| axis.role == role)?.size_in("nanometer");
        Some([size(Role::Y)?, size(Role::X)?])
    }
}

impl Volume {
    /// The axes of a level, each with its own role, unit, scale and offset.
    ///
    /// # Panics
    ///
    /// If the volume has no such level.
    pub fn axes(&self, level: usize) -> Vec<Axis> {
        let (datasets, position) = (&self.description.datasets, self.position(level));
        let at_level = |(at, axis): (usize, Axis)| {
            let factor = datasets[level].scale[at] / datasets[0].scale[at];
            let scale = axis.scale.map(|own| if factor == 1.0 { own } else { tidy(own * factor) });
            Axis { scale, offset: Some(position[at]), ..axis }
        };
        self.description.measured_axes().into_iter().enumerate().map(at_level).collect()
    }

    /// The size of an element of level 0 on each axis. On spatial axes it is in [`unit`](Self::unit),
    /// and NaN if it is unknown while others are known. [`axes`](Self::axes) has each as it is stored.
    pub fn voxel_size(&self) -> &[f64] {
        &self.description.voxel_size
    }

    /// The unit of the voxel size.
    pub fn unit(&self) -> Option<&str> {
        self.description.unit()
    }

    /// The stored unit of each axis.
    pub fn units(&self) -> Vec<Option<&str>> {
        self.description.axes.iter().map(|axis| axis.unit.as_deref()).collect()
    }

    /// The name of each axis.
    pub fn axis_names(&self) -> Vec<&str> {
        self.description.axes.iter().map(|axis| axis.name.as_str()).collect()
    }

    /// The seconds from one time to the next, if it has times and that is known.
    pub fn time_step(&self) -> Option<f64> {
        self.axes(0).iter().find(|axis| axis.role == Role::Time)?.size_in("second")
    }
}
