//! The MDIO v1 JSON spec of a dataset. All of it is validated before anything is stored.

mod compressor;
mod schema;
pub(crate) mod variable;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use ambizarr::internal::can_name_an_array;
use ambizarr::internal::input::Inputs;
use ambizarr::internal::{Optional, files, json};
use ambizarr::{ArrayBuilder, DataType, Error, ErrorKind, JsonObject, Result, ensure, error};
use schema::typed;
use serde_json::Value;

const MAX_BYTES: u64 = 64 << 20;

/// A valid description of a dataset.
#[derive(Clone, Debug)]
pub struct Spec {
    pub(crate) metadata: JsonObject,
    pub(crate) variables: Vec<(String, ArrayBuilder)>,
}

/// A variable, and where the spec has it.
struct Declared {
    path: String,
    variable: schema::Variable,
    dimensions: Vec<String>,
    /// Unless its dimensions are only named.
    sizes: Option<Vec<u64>>,
    coordinates: Vec<String>,
}

impl Spec {
    /// Reads and validates a file. An error gives the JSON path.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let spec = files::read_text(&Inputs::default().at(path), MAX_BYTES)
            .and_then(|text| Self::parse(&text));
        spec.map_err(|error| error.at(path.display()))
    }

    /// Validates JSON text. An error gives the JSON path.
    pub fn parse(text: &str) -> Result<Self> {
        let mut value = json::parse(text.as_bytes())
            .map_err(|cause| Error::new(ErrorKind::InvalidInput, cause))?;
        schema::respell_counts(&mut value, false);
        let root: schema::Root = typed(&value, "spec")?;
        let created = typed::<schema::DatasetMetadata>(&root.metadata, "metadata")?.created_on;
        let is_time = chrono::DateTime::parse_from_rfc3339(&created).is_ok();
        ensure!(
            is_time,
            InvalidInput,
            "`metadata.createdOn`: `{created}` is not an RFC 3339 time, such as \
             2026-01-02T03:04:05Z"
        );
        ensure!(!root.variables.is_empty(), InvalidInput, "`variables`: must not be empty");
        let mut declared = Vec::new();
        for (at, variable) in root.variables.iter().enumerate() {
            declare(variable, format!("variables[{at}]"), &mut declared)?;
        }
        let sizes = sizes(&declared)?;
        let describe =
            |one: &Declared| Ok((one.variable.name.clone(), one.describe(&declared, &sizes)?));
        let mut metadata = root.metadata.as_object().cloned().unwrap_or_default();
        metadata.retain(|_, value| !value.is_null());
        Ok(Self { metadata, variables: declared.iter().map(describe).collect::<Result<_>>()? })
    }
}

/// Adds a variable, after any coordinates that it holds inline.
fn declare(value: &Value, path: String, all: &mut Vec<Declared>) -> Result<()> {
    let variable: schema::Variable = typed(value, &path)?;
    let name = variable.name.clone();
    ensure!(
        can_name_an_array(&name),
        InvalidInput,
        "`{path}.name`: {name:?} cannot name a Zarr array"
    );
    let names = |list: &[Value]| {
        list.iter().map(|name| name.as_str().map(str::to_owned)).collect::<Option<Vec<_>>>()
    };
    let (dimensions, sizes) = match names(&variable.dimensions) {
        Some(names) => (names, None),
        None => {
            ensure!(
                !variable.dimensions.iter().any(Value::is_string),
                InvalidInput,
                "`{path}.dimensions`: must be all names, or all objects with a name and a size"
            );
            let sized = |(at, dimension)| {
                let schema::Dimension { name, size } =
                    typed(dimension, &format!("{path}.dimensions[{at}]"))?;
                ensure!(
                    (1..1 << 62).contains(&size),
                    InvalidInput,
                    "`{path}.dimensions[{at}].size`: must be 1 to 2^62 - 1, not {size}"
                );
                Ok((name, size))
            };
            let (names, sizes) = variable
                .dimensions
                .iter()
                .enumerate()
                .map(sized)
                .collect::<Result<(_, Vec<_>)>>()?;
            (names, Some(sizes))
        }
    };
    let listed = variable.coordinates.as_deref().unwrap_or_default();
    let mut coordinates = names(listed).unwrap_or_default();
    for (at, inline) in listed.iter().enumerate().skip(coordinates.len()) {
        let path = format!("{path}.coordinates[{at}]");
        let is_simple = inline["dataType"].is_string()
            && [
                &inline["coordinates"],
                &inline["metadata"]["chunkGrid"],
                &inline["metadata"]["statsV1"],
            ]
            .iter()
            .all(|part| part.is_null());
        ensure!(
            is_simple,
            InvalidInput,
            "`{path}`: coordinates must be all names, or all variables of a scalar type without \
             coordinates, grid or statistics"
        );
        coordinates.push(inline["name"].as_str().unwrap_or_default().to_owned());
        // Several variables may spell out the same coordinate.
        if !all.iter().any(|other| {
            inline["name"] == other.variable.name && other.path.contains(".coordinates")
        }) {
            declare(inline, path, all)?;
        }
    }
    ensure!(
        all.iter().all(|other| other.variable.name != name),
        InvalidInput,
        "`{path}.name`: `{name}` is used twice"
    );
    all.push(Declared { path, variable, dimensions, sizes, coordinates });
    Ok(())
}

