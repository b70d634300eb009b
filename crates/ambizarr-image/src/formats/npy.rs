//! NumPy's `.npy` files as images.

use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use ambizarr::internal::Advice;
use ambizarr::internal::input::Input;
use ambizarr::{Remedy, Result, ensure, error};

use crate::npy_header::Header;
use crate::orientation::Orientation;
use crate::plane::{Plane, Raw};
use crate::reading::Reading;
use crate::stack::{Stack, plane_count};

pub(super) fn open(path: &Input, reading: &Reading) -> Result<Stack> {
    let mut file = path.open()?;
    let header = Header::read(&mut file)?;
    let (shape, axes) = (&header.shape, reading.axes.as_ref());
    ensure!(!shape.contains(&0), InvalidInput, "has shape {shape:?}, and so no pixels");
    let bytes = shape.iter().product::<u64>() * header.item() as u64;
    let mut next = [0; 6];
    file.seek(SeekFrom::Start(header.offset + bytes))?;
    ensure!(
        file.read_exact(&mut next).is_err() || next != *b"\x93NUMPY",
        InvalidInput,
        "holds several arrays, saved one after another; save each to a file of its own"
    );
    ensure!(
        axes.is_some() || !matches!(shape[..], [.., _, _, 1..=4]),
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
    let count = plane_count(&dimensions)?;
    // In Fortran order a lone plane is stored transposed, and several are scattered through the file.
    ensure!(
        !header.fortran_order || count * samples == 1,
        InvalidInput,
        "is a stack in Fortran order; save `numpy.ascontiguousarray` of it"
    );
    let orientation =
        if header.fortran_order { Orientation::TRANSPOSED } else { Orientation::default() };
    let [height, width] = orientation.upright([height, width]);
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
    let planes = (0..count).map(|at| plane(at).oriented(orientation));
    let mut stack = Stack::new(header.data_type.clone(), dimensions, planes);
    stack.is_rgb = samples == 3;
    if leading.len() == 3 && axes.is_none() {
        let notice = Advice::new(format_args!("its shape {shape:?} is taken as t, c, z, y, x"));
        stack.about.notices.push(notice.then("; {} says otherwise", [Remedy::option("axes")]));
    }
    Ok(stack)
}
