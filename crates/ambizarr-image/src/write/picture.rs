//! What the writers share: how they get elements, and which axes make a picture.

use ambizarr::{Region, Result, ensure};

use crate::axis::{Axis, Role};

/// Reads a block of the array that is being saved.
pub(super) type ReadBlock<'a> = dyn Fn(&Region) -> Result<Vec<u8>> + 'a;

/// The axes that make the picture, outermost first: at least two, and otherwise the longer ones.
/// Where the array has y and x, those come last, whatever its own order.
pub(super) fn picture_axes(region: &Region, described: &[Axis]) -> Result<Vec<usize>> {
    ensure!(
        region.rank() >= 2 && !region.is_empty(),
        InvalidInput,
        "a picture needs two axes with elements, and the region is {region}"
    );
    let (shape, mut axes) = (region.shape(), (0..region.rank()).collect::<Vec<_>>());
    if [Role::Y, Role::X].iter().all(|role| described.iter().any(|axis| axis.role == *role)) {
        let last = [Role::Z, Role::Y, Role::X];
        axes.sort_by_key(|&axis| last.iter().position(|role| *role == described[axis].role));
    }
    while let Some(single) =
        axes.iter().position(|&axis| shape[axis] == 1).filter(|_| axes.len() > 2)
    {
        axes.remove(single);
    }
    let fits = axes.iter().all(|&axis| shape[axis] <= i32::MAX as u64);
    ensure!(fits, InvalidInput, "the region {region} is too large for a picture");
    Ok(axes)
}