fn sizes(all: &[Declared]) -> Result<BTreeMap<&str, u64>> {
    let is_dimension = |one: &&Declared| one.dimensions == [one.variable.name.as_str()];
    let sizes: BTreeMap<_, _> = all
        .iter()
        .filter(is_dimension)
        .filter_map(|one| Some((one.variable.name.as_str(), one.sizes.as_ref()?[0])))
        .collect();
    for Declared { path, dimensions, sizes: own, .. } in all {
        for (at, name) in dimensions.iter().enumerate() {
            let path = format!("`{path}.dimensions[{at}]`");
            let size = sizes.get(name.as_str()).ok_or_else(|| {
                error!(
                    InvalidInput,
                    "{path}: `{name}` needs a one-dimensional variable of that name, which gives \
                     its size"
                )
            })?;
            ensure!(
                own.as_ref().is_none_or(|own| own[at] == *size),
                InvalidInput,
                "{path}: the size differs from the {size} of variable `{name}`"
            );
            ensure!(
                !dimensions[..at].contains(name),
                InvalidInput,
                "{path}: `{name}` is used twice"
            );
        }
    }
    Ok(sizes)
}

impl Declared {
    fn describe(&self, all: &[Self], sizes: &BTreeMap<&str, u64>) -> Result<ArrayBuilder> {
        let Self { path, variable, dimensions, .. } = self;
        let shape: Vec<_> = dimensions.iter().map(|name| sizes[name.as_str()]).collect();
        let data_type: DataType =
            variable::data_type(&variable.data_type, &format!("{path}.dataType"))?;
        let codecs = compressor::codecs(
            variable.compressor.clone(),
            &data_type,
            &format!("{path}.compressor"),
        )?;
        let mut builder = variable::builder(&shape, &data_type, dimensions, codecs).chunks(&shape);
        let mut attributes = JsonObject::new();
        attributes.extend(
            variable
                .long_name
                .clone()
                .filter(|name| !name.is_empty())
                .map(|name| ("long_name".to_owned(), name.into())),
        );
        let is_dimension = sizes.contains_key(variable.name.as_str());
        for (at, name) in self.coordinates.iter().enumerate().filter(|_| !is_dimension) {
            let is_known = all.iter().any(|other| other.variable.name == *name)
                && !name.contains(char::is_whitespace);
            ensure!(
                is_known,
                InvalidInput,
                "`{path}.coordinates[{at}]`: `{name}` must name a variable, and hold no space"
            );
        }
        let coordinates: Vec<_> =
            self.coordinates.iter().filter(|name| !dimensions.contains(name)).cloned().collect();
        attributes.extend(
            (!coordinates.is_empty())
                .then(|| ("coordinates".to_owned(), coordinates.join(" ").into())),
        );
        if let Some(metadata) = &variable.metadata {
            let path = format!("{path}.metadata");
            attributes.extend(variable::attributes(metadata, &path)?);
            if let Some(grid) = typed::<schema::VariableMetadata>(metadata, &path)?.chunk_grid {
                let (chunks, shards) = variable::grid(
                    &grid.configuration,
                    &variable.name,
                    dimensions,
                    &format!("{path}.chunkGrid.configuration"),
                )?;
                builder = builder.chunks(&chunks).maybe(shards.as_deref(), ArrayBuilder::shards);
            }
        }
        let builder = builder.attributes(attributes);
        builder.check().map_err(|error| error.at(format_args!("`{path}`"))).map(|()| builder)
    }
}
