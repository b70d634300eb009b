use std::path::PathBuf;

use ambizarr::Result;
use ambizarr_image::units::tidy;
use bytesize::ByteSize;
use serde_json::Value;

use crate::args::Reading;

use crate::output::{self, bounds, count, list, say, text};
use ambizarr_tree::Tree;

/// Describe an array, a volume, an MDIO dataset or a group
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
