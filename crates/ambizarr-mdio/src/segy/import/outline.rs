//! What a dry run gives in place of the dataset: its dimensions as they would be, in memory.

use ambizarr::internal::little_endian;
use ambizarr::{Region, Result, Store};

use crate::names::AMPLITUDE;
use crate::segy::survey::axis::Axis;
use crate::segy::templates::SHOT_INDEX;
use crate::segy::time::TimeAxis;
use crate::spec::variable::builder;
use crate::{Dataset, Spec};

/// A dataset like `model` with the amplitude's `bounds`, which holds nothing but its line numbers and
/// its times.
pub(super) fn outline(
    model: &Dataset,
    bounds: &Region,
    axes: &[Axis],
    time: TimeAxis,
) -> Result<Dataset> {
    let amplitude = model.variable(AMPLITUDE)?;
    let names: Vec<_> = amplitude.dimension_names().iter().flatten().collect();
    let describe = |name: &str, axes: &[usize]| {
        let region = Region::new(axes.iter().map(|&axis| bounds.range(axis)))?;
        let names: Vec<_> = axes.iter().map(|&axis| names[axis]).collect();
        let array =
            builder(&region.shape(), model.variable(name)?.dtype(), &names, vec![little_endian()]);
        Ok((name.to_owned(), array.lower(region.lower())))
    };
    let numbered = names.iter().enumerate().filter(|(_, name)| **name != SHOT_INDEX);
    let variables = numbered
        .map(|(axis, name)| describe(name, &[axis]))
        .chain([describe(AMPLITUDE, &Vec::from_iter(0..names.len()))]);
    let spec = Spec { metadata: model.metadata(), variables: variables.collect::<Result<_>>()? };
    let dataset = Dataset::create_in(&spec, &Store::memory())?;
    let vertical = |dataset: &Dataset| dataset.vertical_variable(amplitude).cloned();
    match vertical(model).zip(vertical(&dataset)).filter(|_| !model.is_ours()) {
        Some((from, to)) => to.write_bytes(to.bounds(), &from.read_bytes(to.bounds())?)?,
        None => super::vertical::store_times(&dataset, time)?,
    }
    super::store::store_lines(&dataset, axes).map(|()| dataset)
}
