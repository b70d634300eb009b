//! Tables that say where each image goes. Their kind is told from their content.

mod csv;
mod fiji;
mod locate;
mod numbers;
mod render;
mod sbem;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ambizarr::internal::input::{Input, absolute};
use ambizarr::internal::{Advice, files};
use ambizarr::{Error, Result, ensure};

use crate::placement::{Matrix, Placement};
use crate::provenance::Placed;
use crate::roles::SectionAt;

const MOST_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Row {
    /// As the table spells it, with `/` between folders.
    pub name: String,
    pub t: Option<i64>,
    pub c: Option<Channel>,
    pub z: Option<i64>,
    pub placement: Placement,
    pub series: Option<usize>,
    /// The height and width that the table expects.
    pub shape: Option<[u64; 2]>,
    /// Where it stands, for a message.
    pub line: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Channel {
    Number(i64),
    Word(String),
}

/// Some rows, and what the user should know of them.
#[derive(Default)]
struct Parsed {
    rows: Vec<Row>,
    notices: Vec<Advice>,
    /// Where the first row may start, if later lines mean the same with only what is before that.
    head: Option<usize>,
    /// A column that looks as if it told apart images in one place, but is not read.
    ignored: Option<String>,
}

/// The size of a pixel in y and x, in nanometres, for a table in those. It is given an image's path.
pub(super) type PixelSize<'a> = dyn Fn(&Path) -> Result<[f64; 2]> + 'a;

/// A positions file, as it was last read.
pub(super) struct Table {
    pub path: Input,
    pub rows: Vec<Arc<Row>>,
    pub ignored_column: Option<String>,
    /// Tells it from other tables in records.
    pub id: u32,
    /// What names are relative to.
    base: PathBuf,
    /// For SBEMimage, the folder that they are relative to instead.
    acquisition: Option<PathBuf>,
    text: String,
    head: Option<usize>,
    /// The rows that name a file for a z.
    index: HashMap<(String, Option<i64>), Vec<usize>>,
}

impl Row {
    /// One that has no t, c or z.
    fn new(name: &str, line: u64, position: [f64; 2], matrix: Matrix) -> Result<Self> {
        let name = name.replace('\\', "/");
        let name = name.trim_start_matches("./").to_owned();
        ensure!(!name.is_empty(), InvalidInput, "line {line} names no file");
        let placement = Placement::new(position, matrix)
            .map_err(|error| error.at(format_args!("line {line} (`{name}`)")))?;
        Ok(Self { name, t: None, c: None, z: None, placement, series: None, shape: None, line })
    }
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
            acquisition: None,
            text: String::new(),
            head: None,
            index: HashMap::new(),
        }
    }

    /// Reads it again. Gives how many of the first rows are as they were, and any notices. Unless it
    /// `is_complete`, a last line without its end may be half written, and is left out.
    pub fn read(
        &mut self,
        is_complete: bool,
        pixel_size: &PixelSize,
    ) -> Result<(usize, Vec<Advice>)> {
        self.try_read(is_complete, pixel_size).map_err(|error: Error| error.at(self.path.display()))
    }

    fn try_read(
        &mut self,
        is_complete: bool,
        pixel_size: &PixelSize,
    ) -> Result<(usize, Vec<Advice>)> {
        let mut text = files::read_text(&self.path, MOST_BYTES)?;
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
            let mut parsed = self.parse(&[&text[..head], tail].concat(), pixel_size).ok()?;
            let skipped = self.text[head..].bytes().filter(|&byte| byte == b'\n').count() as u64;
            parsed.rows.iter_mut().for_each(|row| row.line += skipped);
            Some(parsed)
        });
        let (kept, mut parsed) = match appended {
            Some(parsed) => (self.rows.len(), parsed),
            None => {
                let mut parsed = self.parse(&text, pixel_size)?;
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
            self.index.values_mut().for_each(|rows| rows.retain(|&row| row < kept));
        }
        for row in parsed.rows {
            self.index.entry((row.name.clone(), row.z)).or_default().push(self.rows.len());
            self.rows.push(Arc::new(row));
        }
        if text.contains('\\') && !cfg!(windows) && !render::recognizes(&text) {
            parsed.notices.push(Advice::new("its backslashes are taken to separate folders"));
        }
        (self.text, self.head, self.ignored_column) = (text, parsed.head, parsed.ignored);
        Ok((kept, parsed.notices))
    }

    fn parse(&self, text: &str, pixel_size: &PixelSize) -> Result<Parsed> {
        if render::recognizes(text) {
            render::parse(text)
        } else if fiji::recognizes(text) {
            fiji::parse(text)
        } else if sbem::recognizes(text) {
            sbem::parse(text, &|name| pixel_size(&self.locate(name).0))
        } else {
            csv::parse(text)
        }
    }

    /// The row that lists a recorded tile, and whether it puts it where it is.
    pub fn listing(&self, tile: &Placed, [t, z]: SectionAt) -> Option<(usize, bool)> {
        let [page_t, page_z] = tile.page.unwrap_or_default().map(|at| at as i64);
        let rows = [Some(z - page_z), None]
            .into_iter()
            .filter_map(|z| self.index.get(&(tile.file.clone(), z)))
            .flatten()
            .copied();
        let is_there = |&row: &usize| {
            let Row { t: own, c, .. } = &*self.rows[row];
            let is_its_channel = !matches!((c, tile.channels), (Some(Channel::Number(own)), Some((first, _))) if *own != first);
            own.is_none_or(|own| own == t - page_t) && is_its_channel
        };
        let rows: Vec<_> = rows.filter(is_there).collect();
        let in_place = rows.iter().find(|&&row| self.rows[row].placement.is_like(&tile.placement));
        in_place.map(|&row| (row, true)).or(rows.first().map(|&row| (row, false)))
    }
}
