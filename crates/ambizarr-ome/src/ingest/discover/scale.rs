//! Refusing images whose pixels or values are on another scale than the volume's.

use ambizarr::internal::Advice;
use ambizarr::{Error, Region, Remedy, Result, ensure, error};
use ambizarr_image::Role;
use ambizarr_image::units::{convert, tidy};

use super::open::File;
use super::place::Start;
use super::scheme::Scheme;
use crate::ingest::context::Context;
use crate::placement::IDENTITY;

/// Instruments report one magnification with this much scatter.
const TOLERANCE: f64 = 0.01;
/// A time step that comes from timestamps scatters more.
const TIME_TOLERANCE: f64 = 0.1;

/// The size in y and x, in nanometres, that a file states for its pixels.
fn pixel_size(file: &File) -> Option<[f64; 2]> {
    let size = |axis: usize| file.opened.image.about.space[axis].size_in("nanometer").map(tidy);
    Some([size(1)?, size(2)?])
}

/// A voxel's size along z, y or x, in nanometres: what the user says, or else the volume, or else an
/// image.
pub(super) fn voxel_size(
    cx: Context,
    axis: usize,
    of_image: impl FnOnce() -> Result<Option<f64>>,
) -> Result<f64> {
    let (options, role) = (&cx.ingest.options, [Role::Z, Role::Y, Role::X][axis]);
    let given = options.voxel_size.zip(options.unit_name()?);
    let given = given.map(|(sizes, unit)| convert(sizes[axis], unit, "nanometer"));
    let volume = cx.target.image.as_ref().map(|own| &own.0).or(cx.target.volume.as_ref());
    let mut axes = volume.into_iter().flat_map(|volume| volume.description.measured_axes());
    let of_volume = axes.find(|own| own.role == role).and_then(|own| own.size_in("nanometer"));
    given.or(of_volume).or_else(|| of_image().ok()?).ok_or_else(|| {
        let what = if axis == 0 { "thickness of a section" } else { "size of a pixel" };
        error!(InvalidInput, "gives positions as lengths, and the {what} is unknown")
            .suggest("give {}", [Remedy::option("voxel_size")])
    })
}

fn is_close(a: [f64; 2], b: [f64; 2]) -> bool {
    (0..2).all(|axis| (a[axis] / b[axis] - 1.0).abs() <= TOLERANCE)
}

fn ways_on(error: Error) -> Error {
    error.suggest(
        "ingest it elsewhere, leave it out with {}, or store it unscaled with {}",
        [Remedy::option("exclude"), Remedy::switch("allow_mixed")],
    )
}

/// A voxel size without a unit is in nanometres. Refuses one that is more likely in the images' unit.
pub(super) fn check_unit(cx: Context, files: &[File]) -> Result<()> {
    let options = &cx.ingest.options;
    let is_used = options.unit.is_none() && cx.target.volume.is_none() && cx.target.image.is_none();
    let Some([.., given]) = options.voxel_size.filter(|_| is_used) else { return Ok(()) };
    let Some((file, [_, size])) = files.iter().find_map(|own| Some((own, pixel_size(own)?))) else {
        return Ok(());
    };
    let unit = file.opened.image.about.space[2].unit.as_deref().unwrap_or("nanometer");
    let distance = |nanometres: f64| (nanometres / size).ln().abs();
    ensure!(
        distance(given) <= distance(convert(given, unit, "nanometer")) || given <= 0.0,
        error!(
            InvalidInput,
            "{}: has pixels of {} {unit}s, but a voxel size without a unit is in nanometers",
            file.source.path.display(),
            tidy(convert(size, "nanometer", unit))
        )
        .suggest("give {} or {}", [Remedy::value("unit", unit), Remedy::value("unit", "nm")])
    );
    Ok(())
}

