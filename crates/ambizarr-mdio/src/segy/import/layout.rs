//! The variables of an imported dataset, as mdio-python lays them out.

use std::ops::Range;

use ambizarr::internal::{Optional, little_endian};
use ambizarr::{ArrayBuilder, Compressor, DataType, JsonObject, Remedy, Result, ensure, error};
use serde_json::{Value, json};

use super::Import;
use super::survey::Survey;
use crate::Spec;
use crate::names::{AMPLITUDE, EXTENSIONS, FILE_HEADER, HEADERS, MASK};
use crate::segy::field::TRACE_HEADER_BYTES;
use crate::segy::file::Segy;
use crate::segy::templates::Template;
use crate::segy::{HeaderFields, file_header};
use crate::spec::variable::{builder, check_shards};

/// Small variables are one chunk, up to these sizes.
const MASK_BYTES: u64 = 256 << 20;
const COORDINATE_BYTES: u64 = 32 << 20;
/// Along an axis that is meant to grow, they are at least this long.
const ROOM: u64 = 128;

fn object(value: Value) -> JsonObject {
    value.as_object().cloned().unwrap_or_default()
}

fn has_whole_numbers(values: &[f64]) -> bool {
    values.iter().all(|value| value.fract() == 0.0 && value.abs() < 2e9)
}

impl Import {
    pub(super) fn spec(
        &self,
        template: &Template,
        survey: &Survey,
        headers: &HeaderFields,
        spatial: &[u64],
        samples: &DataType,
    ) -> Result<Spec> {
        let (first, names, rank) = (&survey.files[0], template.dimensions(), spatial.len());
        let shape = [spatial, &[first.samples as u64]].concat();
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
        let array = |axes: Range<usize>, data_type: &DataType, compressor, attributes| {
            variable(&shape[axes.clone()], &names[axes], data_type, compressor, attributes)
        };
        let roomy = |axis: usize| {
            if axis < rank && (self.fill_gaps || shape[axis] < 16) {
                shape[axis].max(ROOM)
            } else {
                shape[axis]
            }
        };
        let whole = |rank: usize, most| halved_to_fit((0..rank).map(roomy).collect(), most);
        let coordinates: Vec<_> = template.coordinates.iter().map(|entry| entry.0).collect();
        let located = json!({"coordinates": coordinates.join(" ")});
        let like_amplitude = |rank: usize, data_type: &DataType| {
            let builder =
                array(0..rank, data_type, self.compressor.unwrap_or(blosc), located.clone())
                    .chunks(&chunks[..rank]);
            builder.maybe(self.shards.as_ref().map(|shards| &shards[..rank]), ArrayBuilder::shards)
        };

        let mut variables = Vec::new();
        let mut add = |name: &str, builder: ArrayBuilder| -> Result<()> {
            builder.check().map_err(|error| error.at(name))?;
            variables.push((name.to_owned(), builder));
            Ok(())
        };
        for (axis, name) in names.iter().enumerate() {
            let is_whole = axis < rank || has_whole_numbers(&survey.vertical());
            let data_type = if is_whole { DataType::Int32 } else { DataType::Float64 };
            add(name, array(axis..axis + 1, &data_type, zstd, json!({})).chunks(&[roomy(axis)]))?;
        }
        add(AMPLITUDE, like_amplitude(rank + 1, samples))?;
        add(HEADERS, like_amplitude(rank, &headers.record()))?;
        if first.extensions > 0 {
            add(EXTENSIONS, like_amplitude(rank, &extension_record(first.extensions)))?;
        }
        let mask = array(0..rank, &DataType::Bool, blosc, located.clone());
        add(MASK, mask.chunks(&whole(rank, MASK_BYTES)))?;
        for &(name, rank) in template.coordinates {
            let (data_type, attributes) = coordinate(name, first);
            let chunks = whole(rank, COORDINATE_BYTES / 8);
            add(name, array(0..rank, &data_type, blosc, attributes).chunks(&chunks))?;
        }
        let attributes = file_header::attributes(first, headers).into();
        add(FILE_HEADER, array(0..0, &DataType::FixedText(1), zstd, attributes))?;
        Ok(Spec { metadata: metadata(template), variables })
    }
}

fn variable(
    shape: &[u64],
    names: &[String],
    data_type: &DataType,
    compressor: Compressor,
    mut attributes: Value,
) -> ArrayBuilder {
    let codecs = [Some(little_endian()), compressor.to_json(data_type.size().unwrap_or(1))];
    if matches!(data_type, DataType::Float32 | DataType::Float64) {
        // NaN, as xarray spells it.
        attributes["_FillValue"] = "AAAAAAAA+H8=".into();
    }
    builder(shape, data_type, names, codecs.into_iter().flatten().collect())
        .attributes(object(attributes))
}

fn halved_to_fit(mut chunks: Vec<u64>, most: u64) -> Vec<u64> {
    while chunks.iter().product::<u64>() > most
        && let Some(longest) = chunks.iter_mut().max()
    {
        *longest = longest.div_ceil(2);
    }
    chunks
}

/// Further trace headers, as words that are named by their header and byte.
fn extension_record(headers: usize) -> DataType {
    let word = |at: usize| {
        let (header, byte) = (1 + at / TRACE_HEADER_BYTES, 1 + at % TRACE_HEADER_BYTES);
        (format!("header{header}_{byte}"), DataType::Int32)
    };
    DataType::Struct((0..headers * TRACE_HEADER_BYTES).step_by(4).map(word).collect())
}

/// The type and attributes of a coordinate variable.
fn coordinate(name: &str, file: &Segy) -> (DataType, Value) {
    match (name, file.unit()) {
        ("gun", _) => (DataType::UInt8, json!({})),
        (_, Some(unit)) => (DataType::Float64, json!({"unitsV1": {"length": unit}})),
        (_, None) => (DataType::Float64, json!({})),
    }
}

fn metadata(template: &Template) -> JsonObject {
    object(json!({
        "apiVersion": "1.0.0",
        "createdOn": chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
        "name": template.name,
        "attributes": {
            "surveyType": if template.name.contains("3D") { "3D" } else { "2D" },
            "gatherType": template.gather_type,
            "defaultVariableName": AMPLITUDE,
        },
    }))
}
