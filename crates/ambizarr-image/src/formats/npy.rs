//! NumPy's `.npy` files as images.

use std::sync::Arc;

use ambizarr::internal::Advice;
use ambizarr::internal::input::Input;
use ambizarr::{Remedy, Result, ensure, error};

use crate::npy_header::Header;
use crate::plane::{Plane, Raw};
use crate::reading::Reading;
use crate::stack::{Stack, plane_count};

pub(super) fn open(path: &Input, reading: &Reading) -> Result<Stack> {
    let header = Header::read(&mut path.open()?)?;
    let (shape, axes) = (&header.shape, reading.axes.as_ref());
    ensure!(
        !header.fortran_order,
        InvalidInput,
        "is in Fortran order; save `numpy.ascontiguousarray` of it"
    );
    ensure!(
        axes.is_some() || !matches!(shape[..], [.., _, _, 3 | 4]),
        error!(InvalidInput, "has shape {shape:?}, whose last axis may be colour").suggest(
            "say so with {}, or give other axes",
            [Remedy::value("axes", &"tzyxc"[5 - shape.len().min(5)..])]
        )
    );
    let (leading, [height, width, samples]) =
        match (axes.is_some_and(|axes| axes.is_interleaved), &shape[..]) {
            (true, [leading @ .., height, width, samples]) => {
                (leading, [*height, *width, *samples])
            }
            (false, [leading @ .., height, width]) if leading.len() <= 3 || axes.is_some() => {
                (leading, [*height, *width, 1])
            }
            _ => {
                return Err(error!(
                    InvalidInput,
                    "has shape {shape:?}, and an image has 2 to 5 axes"
                ));
            }
        };
    let kinds = std::iter::repeat_n('?', leading.len().saturating_sub(3))
        .chain("tcz".chars().skip(3 - leading.len().min(3)));
    let dimensions: Vec<_> = kinds.zip(leading.iter().copied()).collect();
    ensure!(!shape.contains(&0), InvalidInput, "has shape {shape:?}, and so no pixels");
    let decoder = Arc::new(Raw {
        path: path.to_owned(),
        swapped: header.big_endian.then(|| header.data_type.clone()),
    });
    let plane_bytes = height * width * samples * header.item() as u64;
    let plane = |at| Plane {
        height,
        width,
        samples,
        decoder: decoder.clone(),
        number: header.offset + at * plane_bytes,
    };
    let planes = (0..plane_count(&dimensions)?).map(plane);
    let mut stack = Stack::new(header.data_type.clone(), dimensions, planes);
    stack.is_rgb = samples == 3;
    if leading.len() == 3 && axes.is_none() {
        let notice = Advice::new(format_args!("its shape {shape:?} is taken as t, c, z, y, x"));
        stack.about.notices.push(notice.then("; {} says otherwise", [Remedy::option("axes")]));
    }
    Ok(stack)
}
