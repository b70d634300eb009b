//! A table with a row for each tile, as people save it.

use std::collections::HashMap;

use ambizarr::{Error, Result, ensure, error};

use super::header::Header;
use super::numbers;
use super::row::{Channel, Parsed, Row};
use crate::effects::{Companion, Effects, Warp};
use crate::placement::IDENTITY;
use crate::transform::Chain;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The columns whose numbers may have decimals.
const REALS: [&str; 13] = [
    "y",
    "x",
    "yy",
    "yx",
    "xy",
    "xx",
    "gain",
    "offset",
    "clip_min",
    "clip_max",
    "warp_step",
    "warp_y",
    "warp_x",
];

/// The chains of transforms in the files that rows have named, by their ids.
type Chains = HashMap<String, HashMap<String, Chain>>;

/// One row's cells.
struct Cells<'a> {
    header: &'a Header,
    cells: &'a [String],
    line: u64,
    /// The table's decimal mark, if that is known.
    mark: Option<char>,
}

pub(super) fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, Vec<String>)> {
    let mut builder = csv::ReaderBuilder::new();
    let reader =
        builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.into_records().flatten().map(|record| {
        // A space after the delimiter hides a cell's quotes from the reader.
        let cell = |cell: &str| {
            cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
                .trim_matches('"')
                .to_owned()
        };
        (record.position().map_or(0, csv::Position::line), record.iter().map(cell).collect())
    })
}

/// `voxel_size` is given the first file's name and an axis, and `read` the name of another file.
pub(super) fn parse(
    text: &str,
    voxel_size: &dyn Fn(&str, usize) -> Result<f64>,
    read: &dyn Fn(&str) -> Result<String>,
) -> Result<Parsed> {
    // Titles and notes may stand above the header.
    let header = |delimiter| {
        records(text, delimiter)
            .take(100)
            .find_map(|(line, cells)| Some((delimiter, line, Header::of(&cells)?)))
    };
    let (delimiter, header_line, header) = DELIMITERS.into_iter().find_map(header).ok_or_else(|| {
        error!(
            InvalidInput,
            "has no header row with the columns `file` and `z` (and optionally `t`, `c`, `y` and `x`), \
             and is not a layout from Fiji, IMOD, render, SBEMimage or TrakEM2"
        )
    })?;
    let header = header?;
    let notices = Vec::from_iter(header.check_unknown()?);
    let is_a_row = |(line, cells): &(u64, Vec<String>)| {
        let is_comment = cells[0].starts_with('#') && cells[1..].iter().all(String::is_empty);
        let is_like =
            |again: Header| again.columns == header.columns && again.units == header.units;
        let is_the_header = || Header::of(cells).is_some_and(|again| again.is_ok_and(is_like));
        *line > header_line
            && !is_comment
            && !cells.iter().all(String::is_empty)
            && !is_the_header()
    };
    let lines = || records(text, delimiter).filter(is_a_row);
    let mark = |(_, cells): (u64, Vec<String>)| {
        REALS.iter().find_map(|name| numbers::mark_in(cells.get(*header.columns.get(name)?)?))
    };
    let mark = if delimiter == b',' { Some('.') } else { lines().find_map(mark) };
    let (mut rows, mut scales, mut chains) = (Vec::new(), [1.0; 3], Chains::new());
    for (line, cells) in lines() {
        ensure!(
            cells.iter().skip(header.names.len()).all(String::is_empty),
            InvalidInput,
            "line {line} has more cells than the header; quote a cell that holds `{}`",
            delimiter as char
        );
        let cells = Cells { header: &header, cells: &cells, line, mark };
        let name = cells.filled("file");
        let name = name.ok_or_else(|| error!(InvalidInput, "line {line} names no file"))?;
        for (axis, unit) in header.units.into_iter().enumerate() {
            if let Some(unit) = unit.filter(|_| rows.is_empty()) {
                scales[axis] = unit / voxel_size(&name.replace('\\', "/"), axis)?;
            }
        }
        let effects = Effects { chain: cells.chain(&mut chains, read)?, ..cells.effects()? };
        rows.push(Row { effects, ..cells.row(name, scales)? });
    }
    Ok(Parsed {
        rows,
        head: text.match_indices('\n').nth(header_line as usize - 1).map(|(at, _)| at + 1),
        ignored: header.ignored(),
        notices,
        ..Parsed::default()
    })
}

