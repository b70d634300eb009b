//! TrakEM2's project XML: layers of patches, each over the patches before it.

use std::collections::HashMap;

use ambizarr::internal::Advice;
use ambizarr::{Result, ensure, error};
use ambizarr_image::units::length_unit;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::row::{Parsed, Row};
use crate::transform::{Affine, Chain, Point, Transform, mpicbg};

const INSTEAD: &str = "have TrakEM2 export that layer as a flat image, or remove it from the patch";
const MAX_MESH_SIDE: f64 = 4096.0;

/// An element's attributes.
struct Attributes(HashMap<String, String>);

struct Layer {
    z: f64,
    thickness: f64,
    rows: Vec<Row>,
}

pub(super) fn recognizes(text: &str) -> bool {
    text.trim_start().starts_with('<') && text.contains("trakem2")
}

impl Attributes {
    fn of(element: &BytesStart) -> Result<Self> {
        let mut all = HashMap::new();
        for attribute in element.attributes() {
            let attribute = attribute.map_err(malformed)?;
            let [name, value] = [attribute.key.0, &attribute.value].map(String::from_utf8_lossy);
            all.insert(name.into(), unescape(&value).map_err(malformed)?.into());
        }
        Ok(Self(all))
    }

    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str) -> Result<Option<f64>> {
        let parse = |text: &String| {
            let number = text.trim().parse().ok().filter(|own: &f64| own.is_finite());
            number
                .ok_or_else(|| error!(InvalidInput, "its `{name}` is `{text}`, which is no number"))
        };
        self.0.get(name).map(parse).transpose()
    }
}

fn malformed(cause: impl std::fmt::Display) -> ambizarr::Error {
    error!(InvalidInput, "is not valid XML: {cause}")
}

pub(super) fn parse(text: &str) -> Result<Parsed> {
    // The DOCTYPE declares nothing that matters, and is not always valid.
    let start = text.find("<trakem2").filter(|_| text.contains("</trakem2"));
    let start = start.ok_or_else(|| malformed("it has no whole `trakem2` element"))?;
    let mut reader = Reader::from_str(&text[start..]);
    reader.config_mut().expand_empty_elements = true;
    let (mut layers, mut calibration, mut hidden) = (Vec::<Layer>::new(), None, 0);
    let (mut counted, mut line, mut has_a_set) = (0, 1, false);
    loop {
        let at = start + reader.buffer_position() as usize;
        let element = match reader.read_event().map_err(malformed)? {
            Event::Start(element) => element,
            Event::Eof => break,
            _ => continue,
        };
        line += text.as_bytes()[counted..at].iter().filter(|&&byte| byte == b'\n').count() as u64;
        counted = at;
        let mut take = || {
            let own = Attributes::of(&element)?;
            match element.name().0 {
                b"t2_layer_set" => ensure!(
                    !std::mem::replace(&mut has_a_set, true),
                    InvalidInput,
                    "has a `t2_layer_set` within another, which is not read; remove it"
                ),
                b"t2_calibration" => calibration = Some(own),
                b"t2_layer" => layers.push(Layer {
                    z: own.number("z")?.unwrap_or(0.0),
                    thickness: own.number("thickness")?.unwrap_or(1.0),
                    rows: Vec::new(),
                }),
                b"t2_patch" if own.text("visible") == "false" => hidden += 1,
                b"t2_patch" => {
                    let row = patch(&own, transforms(&mut reader)?, line)?;
                    let layer = layers.last_mut();
                    layer.ok_or_else(|| malformed("a patch is in no layer"))?.rows.push(row);
                }
                b"t2_stack" => {
                    return Err(error!(
                        InvalidInput,
                        "has a `t2_stack`, which is not read; import that stack as patches"
                    ));
                }
                _ => {}
            }
            Ok(())
        };
        take().map_err(|error| error.at(format_args!("line {line}")))?;
    }
    layers.sort_by(|one, other| one.z.total_cmp(&other.z));
    let (step, sections) = sections(&layers)?;
    let rows = layers
        .into_iter()
        .zip(sections)
        .flat_map(|(layer, z)| layer.rows.into_iter().map(move |row| Row { z: Some(z), ..row }));
    let notice = Advice::new(format_args!("{hidden} patches are hidden, and are passed over"));
    Ok(Parsed {
        rows: rows.collect(),
        voxel_size: calibration.and_then(|own| voxel_size(&own, step)),
        notices: Vec::from_iter((hidden > 0).then_some(notice)),
        ..Parsed::default()
    })
}

/// The transforms within a patch, however their lists nest.
fn transforms(reader: &mut Reader<&[u8]>) -> Result<Vec<Transform>> {
    let mut transforms = Vec::new();
    loop {
        match reader.read_event().map_err(malformed)? {
            Event::Start(element) => {
                let own = Attributes::of(&element)?;
                let (name, class) = (element.name().0, own.text("class"));
                ensure!(
                    name != b"t2_filter",
                    InvalidInput,
                    "has the `t2_filter` {class}, which is not applied; {INSTEAD}"
                );
                if name.ends_with(b"ict_transform") {
                    transforms.push(mpicbg::parse(class, own.text("data"))?);
                }
            }
            Event::End(element) if element.name().0 == b"t2_patch" => return Ok(transforms),
            Event::Eof => return Err(malformed("a patch has no end")),
            _ => {}
        }
    }
}

