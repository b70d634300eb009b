//! What is known of a tree, as JSON.

use ambizarr::{Array, Group, Node, Result};
use ambizarr_ome::{Axis, Container, Role, Volume};
use serde_json::{Value, json};

use crate::Tree;
use crate::tree::with_own_rules;

impl Tree {
    /// The name of its kind.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Array(_) => "array",
            Self::Group(_) => "group",
            Self::Volume(_) => "volume",
            Self::Dataset(_) => "MDIO dataset",
        }
    }

    /// Its bounds, types, layout and members, as `ambizarr info --json` prints them. With `usage`,
    /// the objects of each array are listed and counted.
    pub fn describe(&self, usage: bool) -> Result<Value> {
        self.note_misread_forms()?;
        self.facts(usage)
    }

    fn facts(&self, usage: bool) -> Result<Value> {
        Ok(match self {
            Self::Array(array) => of_array(array, usage)?,
            Self::Volume(volume) => of_volume(volume, usage)?,
            Self::Group(group) => {
                let mut facts = of_group(group, usage)?;
                let members = with_own_rules(group)?
                    .into_iter()
                    .map(|(path, member)| Ok((path, member.facts(false)?)));
                facts["members"] = members.collect::<Result<_>>()?;
                if let Some(container) = Container::of(group) {
                    facts["container"] = container.kind().into();
                    facts["images"] = container.images()?.into();
                }
                facts
            }
            Self::Dataset(dataset) => {
                let mut facts = of_group(dataset.group(), usage)?;
                (facts["kind"], facts["dimensions"]) = (self.kind().into(), dataset.summary()?);
                facts
            }
        })
    }
}

fn of_array(array: &Array, usage: bool) -> Result<Value> {
    let (bounds, stored) = (array.bounds(), array.metadata());
    let mut facts = json!({
        "kind": "array",
        "form": array.form().to_string(),
        "dtype": array.dtype().to_string(),
        "shape": bounds.shape(),
        "lower": bounds.lower(),
        "upper": bounds.upper(),
        "origin": array.origin(),
        "chunks": array.chunks(),
        "shards": array.shards(),
        "codecs": array.codecs(),
        "fill_value": stored.get("fill_value"),
        "dimension_names": array.dimension_names(),
        "attributes": array.attributes(),
    });
    if usage {
        let usage = array.usage()?;
        (facts["objects"], facts["bytes"]) = (usage.objects.into(), usage.bytes.into());
    }
    Ok(facts)
}

/// The facts of level 0, and a list of all levels.
fn of_volume(volume: &Volume, usage: bool) -> Result<Value> {
    let level = |(array, (path, factors))| {
        let mut facts = of_array(array, usage)?;
        (facts["path"], facts["factors"]) = (json!(path), json!(factors));
        Ok(facts)
    };
    let levels: Vec<_> = volume
        .levels()
        .iter()
        .zip(volume.paths().into_iter().zip(volume.factors()))
        .map(level)
        .collect::<Result<_>>()?;
    let mut facts = of_array(&volume.levels()[0], false)?;
    facts["kind"] = "volume".into();
    facts["attributes"] = volume.group().attributes().into();
    facts["name"] = json!(volume.name());
    facts["voxel_size"] = json!(volume.voxel_size());
    facts["unit"] = json!(volume.unit());
    facts["downsample"] = json!(volume.downsample());
    facts["time_step"] = json!(volume.time_step());
    facts["channel_names"] = json!(volume.channel_names());
    let channels = volume.channels();
    facts["channel_colors"] = channels.iter().map(|channel| json!(channel.colour)).collect();
    facts["display_range"] = channels.iter().map(|channel| json!(channel.window)).collect();
    facts["axes"] = volume.axes(0).iter().map(of_axis).collect();
    facts["labels"] = volume.labels()?.into_keys().collect();
    facts["levels"] = levels.into();
    Ok(facts)
}

fn of_axis(Axis { name, role, unit, scale, offset, .. }: &Axis) -> Value {
    let role = (*role != Role::Other).then(|| role.letter());
    json!({"name": name, "role": role, "unit": unit, "scale": scale, "offset": offset})
}

fn of_group(group: &Group, usage: bool) -> Result<Value> {
    let mut facts =
        json!({"kind": "group", "attributes": group.attributes(), "arrays": {}, "groups": []});
    let mut groups = Vec::new();
    for (path, node) in group.descendants()? {
        match node {
            Node::Array(array) => facts["arrays"][path] = of_array(&array, usage)?,
            Node::Group(_) => groups.push(path),
        }
    }
    facts["groups"] = groups.into();
    Ok(facts)
}