/// An image must have the bit depth, the voxel size and the time step of the files before it. `z` is
/// its section.
pub(super) fn check_scale(cx: Context, scheme: &mut Scheme, start: &Start, z: i64) -> Result<()> {
    let is_transformed = start.placement.matrix() != IDENTITY;
    if cx.target.image.is_some() {
        // A mask's values are names, and its header seldom keeps a pixel size.
        let is_placed = start.file.source.row.is_some() || scheme.has_mosaics();
        return if is_placed || cx.ingest.allows_mixed { Ok(()) } else { check_mask(cx, start, z) };
    }
    let (image, path) = (&start.file.opened.image, start.file.source.path.display());
    let bits = image.about.bits.or(image.data_type.size().map(|bytes| 8 * bytes as u64));
    let size = pixel_size(start.file).filter(|_| !is_transformed);
    let [time, depth, ..] = image.about.axes();
    let thickness = depth.size_in("nanometer").filter(|_| image.depth > 1).map(tidy);
    let time_step = time.size_in("second").filter(|_| image.times > 1).map(tidy);
    if !cx.ingest.allows_mixed {
        if let Some((bits, usual)) = bits.zip(scheme.source_bits).filter(|own| own.0 != own.1) {
            return Err(ways_on(error!(
                InvalidInput,
                "{path}: has {bits}-bit samples, but the images before it have {usual}-bit ones"
            )));
        }
        let accepted = accepted_sizes(cx, scheme);
        ensure!(
            !image.about.has_mixed_sizes || is_transformed || accepted.is_empty(),
            ways_on(error!(
                InvalidInput,
                "{path}: has pages of several pixel sizes, but the volume's other images have one"
            ))
        );
        if let Some(([y, x], [usual_y, usual_x])) = size
            .filter(|size| !accepted.iter().any(|usual| is_close(*size, *usual)))
            .zip(accepted.first())
        {
            return Err(ways_on(error!(
                InvalidInput,
                "{path}: has a pixel size of {y} x {x} nm, but the volume's other images have {usual_y} x {usual_x} nm"
            )));
        }
        check_step(cx, start.file, Role::Z, thickness, scheme.source_thickness)?;
        check_step(cx, start.file, Role::Time, time_step, scheme.source_time_step)?;
    }
    // What is let in as an exception does not become the rule.
    if !cx.ingest.allows_mixed || cx.target.volume.is_none() {
        scheme.source_bits = scheme.source_bits.or(bits);
        scheme.source_pixel_size = scheme.source_pixel_size.or(size);
        scheme.source_thickness = scheme.source_thickness.or(thickness);
        scheme.source_time_step = scheme.source_time_step.or(time_step);
    }
    if let Some(count) = image.about.bits.filter(|count| *count < 8) {
        let most = (1u64 << count) - 1;
        let text = format!(
            "{path}: has {count}-bit samples, whose values 0 to {most} are stored unscaled"
        );
        cx.log.note_once("bits", || Advice::new(text));
    }
    Ok(())
}

/// Refuses a file whose `step` along z or t is neither that of the `first` file, nor the volume's.
fn check_step(
    cx: Context,
    file: &File,
    role: Role,
    step: Option<f64>,
    first: Option<f64>,
) -> Result<()> {
    let Some(step) = step else { return Ok(()) };
    let options = &cx.ingest.options;
    let (name, unit, symbol, tolerance, is_given) = match role {
        Role::Time => ("time step", "second", "s", TIME_TOLERANCE, options.time_step.is_some()),
        _ => ("thickness", "nanometer", "nm", TOLERANCE, options.voxel_size.is_some()),
    };
    let mut accepted = Vec::from_iter(first);
    if let Some(volume) = cx.target.volume.as_ref().filter(|_| first.is_some() || !is_given) {
        let axes = volume.description.measured_axes();
        let stored = axes.iter().find(|axis| axis.role == role).and_then(|axis| axis.size_in(unit));
        // Earlier releases stored the size of a pixel in place of an unknown thickness.
        let is_a_guess = role == Role::Z
            && volume
                .description
                .pixel_size()
                .is_some_and(|sizes| sizes.map(Some).contains(&stored))
            && !volume.is_recorded()?;
        accepted.extend(stored.filter(|_| !is_a_guess));
    }
    let is_usual = accepted.iter().any(|usual| (step / usual - 1.0).abs() <= tolerance);
    let Some(usual) = accepted.first().filter(|_| !is_usual) else { return Ok(()) };
    Err(ways_on(error!(
        InvalidInput,
        "{}: has a {name} of {step} {symbol}, but the volume's other images have {usual} {symbol}",
        file.source.path.display()
    )))
}

