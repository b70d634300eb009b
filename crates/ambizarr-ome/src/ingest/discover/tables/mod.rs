//! Tables that say where each image goes. Their kind is told from their content.

mod csv;
mod fiji;
mod header;
mod imod;
mod likeness;
mod numbers;
mod paths;
mod render;
mod row;
mod save;
mod sbem;
mod trakem2;

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ambizarr::internal::input::{Input, absolute, is_url};
use ambizarr::internal::{Advice, files};
use ambizarr::{Error, Result, ensure, error};
pub(in crate::ingest) use imod::Stack;
pub(in crate::ingest) use paths::Resolver;
use row::Parsed;
pub(in crate::ingest) use row::{Channel, Row};
pub(in crate::ingest) use save::{check_save_positions, save_positions};

use crate::provenance::{Placed, PublicNames};
use crate::roles::SectionAt;

const MAX_BYTES: u64 = 256 << 20;

/// A voxel's size in nanometres, given an image's path and an axis, for a table of lengths.
type VoxelSize<'a> = dyn Fn(&Path, usize) -> Result<f64> + 'a;
/// What the volume's records call a file, if they have it.
type RecordedName<'a> = dyn FnMut(&Path) -> Result<Option<String>> + 'a;

/// A positions file, as it was last read.
pub(in crate::ingest) struct Table {
    pub path: Input,
    pub rows: Vec<Arc<Row>>,
    pub ignored_column: Option<String>,
    /// In nanometres, if the table gives it.
    pub voxel_size: Option<[f64; 3]>,
    /// Tells this table from others in the records.
    pub id: u32,
    /// The names of its rows, by what a copy's records call them.
    pub names: PublicNames,
    /// What names are relative to.
    base: PathBuf,
    /// For SBEMimage, the folder that they are relative to instead.
    acquisition: Option<PathBuf>,
    text: String,
    head: Option<usize>,
    /// IMOD's transforms, which become rows once their images are known.
    lines: imod::Lines,
    /// The rows that name a file for a z.
    index: HashMap<(String, Option<i64>), Vec<usize>>,
    /// The rows at each corner, since one file may have very many.
    corners: HashMap<(Option<i64>, [i64; 2]), Vec<usize>>,
}

impl Table {
    pub fn new(path: Input) -> Self {
        let whole = path.canonicalize().unwrap_or_else(|_| absolute(&path));
        Self {
            path: path.clone(),
            rows: Vec::new(),
            ignored_column: None,
            id: crc_fast::crc32_iscsi(whole.as_os_str().as_encoded_bytes()),
            base: path.parent().unwrap_or(Path::new("")).to_owned(),
            names: PublicNames::default(),
            acquisition: None,
            text: String::new(),
            head: None,
            lines: imod::Lines::default(),
            voxel_size: None,
            index: HashMap::new(),
            corners: HashMap::new(),
        }
    }

    /// Reads it again. Gives how many of the first rows are as they were, and any notices. Unless it
    /// `is_complete`, a last line without its end may be half written, and is left out.
    pub fn read(
        &mut self,
        is_complete: bool,
        voxel_size: &VoxelSize,
        recorded_name: &mut RecordedName,
    ) -> Result<(usize, Vec<Advice>)> {
        self.try_read(is_complete, voxel_size, recorded_name)
            .map_err(|error: Error| error.at(self.path.display()))
    }

