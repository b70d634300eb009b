//! The files that a scene's sections were drawn from.

use ambizarr::{Region, Result};
use ambizarr_ome::{Source, Volume};
use serde_json::{Value, json};

use super::Scene;
use super::record::Record;

impl Scene {
    /// The outline of each tile that reaches into `region`, a part of one section.
    pub fn outlines(&self, region: &Region) -> Result<Value> {
        let outlines = self.volume()?.map(|volume| volume.outlines(region)).transpose()?;
        Ok(json!(outlines.unwrap_or_default()))
    }

    /// The name of each file behind an element, without its folder, and the pixel in it.
    pub fn sources(&self, at: &[i64]) -> Result<Value> {
        let sources = self.volume()?.map(|volume| volume.sources_at(at)).transpose()?;
        let describe = |own: Source| json!({"file": own.file.rsplit(['/', '\\']).next(), "pixel": own.pixel, "may_be_overwritten": own.may_be_overwritten});
        Ok(sources.into_iter().flatten().map(describe).collect())
    }

    /// Its volume, if it is one that is made of sections.
    pub(super) fn volume(&self) -> Result<Option<&Volume>> {
        let Record::Sections { volume, .. } = &self.base().record else { return Ok(None) };
        Ok(Some(volume.get()?).filter(|own| own.has_sections()))
    }
}