impl Cells<'_> {
    /// `None` if the table lacks the column.
    fn text(&self, column: &str) -> Option<&str> {
        Some(self.cells.get(*self.header.columns.get(column)?).map_or("", String::as_str))
    }

    fn filled(&self, column: &str) -> Option<&str> {
        self.text(column).filter(|text| !text.is_empty())
    }

    fn refusal(&self, column: &str, cause: impl std::fmt::Display) -> Error {
        let name = self.text("file").unwrap_or_default();
        error!(InvalidInput, "line {}: `{column}` of `{name}` {cause}", self.line)
    }

    fn whole(&self, column: &str) -> Result<Option<i64>> {
        let parse = |text| {
            let cause = format_args!("is `{text}`; write a whole number, without separators");
            numbers::whole(text).ok_or_else(|| self.refusal(column, cause))
        };
        self.text(column).map(parse).transpose()
    }

    /// A number that counts from 0, and may be left out.
    fn index(&self, column: &str) -> Result<Option<u64>> {
        let number = self.filled(column).map_or(Ok(None), |_| self.whole(column))?;
        let check = |number: i64| number.try_into().map_err(|_| self.refusal(column, "is below 0"));
        number.map(check).transpose()
    }

    fn real(&self, column: &str, default: f64) -> Result<f64> {
        let number = self.text(column).map_or(Ok(default), |text| numbers::real(text, self.mark));
        number.map_err(|error| self.refusal(column, error))
    }

    /// A number that may be left out.
    fn optional(&self, column: &str) -> Result<Option<f64>> {
        self.filled(column).map(|_| self.real(column, 0.0)).transpose()
    }

    /// `scales` turn z, y and x into elements.
    fn row(&self, name: &str, scales: [f64; 3]) -> Result<Row> {
        // A tile with no matrix at all is only shifted. One with half a matrix has lost the rest.
        let matrix = match ["yy", "yx", "xy", "xx"].iter().all(|own| self.filled(own).is_none()) {
            true => IDENTITY,
            false => [
                [self.real("yy", 1.0)?, self.real("yx", 0.0)?],
                [self.real("xy", 0.0)?, self.real("xx", 1.0)?],
            ],
        };
        let c = match self.text("c") {
            Some(word) if word.starts_with(char::is_alphabetic) => Some(Channel::Word(word.into())),
            _ => self.whole("c")?.map(Channel::Number),
        };
        let is_sound = !matches!(c, Some(Channel::Number(at)) if !(0..ambizarr_image::MAX_CHANNELS as i64).contains(&at));
        ensure!(is_sound, self.refusal("c", "must be a name, or a number from 0 to 1023"));
        let z = match self.header.units[0] {
            None => self.whole("z")?,
            Some(_) => {
                let z = self.real("z", 0.0)? * scales[0];
                let cause = format_args!("is {z} times the thickness, and so between sections");
                ensure!((z - z.round()).abs() <= 0.25 && z.abs() < 1e15, self.refusal("z", cause));
                Some(z.round() as i64)
            }
        };
        let position = [self.real("y", 0.0)? * scales[1], self.real("x", 0.0)? * scales[2]];
        let (page, piece) = ([self.index("page_t")?, self.index("page")?], self.index("piece")?);
        let is_a_part = page != [None; 2] || piece.is_some();
        let on_its_line = |error: Error| error.at(format_args!("line {}", self.line));
        Ok(Row {
            z,
            t: self.whole("t")?,
            c,
            page: is_a_part.then(|| page.map(Option::unwrap_or_default)),
            piece,
            series: self.index("series")?.map(|series| series as usize),
            axes: self.filled("axes").map(str::to_owned),
            is_linked: self.index("linked")?.is_some_and(|flag| flag > 0),
            blend: self.filled("blend").map(str::parse).transpose().map_err(on_its_line)?,
            ..Row::new(name, self.line, position, matrix)?
        })
    }

    fn effects(&self) -> Result<Effects> {
        let file = |column| self.filled(column).map(|name| name.trim_start_matches("./"));
        let origin = [self.optional("warp_y")?, self.optional("warp_x")?];
        let step = self.optional("warp_step")?.unwrap_or(1.0);
        let warp = |name| Warp::new(name, origin.map(Option::unwrap_or_default), step);
        let warp = file("warp").map(warp).transpose();
        let clip = match [self.optional("clip_min")?, self.optional("clip_max")?] {
            [None, None] => None,
            [Some(low), Some(high)] if low <= high => Some([low, high]),
            _ => return Err(self.refusal("clip_min", "needs a `clip_max` that is no less")),
        };
        Ok(Effects {
            warp: warp.map_err(|error| error.at(format_args!("line {}", self.line)))?,
            mask: file("mask").map(Companion::named),
            flat_field: file("flat_field").map(|name| (Companion::named(name), 0)),
            clip,
            gain: self.optional("gain")?.unwrap_or(1.0),
            offset: self.optional("offset")?.unwrap_or(0.0),
            ..Effects::default()
        })
    }

    /// The non-linear transforms that the row names as `FILE#ID`.
    fn chain(&self, known: &mut Chains, read: &dyn Fn(&str) -> Result<String>) -> Result<Chain> {
        let Some(text) = self.filled("transforms") else { return Ok(Chain::default()) };
        let unknown = |cause: &dyn std::fmt::Display| {
            self.refusal("transforms", format_args!("is `{text}`, which cannot be read: {cause}"))
        };
        let (file, id) = text.rsplit_once('#').ok_or_else(|| unknown(&"it is not `FILE#ID`"))?;
        if !known.contains_key(file) {
            let chains = serde_json::from_str(&read(file).map_err(|error| unknown(&error))?);
            known.insert(file.to_owned(), chains.map_err(|error| unknown(&error))?);
        }
        known[file].get(id).cloned().ok_or_else(|| unknown(&"that file lacks the id"))
    }
}