    fn try_read(
        &mut self,
        is_complete: bool,
        voxel_size: &VoxelSize,
        recorded_name: &mut RecordedName,
    ) -> Result<(usize, Vec<Advice>)> {
        let mut text = read_text(&self.path)?;
        ensure!(!text.starts_with("PK\x03\x04"), InvalidInput, "is a spreadsheet; save it as CSV");
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        if !is_complete && !render::recognizes(&text) {
            text.truncate(text.rfind('\n').map_or(0, |at| at + 1));
        }
        self.acquisition = sbem::recognizes(&text).then(|| self.find_acquisition()).flatten();
        let appended =
            self.head.zip(text.strip_prefix(&self.text)).filter(|_| self.text.ends_with('\n'));
        let appended = appended.and_then(|(head, tail)| {
            let mut parsed =
                self.parse(&[&text[..head], tail].concat(), voxel_size, recorded_name).ok()?;
            let skipped = self.text[head..].bytes().filter(|&byte| byte == b'\n').count() as u64;
            parsed.rows.iter_mut().for_each(|row| row.line += skipped);
            Some(parsed)
        });
        let (kept, mut parsed) = match appended {
            Some(parsed) => (self.rows.len(), parsed),
            None => {
                let mut parsed = self.parse(&text, voxel_size, recorded_name)?;
                let kept = self
                    .rows
                    .iter()
                    .zip(&parsed.rows)
                    .take_while(|(old, new)| ***old == **new)
                    .count();
                parsed.rows.drain(..kept);
                (kept, parsed)
            }
        };
        if kept < self.rows.len() {
            self.rows.truncate(kept);
            self.index
                .values_mut()
                .chain(self.corners.values_mut())
                .for_each(|rows| rows.retain(|&row| row < kept));
        }
        self.add(parsed.rows);
        if text.contains('\\') && !cfg!(windows) && !render::recognizes(&text) {
            parsed.notices.push(Advice::new("its backslashes are taken to separate folders"));
        }
        (self.text, self.head, self.ignored_column) = (text, parsed.head, parsed.ignored);
        (self.voxel_size, self.lines) = (parsed.voxel_size, parsed.lines);
        Ok((kept, parsed.notices))
    }

    fn parse(
        &self,
        text: &str,
        voxel_size: &VoxelSize,
        recorded_name: &mut RecordedName,
    ) -> Result<Parsed> {
        let size = |name: &str, axis| voxel_size(&self.locate(name).0, axis);
        let file = |name: &str| self.path.at(self.locate(name).0);
        let mut parsed = if render::recognizes(text) {
            let shared = file(render::SHARED);
            render::parse(text, &|| shared.exists().then(|| read_text(&shared)).transpose())
        } else if trakem2::recognizes(text) {
            trakem2::parse(text)
        } else if imod::recognizes(text, &self.path) {
            imod::parse(text, &self.path)
        } else if fiji::recognizes(text) {
            fiji::parse(text)
        } else if sbem::recognizes(text) {
            sbem::parse(text, &|name| Ok([size(name, 1)?, size(name, 2)?]))
        } else {
            csv::parse(text, &size, &|name| read_text(&file(name)))
        }?;
        parsed.drop_default_range();
        // A saved table names its files from its own folder, and means the tiles that are on record.
        for row in parsed.rows.iter_mut().filter(|row| row.piece.is_some()) {
            row.recorded_name = recorded_name(&self.locate(&row.name).0)?;
        }
        Ok(parsed)
    }

    fn add(&mut self, rows: Vec<Row>) {
        for row in rows {
            self.corners.entry((row.z, row.placement.corner)).or_default().push(self.rows.len());
            self.index.entry((row.known_as().to_owned(), row.z)).or_default().push(self.rows.len());
            self.names.add(row.known_as());
            self.rows.push(Arc::new(row));
        }
    }

    /// Whether it has only transforms, for [`apply_to`](Self::apply_to).
    pub fn names_no_files(&self) -> bool {
        !self.lines.transforms.is_empty()
    }

    /// Makes a row for each plane of these images.
    pub fn apply_to(&mut self, stacks: &[Stack]) -> Result<()> {
        let rows =
            imod::rows(&self.lines, stacks).map_err(|error| error.at(self.path.display()))?;
        self.add(rows);
        Ok(())
    }

    /// The thickness of a section in nanometres, if the rows give the stage's Z for several.
    pub fn thickness(&self) -> Option<f64> {
        let (z, depth) = self.rows.first().and_then(|row| row.z.zip(row.depth))?;
        let last = self.rows.iter().rfind(|row| row.z != Some(z))?;
        Some((last.depth? - depth).abs() / last.z?.abs_diff(z) as f64).filter(|own| own.is_normal())
    }

