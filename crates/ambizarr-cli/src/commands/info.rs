use std::path::PathBuf;

use ambizarr::Result;
use ambizarr_image::units::tidy;
use bytesize::ByteSize;
use serde_json::Value;

use crate::args::Reading;

use crate::output::{self, bounds, count, list, say, text};
use ambizarr_tree::Tree;

/// Describe an array, a volume, a plate, a collection, an MDIO dataset or a group
#[derive(clap::Args)]
#[command(after_help = "Example:
  ambizarr info volume.zarr --usage")]
pub struct Info {
    path: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also count the objects and their bytes, by listing them
    #[arg(long)]
    usage: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Info {
    pub fn run(self) -> Result<()> {
        let store = self.reading.open(&self.path)?;
        let facts = Tree::open(&store)?.describe(self.usage)?;
        if self.json {
            output::say_json(&facts);
        } else if let Some(images) = facts["images"].as_array() {
            let (kind, count) = (text(&facts["container"]), count(images.len() as u64, "image"));
            say(format_args!("{store}: {kind} of {count}"));
            print_images(&facts, images);
        } else {
            say(format_args!("{store}: {}", text(&facts["kind"])));
            print_own(&facts);
            print_members(&facts);
            for (path, member) in facts["members"].as_object().into_iter().flatten() {
                say(format_args!("\n{store}/{path}: {}", text(&member["kind"])));
                print_own(member);
            }
        }
        Ok(())
    }
}

fn usage(facts: &Value) -> Option<String> {
    Some(format!(
        "{}, {}",
        count(facts["objects"].as_u64()?, "object"),
        ByteSize(facts["bytes"].as_u64()?)
    ))
}

fn print_own(facts: &Value) {
    let mut rows = Vec::new();
    let mut row =
        |name: &str, value: String| rows.push(vec![format!("  {}", name.replace('_', " ")), value]);
    if facts.get("form").is_some() {
        row("bounds", bounds(facts));
        for name in [
            "shape",
            "dimension_names",
            "form",
            "origin",
            "dtype",
            "fill_value",
            "chunks",
            "shards",
        ] {
            row(name, text(&facts[name]));
        }
        let codecs = facts["codecs"].as_array().into_iter().flatten();
        row("codecs", list(codecs.map(|codec| text(codec.get("name").unwrap_or(codec)))));
    }
    if let Some(sizes) = facts["voxel_size"].as_array() {
        row("voxel_size", list(sizes.iter().map(|size| output::size(size.as_f64()))));
    }
    for name in ["unit", "downsample"] {
        facts.get(name).inspect(|value| row(name, text(value)));
    }
    for name in ["time_step", "channel_names", "labels"] {
        let is_told = |value: &&Value| {
            value.is_number()
                || value.as_array().is_some_and(|all| all.iter().any(Value::is_string))
        };
        facts
            .get(name)
            .filter(is_told)
            .inspect(|value| row(name, text(value) + if value.is_number() { " s" } else { "" }));
    }
    for axis in facts["axes"].as_array().into_iter().flatten().filter(|axis| axis["role"] != "c") {
        let unit = axis["unit"].as_str().map(|unit| format!(" {unit}")).unwrap_or_default();
        let steps = axis["scale"].as_f64().zip(axis["offset"].as_f64());
        let steps =
            steps.map(|(scale, first)| format!("from {}, every {scale}{unit}", tidy(first)));
        row(
            &format!("axis {}", text(&axis["name"])),
            steps.unwrap_or("of unknown scale".to_owned()),
        );
    }
    usage(facts).inspect(|usage| row("stored", usage.clone()));
    for (name, value) in
        facts["attributes"].as_object().into_iter().flatten().filter(|_| facts["kind"] != "volume")
    {
        let value = text(value);
        row(
            name,
            value
                .char_indices()
                .nth(100)
                .map_or(value.clone(), |(end, _)| format!("{}...", &value[..end])),
        );
    }
    for (name, dimension) in facts["dimensions"].as_object().into_iter().flatten() {
        row(name, output::dimension(dimension));
    }
    output::table(&rows);
}

/// A plate's rows and columns, and a line for each image of a plate or a collection.
fn print_images(facts: &Value, images: &[Value]) {
    let attributes = &facts["attributes"];
    let plate = &attributes.get("ome").unwrap_or(attributes)["plate"];
    for (name, member) in [("rows", "name"), ("columns", "name"), ("wells", "path")] {
        let Some(all) = plate[name].as_array() else { continue };
        say(format_args!("  {name:<8} {}", list(all.iter().map(|own| text(&own[member])))));
    }
    let columns = ["name", "dimension_names", "shape", "dtype", "unit"];
    let row = |path: &Value| {
        let (path, mut cells) = (text(path), Vec::new());
        let Some(image) = facts["members"].get(&path).filter(|own| own["kind"] == "volume") else {
            return vec![format!("  {path}"), "(does not open as a volume)".to_owned()];
        };
        cells.push(format!("  {path}"));
        cells.extend(columns.map(|name| text(&image[name])));
        let axes = image["axes"].as_array().into_iter().flatten();
        let space = axes.filter(|axis| axis["role"] != "t" && axis["role"] != "c");
        for member in ["scale", "offset"] {
            cells.push(list(space.clone().map(|axis| output::size(axis[member].as_f64()))));
        }
        let arrays = facts["arrays"].as_object().into_iter().flatten();
        let own = arrays
            .filter(|own| own.0.strip_prefix(&path).is_some_and(|rest| rest.starts_with('/')));
        let bytes = own.filter_map(|own| own.1["bytes"].as_u64()).reduce(u64::saturating_add);
        cells.extend(bytes.map(|bytes| ByteSize(bytes).to_string()));
        cells
    };
    let header = ["  image", "name", "axes", "shape", "dtype", "unit", "voxel size", "position"];
    say("");
    output::table(&Vec::from_iter(
        [header.map(str::to_owned).into()].into_iter().chain(images.iter().map(row)),
    ));
}

fn print_members(facts: &Value) {
    let levels =
        facts["levels"].as_array().into_iter().flatten().map(|level| (text(&level["path"]), level));
    let arrays = facts["arrays"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(path, array)| (path.clone(), array));
    let columns: &[_] = if facts["kind"] == "volume" {
        &["factors"]
    } else {
        &["dimension_names", "dtype", "chunks", "shards", "form"]
    };
    let member = |(name, facts): (String, &Value)| {
        let cells = columns.iter().map(|column| text(&facts[column]));
        [format!("  {name}"), bounds(facts)].into_iter().chain(cells).chain(usage(facts)).collect()
    };
    let mut members: Vec<Vec<_>> = levels.chain(arrays).map(member).collect();
    if !members.is_empty() {
        let first = if facts["kind"] == "volume" { "  level" } else { "  array" };
        members.insert(
            0,
            [first, "bounds"]
                .iter()
                .chain(columns)
                .map(|name| name.replace("_names", "s"))
                .collect(),
        );
        say("");
        output::table(&members);
    }
}