fn patch(own: &Attributes, mut transforms: Vec<Transform>, line: u64) -> Result<Row> {
    let opacity = own.text("style").split(';').find_map(|part| part.strip_prefix("fill-opacity:"));
    for (name, is_set) in [
        ("alpha_mask_id", !matches!(own.text("alpha_mask_id"), "" | "0")),
        ("composite", !matches!(own.text("composite"), "" | "0")),
        ("pps", !own.text("pps").is_empty()),
        ("fill-opacity", opacity.is_some_and(|text| text.trim().parse() != Ok(1.0))),
    ] {
        ensure!(
            !is_set,
            InvalidInput,
            "has a patch with `{name}`, which is not applied; {INSTEAD}"
        );
    }
    ensure!(
        matches!(own.text("ct_id"), "" | "0") || !transforms.is_empty(),
        InvalidInput,
        "has a patch with a `ct_id` but no transform; save the project with its coordinate transforms"
    );
    let shape = own.number("o_height")?.zip(own.number("o_width")?).map(|(y, x)| [y, x]);
    if !transforms.is_empty() {
        // The matrix moves the transformed image, which starts at the corner of its box.
        let lacking = || error!(InvalidInput, "has a patch without `o_width` and `o_height`");
        let columns = own.number("mres")?.unwrap_or(32.0);
        let corner = corner(&transforms.clone().into(), shape.ok_or_else(lacking)?, columns);
        transforms
            .push(Transform::Affine(Affine { shift: corner.map(|at| -at), ..Affine::UNMOVED }));
    }
    if let Some(matrix) = own.0.get("transform") {
        let numbers = matrix.trim().trim_start_matches("matrix(").replace([',', ')'], " ");
        transforms.push(mpicbg::parse("AffineModel2D", &numbers)?);
    }
    let path = own.text("file_path");
    let (path, slice) =
        path.split_once("-----#slice=").map_or((path, None), |own| (own.0, Some(own.1)));
    let page = slice.map(|text| {
        let page = text.parse::<u64>().ok().and_then(|slice| slice.checked_sub(1));
        page.ok_or_else(|| error!(InvalidInput, "has the slice `{text}`, and slices count from 1"))
    });
    let row = Row {
        page: page.transpose()?.map(|page| [0, page]),
        shape: shape.map(|own| own.map(|side| side as u64)),
        ..Row::of_transforms(path, line, transforms)?
    };
    match (own.number("min")?, own.number("max")?) {
        // TrakEM2's sign for a range that was never set.
        (Some(-1.0), Some(-1.0)) => Ok(row),
        (low, high) => row.with_range(low, high),
    }
}

/// The corner of the box that TrakEM2 finds for a transformed image: that of the outer vertices of a
/// mesh of equilateral triangles with this many `columns`, each coordinate cut towards zero.
fn corner(chain: &Chain, [height, width]: [f64; 2], columns: f64) -> Point {
    let across = columns.clamp(2.0, MAX_MESH_SIDE) - 1.0;
    let down = (height / (3f64.sqrt() * width / across)).round().clamp(1.0, MAX_MESH_SIDE);
    let [bottom, right] = [height - 1.0, width - 1.0];
    let along =
        |steps: f64, end: f64| (0..=steps as u32).map(move |at| end / steps * f64::from(at));
    let vertices = (along(across, right).flat_map(|x| [[0.0, x], [bottom, x]]))
        .chain(along(down, bottom).flat_map(|y| [[y, 0.0], [y, right]]));
    let lowest = |low: Point, [y, x]: Point| [low[0].min(y), low[1].min(x)];
    vertices.map(|at| chain.apply(at)).fold([f64::MAX; 2], lowest).map(f64::trunc)
}

/// The step from one section to the next, and each layer's section. The step is the layers'
/// thickness, or else the least distance between two.
fn sections(layers: &[Layer]) -> Result<(f64, Vec<i64>)> {
    let Some(first) = layers.first() else { return Ok((1.0, Vec::new())) };
    let least = layers.windows(2).map(|pair| pair[1].z - pair[0].z).reduce(f64::min);
    let by_step = |step: f64| {
        let section = |layer: &Layer| {
            let steps = (layer.z - first.z) / step;
            let z = (first.z / step).round() + steps.round();
            ((steps - steps.round()).abs() < 0.1 && z.abs() < 1e15).then_some(z as i64)
        };
        let sections = layers.iter().map(section).collect::<Option<Vec<_>>>()?;
        (step > 0.0 && sections.is_sorted_by(|one, next| one < next)).then_some((step, sections))
    };
    by_step(first.thickness).or_else(|| by_step(least.unwrap_or(1.0))).ok_or_else(|| {
        error!(
            InvalidInput,
            "its layers' `z` are not whole steps apart, and a volume has one thickness; give them all one with TrakEM2's \"Reset layer Z and thickness\""
        )
    })
}

/// In nanometres. A layer's z counts pixel widths, unless the layers are only numbered.
fn voxel_size(calibration: &Attributes, step: f64) -> Option<[f64; 3]> {
    let unit = length_unit(calibration.text("unit"))?.1;
    let size = |name| calibration.number(name).ok()?.filter(|size| *size > 0.0);
    let (y, x) = (size("pixelHeight")?, size("pixelWidth")?);
    let z = size("pixelDepth").filter(|depth| step == 1.0 && *depth != 1.0).unwrap_or(step * x);
    Some([z, y, x].map(|size| size * unit))
}