    /// The row that lists a recorded tile, and whether it puts it where it is.
    pub fn listing(&self, tile: &Placed, [t, z]: SectionAt) -> Option<(usize, bool)> {
        let [page_t, page_z] = tile.page.unwrap_or_default().map(|at| at as i64);
        // A row has the z of its file's first page, or that of its own page, or none.
        let keys = [Some(z - page_z), None].into_iter().chain((page_z > 0).then_some(Some(z)));
        let named = |z| self.index.get(&(tile.file.clone(), z));
        let mut rows = keys.clone().filter_map(named).flatten().copied();
        let is_there = |&row: &usize| {
            let Row { t: own_t, z: own_z, c, page, piece, .. } = &*self.rows[row];
            let is_its_channel = !matches!((c, tile.channels), (Some(Channel::Number(own)), Some((first, _))) if *own != first);
            let [t, z] = if page.is_some() { [t, z] } else { [t - page_t, z - page_z] };
            own_t.is_none_or(|own| own == t)
                && own_z.is_none_or(|own| own == z)
                && page.is_none_or(|own| own == tile.page.unwrap_or_default())
                && piece.is_none_or(|own| own == tile.piece)
                && is_its_channel
        };
        let nearest = keys.filter_map(|z| self.corners.get(&(z, tile.placement.corner))).flatten();
        let nearest = nearest.copied().filter(|&row| self.rows[row].known_as() == tile.file);
        let is_in_place = |&row: &usize| self.rows[row].placement.is_like(&tile.placement);
        let in_place = nearest.chain(rows.clone()).filter(is_there).find(is_in_place);
        in_place.map(|row| (row, true)).or_else(|| rows.find(is_there).map(|row| (row, false)))
    }

    /// The file that a name stands for, and whether it was found somewhere other than where it says.
    /// If there is none, the place where it is expected.
    pub fn locate(&self, name: &str) -> (PathBuf, bool) {
        if is_url(Path::new(name)) {
            return (self.path.at(name).to_path_buf(), false);
        }
        let (root, exists) = (&self.acquisition, |path: &PathBuf| self.path.at(path).exists());
        let is_foreign = name.starts_with('/') || name.as_bytes().get(1..3) == Some(b":/");
        let stated =
            if is_foreign { name.into() } else { root.as_ref().unwrap_or(&self.base).join(name) };
        if (!is_foreign && root.is_none()) || exists(&stated) {
            return (stated, false);
        }
        // The longest end of the path first, since folders may hold files of the same names.
        let tails = name
            .match_indices('/')
            .map(|(at, _)| &name[at + 1..])
            .filter(|tail| is_foreign && !tail.starts_with('/'));
        let tails = (!is_foreign).then_some(name).into_iter().chain(tails);
        let mut beside =
            tails.flat_map(|tail| root.iter().chain([&self.base]).map(move |base| base.join(tail)));
        beside.find(exists).map_or((stated, false), |path| (path, true))
    }

    /// SBEMimage's names are relative to the folder above `meta/logs`.
    fn find_acquisition(&self) -> Option<PathBuf> {
        let on_disk = || self.base.canonicalize().or_else(|_| std::env::current_dir()).ok();
        let logs = if is_url(&self.base) { self.base.clone() } else { on_disk()? };
        Some(logs.parent()?.parent()?.to_owned()).filter(|_| logs.ends_with(Path::new("meta/logs")))
    }
}

/// A file's text, which is unpacked first if its name ends in `.gz`.
fn read_text(path: &Input) -> Result<String> {
    if !path.extension().is_some_and(|own| own.eq_ignore_ascii_case("gz")) {
        return files::read_text(path, MAX_BYTES);
    }
    let (unpacked, mut bytes) = (flate2::read::MultiGzDecoder::new(path.open()?), Vec::new());
    (unpacked.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| error!(InvalidInput, "cannot be unpacked: {cause}"))?;
    let limit = MAX_BYTES >> 20;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        InvalidInput,
        "unpacks to over the limit of {limit} MiB"
    );
    Ok(files::decode_text(&bytes))
}
