//! Adding a variable, such as a seismic attribute or a horizon, to a dataset that exists.

use ambizarr::internal::Optional;
use ambizarr::{Array, ArrayBuilder, DataType, JsonObject, Region, Result, ensure, error};
use serde_json::Value;

use crate::names::{AMPLITUDE, EXTENSIONS, EXTENTS, FILE_HEADER, HEADERS, MASK, SPELLINGS};
use crate::spec::variable::{self, checksummed, halved_to_fit};
use crate::{Dataset, copies, spec};

const BLOCK_BYTES: u64 = 256 << 20;
/// The most elements in a chunk of a variable that has fewer dimensions than the amplitude.
const CHUNK_ELEMENTS: u64 = 1 << 20;

impl Dataset {
    /// Stores a variable on some of the dataset's `dimensions`, in place of any of that name. It
    /// appears whole or not at all, and from then on grows with the dataset.
    ///
    /// `metadata` may have `longName`, `unitsV1` and `attributes`. `elements` gives the bytes of one
    /// block after another, in C order. A block's region is in the dataset's coordinates.
    pub fn set_variable(
        &mut self,
        name: &str,
        dimensions: &[impl AsRef<str>],
        data_type: &DataType,
        metadata: &JsonObject,
        mut elements: impl FnMut(&Region) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let (store, dimensions) =
            (self.store(), Vec::from_iter(dimensions.iter().map(AsRef::as_ref)));
        self.check_new_name(name)?;
        ensure!(
            !self.is_a_selection(),
            InvalidInput,
            "a variable spans the whole dataset, so add it to that, not to a selection"
        );
        let span = |dataset: &Self| {
            let ranges = dimensions.iter().map(|name| dataset.range(name));
            Region::new(ranges.collect::<Result<Vec<_>>>()?)
        };
        let bounds = span(self)?;
        ensure!(
            span(&Self::open(store)?)? == bounds,
            Conflict,
            "{store}: has changed its bounds since it was opened; open it again"
        );
        let builder = self.describe(&dimensions, &bounds, data_type, metadata, name)?;
        self.group.put(name, builder, true, |array| {
            for block in array.blocks(&bounds, BLOCK_BYTES, true) {
                array.write_bytes(&block, &elements(&block)?)?;
            }
            Ok(())
        })?;
        *self = Self::open(store)?;
        Ok(())
    }

    /// The dimensions that data of this shape has: the dataset's first ones, or else the only ones
    /// that have its lengths, in their order.
    pub fn dimensions_of_shape(&self, shape: &[u64]) -> Result<Vec<String>> {
        let sized = |name: String| Ok((self.range(&name)?.count() as u64, name));
        let all: Vec<_> = self.dimensions().into_iter().map(sized).collect::<Result<_>>()?;
        let leading: Vec<_> = all.iter().take(shape.len()).collect();
        let alike: Vec<_> = all.iter().filter(|(length, _)| shape.contains(length)).collect();
        let fits = |some: &Vec<&(u64, String)>| some.iter().map(|(length, _)| length).eq(shape);
        let found = [leading, alike].into_iter().find(fits).ok_or_else(|| {
            let sizes = Vec::from_iter(all.iter().map(|(length, name)| format!("{length} {name}")));
            error!(
                InvalidInput,
                "{}: has {}, which the shape {shape:?} does not fit in just one way; check the \
                 shape, or name its dimensions",
                self.store(),
                sizes.join(" by ")
            )
        })?;
        Ok(found.into_iter().map(|(_, name)| name.clone()).collect())
    }

    /// The variables that hold something for each trace, and that no import fills.
    pub(crate) fn derived_variables(&self) -> Vec<&str> {
        let follows_traces = |name: &&str| self.has_trace_dimensions(&self.variables[*name]);
        self.names().filter(follows_traces).filter(|name| !self.is_reserved(name)).collect()
    }

