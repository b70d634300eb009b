//! The variables of an imported dataset, as mdio-python lays them out.

use ambizarr::internal::Optional;
use ambizarr::{
    ArrayBuilder, Compressor, DataType, JsonObject, Region, Remedy, Result, ensure, error,
};
use serde_json::{Value, json};

use super::options::Import;
use crate::Spec;
use crate::names::{AMPLITUDE, EXTENSIONS, FILE_HEADER, HEADERS, MASK};
use crate::segy::coordinates::{Measure, is_map_coordinate};
use crate::segy::field::TRACE_HEADER_BYTES;
use crate::segy::file_header;
use crate::segy::geometry::Geometry;
use crate::segy::survey::axis::Axis;
use crate::segy::survey::files::Survey;
use crate::segy::templates::{SHOT_INDEX, Template};
use crate::segy::time::TimeAxis;
use crate::spec::variable::{check_shards, checksummed, halved_to_fit};

/// Small variables are one chunk, up to these sizes.
const MASK_BYTES: u64 = 256 << 20;
const COORDINATE_BYTES: u64 = 32 << 20;
/// Along an axis that is meant to grow, they are at least this long.
const ROOM: u64 = 128;
/// Room on several axes multiplies, so past this many elements it may only enlarge a chunk [`ROOM`] times.
const ROOMY_ELEMENTS: u64 = 1 << 18;

fn object(value: Value) -> JsonObject {
    value.as_object().cloned().unwrap_or_default()
}

fn has_whole_numbers(values: &[f64]) -> bool {
    values.iter().all(|value| value.fract() == 0.0 && value.abs() < 2e9)
}

impl Import {
    pub(super) fn spec(
        &self,
        geometry: &Geometry,
        survey: &Survey,
        axes: &[Axis],
        cells: &Region,
        time: TimeAxis,
        samples: &DataType,
    ) -> Result<Spec> {
        let (Geometry { template, headers, overrides, .. }, spatial) =
            (geometry, &cells.shape()[..]);
        let (first, names, rank) = (&survey.files[0], template.dimensions(), spatial.len());
        let shape = [spatial, &[time.samples as u64]].concat();
        let chunks = self.chunks.clone().unwrap_or(template.chunks.to_vec());
        ensure!(
            chunks.len() == names.len(),
            error!(InvalidInput, "the dimensions are {}", names.join(", "))
                .suggest("give {} a size for each", [Remedy::option("chunks")])
        );
        if let Some(shards) = &self.shards {
            let signed: Vec<_> = shards.iter().map(|&length| length.min(1 << 62) as i64).collect();
            check_shards(&signed, &chunks, AMPLITUDE, &names)
                .map_err(|error| error.at("the shards"))
                .map_err(|error| match self.chunks {
                    None => error.suggest("or choose smaller {}", [Remedy::option("chunks")]),
                    Some(_) => error,
                })?;
        }
        let (blosc, zstd): (Compressor, Compressor) = ("blosc:zstd:5".parse()?, "zstd:0".parse()?);
        let array = |axes: &[usize], data_type: &DataType, compressor, attributes| {
            let (shape, names): (Vec<_>, Vec<_>) =
                axes.iter().map(|&axis| (shape[axis], names[axis].clone())).unzip();
            checksummed(&shape, data_type, &names, compressor, object(attributes))
        };
        let leading = |rank: usize| Vec::from_iter(0..rank);
        let roomy = |axis: usize| {
            if axis < rank && (self.fill_gaps || shape[axis] < 16) {
                shape[axis].max(ROOM)
            } else {
                shape[axis]
            }
        };
        let whole = |axes: &[usize], most: u64| {
            let with_room = axes.iter().fold(ROOM, |size, &axis| size.saturating_mul(shape[axis]));
            let most = most.min(with_room.max(ROOMY_ELEMENTS));
            halved_to_fit(axes.iter().copied().map(roomy).collect(), most)
        };
        let coordinates: Vec<_> = template.coordinates.iter().map(|own| own.name).collect();
        let located = json!({"coordinates": coordinates.join(" ")});
        let like_amplitude = |rank: usize, data_type: &DataType| {
            let compressor = self.compressor.filter(|own| rank == names.len() || !own.is_lossy());
            let builder =
                array(&leading(rank), data_type, compressor.unwrap_or(blosc), located.clone())
                    .chunks(&chunks[..rank]);
            builder.maybe(self.shards.as_ref().map(|shards| &shards[..rank]), ArrayBuilder::shards)
        };

        let mut variables = Vec::new();
        let mut add = |name: &str, builder: ArrayBuilder| -> Result<()> {
            builder.check().map_err(|error| error.at(name))?;
            variables.push((name.to_owned(), builder));
            Ok(())
        };
        let measure = survey.measure(geometry);
        let attributes = |name| {
            units(name, first.unit(), measure).map_or(json!({}), |units| json!({"unitsV1": units}))
        };
        for (axis, name) in names.iter().enumerate().filter(|&(_, name)| name != SHOT_INDEX) {
            let data_type = match template.spatial.get(axis) {
                Some(own) => axes[axis].data_type(&own.data_type, cells.range(axis)),
                None if has_whole_numbers(&time.values()) => DataType::Int32,
                None => DataType::Float64,
            };
            add(name, array(&[axis], &data_type, zstd, attributes(name)).chunks(&[roomy(axis)]))?;
        }
        add(AMPLITUDE, like_amplitude(rank + 1, samples))?;
        add(HEADERS, like_amplitude(rank, &headers.record()))?;
        if first.extensions > 0 {
            add(EXTENSIONS, like_amplitude(rank, &extension_record(first.extensions)))?;
        }
        let mask = array(&leading(rank), &DataType::Bool, blosc, located.clone());
        add(MASK, mask.chunks(&whole(&leading(rank), MASK_BYTES)))?;
        for own in &template.coordinates {
            let axes: Vec<_> =
                own.dimensions.iter().filter_map(|name| template.axis(name)).collect();
            let chunks = whole(&axes, COORDINATE_BYTES / 8);
            add(
                own.name,
                array(&axes, &own.data_type, blosc, attributes(own.name)).chunks(&chunks),
            )?;
        }
        let is_lossy = self.compressor.is_some_and(|own| own.is_lossy());
        let attributes = file_header::attributes(first, headers, time, is_lossy).into();
        add(FILE_HEADER, array(&[], &DataType::FixedText(1), zstd, attributes))?;
        Ok(Spec { metadata: metadata(template, overrides.to_json(template, &chunks)), variables })
    }
}