/// The pixel sizes that an image may state, in nanometres. If there are none, it may state any.
fn accepted_sizes(cx: Context, scheme: &Scheme) -> Vec<[f64; 2]> {
    let mut sizes = Vec::from_iter(scheme.source_pixel_size);
    // The user's size overrules the files', so then only the first file says what to expect.
    let is_overruled = sizes.is_empty() && cx.ingest.options.voxel_size.is_some();
    if let Some(volume) = cx.target.volume.as_ref().filter(|_| !is_overruled) {
        sizes.extend(volume.description.pixel_size());
        sizes.extend(volume.description.settings.iter().flat_map(|own| &own.former_pixel_sizes));
    }
    sizes
}

/// Refuses a mask that was made at a coarser or a finer level, and would land in a corner.
fn check_mask(cx: Context, start: &Start, z: i64) -> Result<()> {
    let Some((image, _)) = &cx.target.image else { return Ok(()) };
    let (first, at) = (&start.file.opened.image.sections[0], [start.at[0], z]);
    let mask = [first.height, first.width];
    let sides = |shape: Vec<u64>| shape.last_chunk::<2>().copied();
    let mut shapes = Vec::from_iter(sides(image.levels()[0].bounds().shape()));
    if shapes.contains(&mask) {
        return Ok(());
    }
    // The image's section may be smaller than its bounds.
    let recorded = image.records().map(|records| records.load([at])).transpose()?;
    let tiles = recorded.iter().filter_map(|own| own.get(&at)).flat_map(|own| &own.contents.tiles);
    let hull = Region::around(tiles.filter_map(|tile| tile.bounds().ok()));
    shapes.splice(..0, hull.and_then(|hull| sides(hull.shape())));
    let is_scaled = |shape: &&[u64; 2]| is_shrunk(**shape, mask) || is_shrunk(mask, **shape);
    let Some(&[height, width]) = shapes.iter().find(is_scaled).filter(|_| !shapes.contains(&mask))
    else {
        return Ok(());
    };
    let [yy, xx] = [height as f64 / mask[0] as f64, width as f64 / mask[1] as f64];
    let [y, x] = [0, 1].map(|axis| start.placement.position()[axis] + ([yy, xx][axis] - 1.0) / 2.0);
    let error = error!(
        InvalidInput,
        "{}: is {} x {} pixels, but its image is {width} x {height}, so it seems to be made at another level",
        start.file.source.path.display(),
        mask[1],
        mask[0]
    );
    let advice = Advice::new("")
        .then("scale it with {}", [Remedy::option("positions")])
        .and(format_args!(", by a table whose columns y,x,yy,yx,xy,xx hold {y},{x},{yy},0,0,{xx}"))
        .then("; or, if it is a crop, store it unscaled with {}", [Remedy::switch("allow_mixed")]);
    Err(error.advised(advice))
}

/// Whether `small` is what scaling `large` down gives, and unlikely to be a crop of it.
fn is_shrunk(large: [u64; 2], small: [u64; 2]) -> bool {
    let is_by = |factor: f64| {
        (0..2).all(|axis| (large[axis] as f64 / factor - small[axis] as f64).abs() < 1.0)
    };
    let longer = usize::from(large[1] > large[0]);
    let factor = large[longer] as f64 / small[longer] as f64;
    // A square crop of a square has its proportions, so there only a whole factor counts.
    factor.is_finite()
        && ((factor >= 1.5 && is_by(factor.round()))
            || (factor > 1.1 && large[0] != large[1] && is_by(factor)))
}

#[test]
fn a_shrunk_mask_is_told_from_a_crop() {
    for (large, small) in [([40, 40], [20, 20]), ([251, 101], [62, 26]), ([300, 200], [120, 80])] {
        assert!(is_shrunk(large, small), "{small:?}");
    }
    for (large, small) in [([40, 40], [20, 30]), ([40, 40], [30, 30]), ([40, 40], [0, 0])] {
        assert!(!is_shrunk(large, small), "{small:?}");
    }
}