    /// Whether imports and exports give the name a meaning.
    fn is_reserved(&self, name: &str) -> bool {
        let is_a_dimension = |name: &str| self.range(name).is_ok();
        [AMPLITUDE, EXTENSIONS, EXTENTS, FILE_HEADER, HEADERS, MASK, SPELLINGS].contains(&name)
            || is_a_dimension(name.strip_prefix(copies::PREFIX).unwrap_or(name))
            || self.variable(MASK).is_ok_and(|mask| coordinates_of(mask).contains(&name.to_owned()))
    }

    fn check_new_name(&self, name: &str) -> Result<()> {
        ensure!(spec::can_name_an_array(name), InvalidInput, "{name:?} cannot name a Zarr array");
        ensure!(
            !self.is_reserved(name),
            InvalidInput,
            "{}: `{name}` is part of the dataset's own layout; choose another name, or write to \
             that variable's elements",
            self.store()
        );
        ensure!(
            self.variables.contains_key(name) || !self.group.members()?.contains_key(name),
            AlreadyExists,
            "{}: has a group named `{name}`; choose another name",
            self.store()
        );
        Ok(())
    }

    /// The array takes its form, chunks, shards and coordinates from the amplitude.
    fn describe(
        &self,
        dimensions: &[&str],
        bounds: &Region,
        data_type: &DataType,
        metadata: &JsonObject,
        name: &str,
    ) -> Result<ArrayBuilder> {
        let is_repeated = |at: usize| dimensions[..at].contains(&dimensions[at]);
        ensure!(
            !(0..dimensions.len()).any(is_repeated),
            InvalidInput,
            "`{name}` has a dimension twice: {dimensions:?}"
        );
        if !matches!(data_type, DataType::Struct(_)) {
            variable::data_type(&data_type.to_string().into(), name)?;
        }
        let mut metadata = metadata.clone();
        let long_name = metadata.shift_remove("longName").filter(Value::is_string);
        let mut attributes = variable::attributes(&metadata.into(), name)?;
        attributes.extend(long_name.map(|text| ("long_name".to_owned(), text)));

        let highest = self.variables.values().max_by_key(|array| array.bounds().rank());
        let model = self.default_variable().or(highest);
        let are_ours = |array: &Array| {
            array.dimension_names().iter().flatten().all(|own| dimensions.contains(&own.as_str()))
        };
        let mut coordinates = model.map(coordinates_of).unwrap_or_default();
        coordinates.retain(|own| own != name && self.variable(own).is_ok_and(are_ours));
        if !coordinates.is_empty() {
            attributes.insert("coordinates".to_owned(), coordinates.join(" ").into());
        }
        let (shape, compressor) = (bounds.shape(), "blosc:zstd:5".parse()?);
        let builder = checksummed(&shape, data_type, dimensions, compressor, attributes);
        let builder = builder.lower(bounds.lower()).form(model.map(Array::form));
        let axes = |model: &Array| -> Option<Vec<_>> {
            dimensions.iter().map(|&name| model.axis(name).ok()).collect()
        };
        Ok(match model.filter(|model| are_ours(model)).and_then(|own| Some((own, axes(own)?))) {
            Some((model, axes)) => {
                let ordered = |sizes: Vec<u64>| Vec::from_iter(axes.iter().map(|&at| sizes[at]));
                let shards = model.shards().map(ordered);
                builder
                    .chunks(&ordered(model.chunks()))
                    .maybe(shards.as_deref(), ArrayBuilder::shards)
            }
            None => {
                let roomy = shape.iter().map(|&length| length.max(16)).collect();
                builder.chunks(&halved_to_fit(roomy, CHUNK_ELEMENTS))
            }
        })
    }
}

fn coordinates_of(array: &Array) -> Vec<String> {
    let attributes = array.attributes();
    let listed = attributes.get("coordinates").and_then(Value::as_str).unwrap_or_default();
    listed.split_whitespace().map(str::to_owned).collect()
}
