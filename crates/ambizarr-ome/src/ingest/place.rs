//! Reading headers, and giving each image its coordinates.

use std::sync::Arc;

use ambizarr::internal::parallel;
use ambizarr::{Result, ensure, error};

use super::sources::Source;
use super::tile::{Opened, Tile};
use super::{Event, Run};
use crate::image::Image;
use crate::pattern::Pattern;

impl Run<'_> {
    /// Reads the headers, and gives each file's sections their coordinates.
    pub(super) fn place(&mut self, sources: Vec<Source>) -> Result<Vec<Tile>> {
        let open = |source| Ok(Opened::new(source));
        let mut files = Vec::new();
        for outcome in parallel::map(parallel::threads() * 2, sources.into_iter(), open)? {
            files.extend(self.skip_if_watching(outcome)?);
        }
        let pattern = self.pattern(&files)?;
        let matcher = pattern.as_ref().map(Pattern::matcher).transpose()?;
        let mut tiles = Vec::new();
        for file in files.into_iter().map(Arc::new) {
            let by_name = || match &matcher {
                Some(section_of) => Ok([section_of(&file.source.name)?, 0, 0]),
                // More files are to come, so a single picture is no lone file.
                None if self.ingest.watches && file.image.sections.len() == 1 => Err(error!(
                    InvalidInput,
                    "`{}` has no section number in its name", file.source.name
                )),
                None => Ok([0; 3]),
            };
            let placed = file.source.at.map_or_else(by_name, Ok).and_then(|[z, y, x]| {
                self.check_kind(&file.image)?;
                let tile = |section| Tile {
                    file: file.clone(),
                    section,
                    at: [z.saturating_add(section as i64), y, x],
                    replaces: Vec::new(),
                };
                let own: Vec<_> = (0..file.image.sections.len()).map(tile).collect();
                own.iter().try_for_each(|tile| tile.region().map(drop)).map(|()| own)
            });
            tiles.extend(self.skip_if_watching(placed)?.into_iter().flatten());
        }
        Ok(tiles)
    }

    /// The pattern that was given, or stored by an earlier run, or that these files share.
    fn pattern(&mut self, files: &[Opened]) -> Result<Option<Pattern>> {
        if self.ingest.positions.is_some() || files.is_empty() {
            return Ok(None);
        }
        if self.pattern.is_none() {
            let stored = self
                .volume
                .as_ref()
                .and_then(|volume| volume.description.settings.as_ref()?.pattern.clone());
            let names: Vec<_> = files.iter().map(|file| file.source.name.as_str()).collect();
            let is_new = stored.is_none();
            self.pattern = match (&self.ingest.pattern, stored) {
                (Some(given), _) => Some(Pattern::given(given)?),
                (None, None) if self.ingest.watches => Pattern::infer_leniently(&names)?,
                (None, None) => Pattern::infer(&names)?,
                (None, stored) => stored,
            };
            if let Some(pattern) = &self.pattern {
                let doubt =
                    pattern.doubt(&names).filter(|_| is_new).map(|doubt| format!("; {doubt}"));
                let notice = format!("sections are numbered by the pattern {pattern}");
                self.ingest.tell(Event::Notice(notice + &doubt.unwrap_or_default()));
            }
        }
        Ok(self.pattern.clone())
    }

    /// Every image must have the volume's type and channels, or else those of the first.
    fn check_kind(&mut self, image: &Image) -> Result<()> {
        let own = (image.data_type.clone(), image.channels);
        let (kind, owner) =
            self.kind.get_or_insert_with(|| (own.clone(), image.path.display().to_string()));
        ensure!(
            *kind == own,
            InvalidInput,
            "{}: is {} with {} channel(s), but {owner} is {} with {}; convert it, or ingest it \
             elsewhere",
            image.path.display(),
            own.0,
            own.1,
            kind.0,
            kind.1
        );
        Ok(())
    }
}
