//! Writing the CSV table that places a volume's tiles as its records have them.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};

use ambizarr::internal::files::{self, Saving};
use ambizarr::internal::input::{Input, absolute, is_url};
use ambizarr::{Error, Result, ensure};

use super::header::COLUMNS;
use super::paths::Resolver;
use crate::effects::Companion;
use crate::placement::IDENTITY;
use crate::provenance::{Placed, Records};
use crate::roles::{Roles, SectionAt};
use crate::{Blend, Volume};

const SAVING: Saving = Saving { overwrite: true, sync: true };
/// Columns that are there even if no tile needs them, for editing. The last three mark a saved table.
const ALWAYS: [&str; 9] = ["file", "z", "y", "x", "gain", "offset", "page", "piece", "score"];
const MATRIX: [&str; 4] = ["yy", "yx", "xy", "xx"];

type Cells = BTreeMap<&'static str, String>;

struct Writer<'a> {
    records: Records<'a>,
    roles: Roles,
    resolver: Resolver,
    /// The table's folder.
    folder: PathBuf,
    /// The file of the non-linear transforms, which can be too long for a spreadsheet's cell.
    sidecar: Input,
}

/// Refuses, before a run, a place where saving would fail or lose something. Only a table that was
/// saved before is replaced, and not while it is the run's `positions`.
pub(in crate::ingest) fn check_save_positions(
    path: &Input,
    positions: Option<&Path>,
) -> Result<()> {
    SAVING.check(path)?;
    let (name, folder) = (path.display(), absolute(path).with_file_name(""));
    let has_a_folder = is_url(path) || folder.is_dir();
    ensure!(has_a_folder, NotFound, "{name}: there is no directory {}", folder.display());
    let mut resolver = Resolver::default();
    ensure!(
        positions.is_none_or(|input| resolver.resolve(input) != resolver.resolve(path)),
        AlreadyExists,
        "{name}: is the table that is read, and is not replaced; save under another name"
    );
    let mut head = Vec::new();
    if path.exists() {
        path.open()?.take(1024).read_to_end(&mut head)?;
    }
    ensure!(
        head.is_empty() || String::from_utf8_lossy(&head).contains(&ALWAYS[6..].join(",")),
        AlreadyExists,
        "{name}: exists, and is no table that was saved before; delete it, or save under another name"
    );
    Ok(())
}

pub(in crate::ingest) fn save_positions(volume: &Volume, path: &Input) -> Result<()> {
    let (roles, mut resolver) = (volume.roles()?, Resolver::default());
    let mut writer = Writer {
        records: Records::new(&volume.levels()[0], volume.roles()?),
        roles,
        folder: resolver.resolve(absolute(path).parent().unwrap_or(Path::new(""))),
        resolver,
        sidecar: path.at(path.with_added_extension("transforms.json")),
    };
    let (mut used, mut is_ascii) = (HashSet::from(ALWAYS), true);
    writer.each_row(|_, cells| {
        is_ascii &= cells.values().all(|cell| cell.is_ascii());
        used.extend(cells.into_keys());
        Ok(())
    })?;
    if used.contains("transforms") {
        writer.save_chains()?;
    }
    let columns = Vec::from_iter(COLUMNS.into_iter().filter(|name| used.contains(name)));
    files::save(path, SAVING, |file| {
        // Without a byte order mark, Excel garbles all but ASCII.
        file.write_all(if is_ascii { b"" } else { "\u{feff}".as_bytes() })?;
        let mut table = csv::Writer::from_writer(file);
        table.write_record(&columns).map_err(io::Error::from)?;
        writer.each_row(|_, cells| {
            let is_whole = cells.keys().all(|name| used.contains(name));
            ensure!(is_whole, Conflict, "the volume has changed meanwhile; save it again");
            let cell = |&name: &&'static str| match (cells.get(name), name) {
                (Some(cell), _) => cell.as_str(),
                (None, "yy" | "xx" | "gain") => "1",
                (None, "yx" | "xy" | "offset") => "0",
                (None, _) => "",
            };
            Ok(table.write_record(columns.iter().map(cell)).map_err(io::Error::from)?)
        })?;
        Ok(table.flush()?)
    })
}

/// A chain's JSON, and a name that follows from it.
fn chain_of(tile: &Placed) -> Option<(String, String)> {
    let chain = Some(&tile.effects.chain).filter(|chain| !chain.is_empty())?;
    let text = serde_json::to_string(chain).ok()?;
    let sum = crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Nvme, text.as_bytes());
    Some((format!("{sum:016x}"), text))
}

