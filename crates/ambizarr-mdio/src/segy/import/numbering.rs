//! Reading from a dataset what its traces have settled: its lines, its shots and its channels.

use std::collections::BTreeMap;

use ambizarr::internal::record;
use ambizarr::{Array, JsonObject, Region, Result, ensure, error};
use serde::{Deserialize, Serialize};

use crate::Dataset;
use crate::cells::Cells;
use crate::names::{HEADERS, MASK};
use crate::segy::geometry::Geometry;
use crate::segy::record_field;
use crate::segy::survey::axis::{Axis, element};
use crate::segy::survey::keys::{Keys, Numbering};
use crate::segy::survey::lines::key_of_real;
use crate::segy::templates::SHOT_INDEX;

const STEP: &str = "ambizarr:step";

#[derive(Serialize, Deserialize)]
struct Agreed {
    step: i64,
}

/// Each element of a variable that is not fill, as `value` reads its bytes.
fn elements<T>(array: &Array, value: impl Fn(&[u8]) -> T) -> Result<Vec<Option<T>>> {
    let (bytes, fill) = (array.read_bytes(array.bounds())?, array.fill_value());
    Ok(bytes.chunks(fill.len()).map(|own| (own != fill).then(|| value(own))).collect())
}

/// The elements of a variable of whole numbers.
fn integers(array: &Array) -> Result<Vec<Option<i64>>> {
    let field = element(array)?;
    elements(array, |own| {
        if field.is_float() { field.number(own, true) as i64 } else { field.get(own, true) }
    })
}

/// A dimension's line at each coordinate that has one.
pub(super) fn lines(dataset: &Dataset, name: &str) -> Result<BTreeMap<i64, i64>> {
    let array = dataset.variable(name)?;
    Ok(array
        .bounds()
        .range(0)
        .zip(integers(array)?)
        .filter_map(|(at, line)| Some((at, line?)))
        .collect())
}

impl Numbering {
    pub(super) fn of(dataset: &Dataset, geometry: &Geometry) -> Result<Self> {
        let (template, mut found) = (&geometry.template, Self::default());
        if let Some(axis) = template.axis(SHOT_INDEX) {
            let shots = dataset.variable("shot_point")?;
            let (names, guns) =
                (lines(dataset, template.spatial[axis - 2].name)?, lines(dataset, "gun")?);
            let (cells, listed) =
                (Cells::new(shots.bounds().clone()), integers(shots)?.into_iter().enumerate());
            let shot = |(cell, shot): (usize, Option<i64>)| match cells.coordinates(cell)[..] {
                [line, gun, at] => Some([*names.get(&line)?, *guns.get(&gun)?, shot?, at]),
                _ => None,
            };
            found.shots = listed.filter_map(shot).collect();
        }
        if let Some((cable, channel)) = template
            .axis("cable")
            .zip(template.axis("channel"))
            .filter(|_| geometry.overrides.wrap_channels)
        {
            let unknown =
                || error!(InvalidInput, "{}: its headers lack the channel", dataset.store());
            let field =
                record_field(dataset.variable(HEADERS)?.dtype(), "channel").ok_or_else(unknown)?;
            let (mask, channels) = (dataset.variable(MASK)?, lines(dataset, "channel")?);
            for (at, name) in lines(dataset, "cable")? {
                let Some(cells) =
                    mask.bounds().with_range(cable, at..at + 1)?.intersection(mask.bounds())
                else {
                    continue;
                };
                let Some(live) = mask.read_bytes(&cells)?.iter().position(|&own| own != 0) else {
                    continue;
                };
                let cell = Cells::new(cells).coordinates(live);
                let record = dataset
                    .variable(HEADERS)?
                    .read_bytes(Region::at(&cell, &vec![1; cell.len()])?)?;
                let wrapped = channels.get(&cell[channel]).ok_or_else(unknown)?;
                found.channel_shifts.insert(name, field.number(&record, true) as i64 - wrapped);
            }
        }
        Ok(found)
    }
}

/// The dataset's axes, with a place for each line of a swath. Its keys become real where they are.
pub(super) fn axes(dataset: &Dataset, geometry: &Geometry, keys: &mut Keys) -> Result<Vec<Axis>> {
    let axis = |(axis, name): (usize, &'static str)| {
        if name == SHOT_INDEX {
            return Ok(Axis::identity(name));
        }
        let array = dataset.variable(name)?;
        let field = element(array)?;
        let reals = elements(array, |own| field.number(own, true))?;
        if reals.iter().flatten().any(|own| own.fract() != 0.0) {
            keys.make_real(axis);
        }
        let stored = match keys.columns[axis].is_real {
            true => reals.into_iter().map(|own| own.map(key_of_real)).collect(),
            false => integers(array)?,
        };
        let step = agreed_step(&array.attributes()).map_err(|error| error.at(array.store()))?;
        Axis::stored(name, array.bounds().lower()[0], &stored, &keys.columns[axis], step)
    };
    geometry.template.spatial.iter().map(|own| own.name).enumerate().map(axis).collect()
}

fn agreed_step(attributes: &JsonObject) -> Result<Option<i64>> {
    let agreed = attributes.get(STEP).map(|stored| record::parse::<Agreed>(STEP, stored));
    Ok(agreed.transpose()?.map(|agreed| agreed.step))
}

/// A single line gives no step, and concurrent imports could infer different ones. So the first records its
/// own.
pub(super) fn agree_on_step(
    array: &Array,
    axis: &Axis,
    wanted: std::ops::Range<i64>,
) -> Result<()> {
    let Some(step) = axis.inferred_step(wanted) else { return Ok(()) };
    array.clone().update_attributes(|attributes| {
        let agreed = agreed_step(attributes)?.unwrap_or(step);
        ensure!(
            agreed == step,
            Conflict,
            "another import has just given it a step of {agreed}; repeat this one"
        );
        attributes.insert(STEP.to_owned(), record::print(Agreed { step }));
        Ok(())
    })
}