#[test]
fn tables_as_people_save_them() {
    let rows = |bytes: &[u8]| {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        let mut table =
            super::Table::new(ambizarr::internal::input::Inputs::default().at(file.path()));
        table.read(true, &|_, _| Ok(1.0), &mut |_| Ok(None))?;
        Ok::<_, ambizarr::Error>(
            table
                .rows
                .iter()
                .map(|row| (row.name.clone(), row.z, row.placement.position()))
                .collect::<Vec<_>>(),
        )
    };
    let utf16: Vec<_> = "\u{feff}file\tz\ty\tx\r\nä/a.png\t-3\t0\t5.25\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for table in [
        "file,z,y,x\nä/a.png,-3,0,5.250".as_bytes(),
        "\u{feff}sep=;\r\nStage log;;\r\n\r\n X ;File;Z;note\r\n+5,25;ä\\a.png;−3,0;ok\r\n;;;\r\n"
            .as_bytes(),
        "file;z;y;x\nä/a.png;-3;0,000;5,250".as_bytes(),
        b"# file, z, x\r\"./\xe4/a.png\", -3.00, 525e-2\r",
        "dim = 3\n# tiles\nä/a.png; ; (5.25, 0.0, -3.0)".as_bytes(),
        "ä\\a.png;5.25;0;-150;-3".as_bytes(),
        &utf16,
    ] {
        assert_eq!(rows(table).unwrap(), [("ä/a.png".to_owned(), Some(-3), [0.0, 5.25])]);
    }
    for (table, cause) in [
        ("name,z\na.png,1", "no header row"),
        ("file,z\na.png,1.5", "line 2: `z` of `a.png` is `1.5`"),
        ("file;z\na.png;1.000", "without separators"),
        ("file;z;x\na.png;1;1.000", "thousands or decimals"),
        ("file;z;y;x\na.png;1;0,5;1.000", "thousands or decimals"),
        ("file,z,x\na.png,1,1,200", "more cells"),
        ("file,z,y\na.png,1", "`y` of `a.png` is ``"),
        ("file,z,YPos\na.png,1,2", "none named `y`"),
        ("file,z,x (inch)\na.png,1,2", "none named `x`"),
        ("file,z,yy,yx,xy,xx\na.png,1,1,2,2,4", "line 2 (`a.png`): the matrix"),
        ("file,z,xx\na.png,1,1000", "stretches"),
    ] {
        assert!(rows(table.as_bytes()).unwrap_err().to_string().contains(cause), "{table}");
    }
}