impl Writer<'_> {
    /// Visits the tiles in the order that they are drawn, with a page of records in memory.
    fn each_row(&mut self, mut visit: impl FnMut(&Placed, Cells) -> Result<()>) -> Result<()> {
        for page in self.records.pages()? {
            for (at, section) in self.records.page(page)? {
                for tile in &section.contents.tiles {
                    visit(tile, self.cells(at, tile, section.contents.blend))?;
                }
            }
        }
        Ok(())
    }

    fn save_chains(&mut self) -> Result<()> {
        files::save(&self.sidecar.clone(), SAVING, |file| {
            let (mut file, mut seen) = (BufWriter::new(file), HashSet::new());
            self.each_row(|tile, _| {
                let lead = if seen.is_empty() { '{' } else { ',' };
                match chain_of(tile).filter(|own| seen.insert(own.0.clone())) {
                    Some((id, text)) => Ok(writeln!(file, "{lead}\"{id}\": {text}")?),
                    None => Ok(()),
                }
            })?;
            writeln!(file, "}}").and_then(|()| file.flush()).map_err(Error::from)
        })
    }

    /// The cells that say more than their absence would.
    fn cells(&mut self, [t, z]: SectionAt, tile: &Placed, blend: Blend) -> Cells {
        let (effects, [y, x]) = (&tile.effects, tile.placement.position());
        let mut reals =
            vec![("y", y), ("x", x), ("gain", effects.gain), ("offset", effects.offset)];
        let matrix = Some(tile.placement.matrix()).filter(|matrix| *matrix != IDENTITY);
        reals.extend(MATRIX.into_iter().zip(matrix.into_iter().flatten().flatten()));
        reals.extend(["clip_min", "clip_max"].into_iter().zip(effects.clip.into_iter().flatten()));
        if let Some(warp) = &effects.warp {
            let [y, x] = warp.origin();
            reals.extend([("warp_step", warp.step), ("warp_y", y), ("warp_x", x)]);
        }
        let [page_t, page] = tile.page.map_or([None; 2], |page| page.map(|at| Some(at as i64)));
        let wholes = [
            ("t", self.roles.time.map(|_| t)),
            ("c", self.roles.channel.map(|_| tile.channels.map_or(0, |own| own.0))),
            ("z", Some(z)),
            ("series", tile.series.map(|series| series as i64)),
            ("linked", (!tile.alone && page.is_some()).then_some(1)),
            ("page_t", page_t.filter(|at| *at > 0)),
            ("page", page),
            ("piece", page.map(|_| tile.piece as i64)),
        ];
        let (file, sidecar) = (tile.path.as_ref().unwrap_or(&tile.file), self.sidecar.clone());
        let mut companion = |own: Option<&Companion>| own.map(|own| self.relative(&own.place()));
        let texts = [
            ("mask", companion(effects.mask.as_ref())),
            ("flat_field", companion(effects.flat_field.as_ref().map(|own| &own.0))),
            ("warp", companion(effects.warp.as_ref().map(|own| &own.field))),
            ("file", Some(self.relative(Path::new(file)))),
            (
                "transforms",
                chain_of(tile).map(|own| {
                    self.relative(sidecar.file_name().unwrap_or_default().as_ref()) + "#" + &own.0
                }),
            ),
            ("blend", (blend != Blend::default()).then(|| blend.to_string())),
            ("axes", tile.axes.clone()),
        ];
        (reals.into_iter().map(|(name, number)| (name, number.to_string())))
            .chain(wholes.into_iter().filter_map(|(name, own)| Some((name, own?.to_string()))))
            .chain(texts.into_iter().filter_map(|(name, text)| Some((name, text?))))
            .collect()
    }

    /// A file's name from the table's folder. A copy's records have only names, which are kept.
    fn relative(&mut self, file: &Path) -> String {
        let is_whole = file.is_absolute() || is_url(file);
        let mut path = if is_whole { self.resolver.resolve(file) } else { file.to_owned() };
        let is_a_name = |part: Component| matches!(part, Component::Normal(_));
        let reach = if is_url(&self.folder) { 1 } else { usize::MAX };
        let above = self.folder.ancestors().take(reach).enumerate();
        let shared = above.filter(|own| own.1.components().any(is_a_name)).find_map(|(up, own)| {
            Some(Path::new(&"../".repeat(up)).join(path.strip_prefix(own).ok()?))
        });
        path = shared.unwrap_or(path);
        let name = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        // A spreadsheet would take `=a.tif` for a formula.
        let is_text = name.starts_with(|c: char| c.is_alphanumeric() || c == '.' || c == '/');
        if is_text { name } else { format!("./{name}") }
    }
}