/// Further trace headers, as words that are named by their header and byte.
fn extension_record(headers: usize) -> DataType {
    let word = |at: usize| {
        let (header, byte) = (1 + at / TRACE_HEADER_BYTES, 1 + at % TRACE_HEADER_BYTES);
        (format!("header{header}_{byte}"), DataType::Int32)
    };
    DataType::Struct((0..headers * TRACE_HEADER_BYTES).step_by(4).map(word).collect())
}

/// The `unitsV1` of a dimension or coordinate, given the file's unit of `length`.
pub(super) fn units(name: &str, length: Option<&str>, measure: Measure) -> Option<Value> {
    let is_on_the_map = is_map_coordinate(name);
    match (name, measure) {
        ("angle" | "azimuth", _) => Some(json!({"angle": "deg"})),
        // mdio-python spells micro with the Greek letter.
        ("epoch", _) => Some(json!({"time": "\u{3bc}s"})),
        (_, Measure::Angles) if is_on_the_map => Some(json!({"angle": "deg"})),
        (_, Measure::Lengths) if is_on_the_map => Some(json!({"length": length?})),
        ("offset", _) => Some(json!({"length": length?})),
        _ => None,
    }
}

fn metadata(template: &Template, overrides: Option<Value>) -> JsonObject {
    let mut attributes = object(template.attributes());
    attributes.insert("defaultVariableName".to_owned(), AMPLITUDE.into());
    attributes.extend(overrides.map(|own| ("gridOverrides".to_owned(), own)));
    object(json!({
        "apiVersion": "1.0.0",
        "createdOn": chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
        "name": template.name,
        "attributes": attributes,
    }))
}
