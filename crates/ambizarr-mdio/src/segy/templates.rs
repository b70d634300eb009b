//! mdio-python's dataset templates.

use ambizarr::{DataType, Result, error};
use serde_json::{Value, json};

/// The dimension that counts the traces of a gather.
pub(super) const TRACE: &str = "trace";
/// The dimension that counts the shots of a line. It has no variable.
pub(super) const SHOT_INDEX: &str = "shot_index";

#[derive(Clone)]
pub(crate) struct Template {
    pub name: String,
    pub spatial: Vec<Variable>,
    pub vertical: &'static str,
    pub chunks: Vec<u64>,
    pub coordinates: Vec<Variable>,
    gather_type: &'static str,
}

/// A dimension, or a coordinate along some `dimensions`.
#[derive(Clone)]
pub(crate) struct Variable {
    pub name: &'static str,
    pub data_type: DataType,
    pub dimensions: Vec<&'static str>,
}

struct Row {
    /// With a `*` if it takes Time or Depth after it.
    name: &'static str,
    gather_type: &'static str,
    /// Each is `name`, which is int32, or `name:type`.
    spatial: &'static str,
    chunks: &'static [u64],
    /// Names as above but float64, and the dimensions that they have.
    coordinates: &'static [(&'static str, &'static str)],
}

const CDP: &str = "cdp_x cdp_y";
const SOURCE: &str = "source_coord_x source_coord_y";
const GROUP: &str = "group_coord_x group_coord_y";
const SHOT: &str = "shot_point:uint32 orig_field_record_num:uint32";
const ON_LINE: &[(&str, &str)] = &[(CDP, "cdp")];
const ON_GRID: &[(&str, &str)] = &[(CDP, "inline crossline")];

const fn row(
    name: &'static str,
    gather_type: &'static str,
    spatial: &'static str,
    chunks: &'static [u64],
    coordinates: &'static [(&'static str, &'static str)],
) -> Row {
    Row { name, gather_type, spatial, chunks, coordinates }
}

const TEMPLATES: [Row; 15] = [
    row("PostStack3D*", "stacked", "inline crossline", &[128, 128, 128], ON_GRID),
    row("PostStack2D*", "stacked", "cdp", &[1024, 1024], ON_LINE),
    row("CdpOffsetGathers3D*", "cdp", "inline crossline offset", &[8, 8, 32, 512], ON_GRID),
    row("CdpOffsetGathers2D*", "cdp", "cdp offset", &[16, 64, 1024], ON_LINE),
    row("CdpAngleGathers3D*", "cdp", "inline crossline angle", &[8, 8, 32, 512], ON_GRID),
    row("CdpAngleGathers2D*", "cdp", "cdp angle", &[16, 64, 1024], ON_LINE),
    row(
        "CocaGathers3D*",
        "common_offset_common_azimuth",
        "inline crossline offset azimuth:float32",
        &[8, 8, 32, 1, 1024],
        ON_GRID,
    ),
    row(
        "OffsetTiles3D*",
        "offset_tiles",
        "inline crossline inline_offset_tile:int16 crossline_offset_tile:int16",
        &[4, 4, 6, 6, 4096],
        ON_GRID,
    ),
    row(
        "StreamerShotGathers2D",
        "common_source",
        "shot_point channel",
        &[16, 32, 2048],
        &[(SOURCE, "shot_point"), (GROUP, "shot_point channel")],
    ),
    row(
        "StreamerShotGathers3D",
        "common_source",
        "shot_point cable channel",
        &[8, 1, 128, 2048],
        &[(SOURCE, "shot_point"), (GROUP, "shot_point cable channel"), ("gun:uint8", "shot_point")],
    ),
    row(
        "StreamerFieldRecords3D",
        "common_source",
        "sail_line:uint32 gun:uint8 shot_index cable:uint8 channel:uint16",
        &[1, 1, 16, 1, 32, 1024],
        &[
            (SOURCE, "sail_line gun shot_index"),
            (GROUP, "sail_line gun shot_index cable channel"),
            (SHOT, "sail_line gun shot_index"),
        ],
    ),
    row(
        "ReceiverGathers3D",
        "receiver_gathers",
        "receiver:uint32 shot_line:uint32 shot_point:uint32",
        &[1, 1, 512, 4096],
        &[("receiver_x receiver_y", "receiver"), (SOURCE, "shot_line shot_point")],
    ),
    row(
        "ObnReceiverGathers3D",
        "common_receiver",
        "component:uint8 receiver:uint32 shot_line:uint32 gun:uint8 shot_index",
        &[1, 1, 1, 1, 512, 4096],
        &[
            (GROUP, "receiver"),
            (SOURCE, "shot_line gun shot_index"),
            (SHOT, "shot_line gun shot_index"),
        ],
    ),
    row(
        "ShotReceiverLineGathers3D",
        "common_source",
        "shot_line:uint32 shot_point:uint32 receiver_line:uint32 receiver:uint32",
        &[1, 32, 1, 32, 2048],
        &[
            (SOURCE, "shot_line shot_point"),
            (GROUP, "receiver_line receiver"),
            ("orig_field_record_num:uint32", "shot_line shot_point"),
        ],
    ),
    row(
        "SingleNodeContRecvrGathers",
        "continuous_receiver",
        "component:uint8 epoch:int64",
        &[1, 140, 15001],
        &[(GROUP, "component")],
    ),
];

fn variables(names: &'static str, usual: DataType, dimensions: &'static str) -> Vec<Variable> {
    let variable = |text: &'static str| {
        let (name, data_type) = text.split_once(':').unwrap_or((text, ""));
        let dimensions = dimensions.split_whitespace().collect();
        Variable { name, data_type: data_type.parse().unwrap_or(usual.clone()), dimensions }
    };
    names.split(' ').map(variable).collect()
}

impl Template {
    pub const DEFAULT: &str = "PostStack3DTime";

    fn all() -> impl Iterator<Item = Self> {
        TEMPLATES.iter().flat_map(|row| {
            let domains = [("Time", "time"), ("Depth", "depth")].into_iter();
            domains.take(1 + usize::from(row.name.ends_with('*'))).map(|(suffix, vertical)| Self {
                name: row.name.replace('*', suffix),
                spatial: variables(row.spatial, DataType::Int32, ""),
                vertical,
                chunks: row.chunks.to_vec(),
                coordinates: row
                    .coordinates
                    .iter()
                    .flat_map(|own| variables(own.0, DataType::Float64, own.1))
                    .collect(),
                gather_type: row.gather_type,
            })
        })
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::all().find(|template| template.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(|template| template.name).collect();
            error!(
                InvalidInput,
                "`{name}` is not a template that can be imported; use one of {}",
                names.join(", ")
            )
        })
    }

    pub fn dimensions(&self) -> Vec<String> {
        self.spatial.iter().map(|own| own.name).chain([self.vertical]).map(str::to_owned).collect()
    }

    /// The number of a spatial dimension.
    pub fn axis(&self, name: &str) -> Option<usize> {
        self.spatial.iter().position(|own| own.name == name)
    }

    /// Whether it is a spatial dimension or a coordinate.
    pub fn uses(&self, name: &str) -> bool {
        self.spatial.iter().chain(&self.coordinates).any(|own| own.name == name)
    }

    /// What a dataset's `attributes` say of its kind.
    pub fn attributes(&self) -> Value {
        let key = if self.name == "StreamerFieldRecords3D" {
            "surveyDimensionality"
        } else {
            "surveyType"
        };
        json!({key: if self.name.contains("2D") { "2D" } else { "3D" }, "gatherType": self.gather_type})
    }
}
