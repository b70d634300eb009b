//! A table of `file` and `z`, and optionally `t`, `c`, `y`, `x` and a matrix, as people save it.

use ambizarr::internal::Advice;
use ambizarr::{Result, ensure, error};

use super::numbers;
use super::row::{Channel, Parsed, Row};
use crate::placement::IDENTITY;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const COLUMNS: [&str; 10] = ["file", "z", "t", "c", "y", "x", "yy", "yx", "xy", "xx"];
/// What people join to an axis in a column's name, as in `ypos`.
const PLACE_WORDS: [&str; 6] = ["position", "pos", "stage", "offset", "coord", "origin"];
const TIMES_AND_CHANNELS: [&str; 6] = ["time", "timepoint", "frame", "channel", "ch", "chan"];

/// Words in a column's name which say that it changes a tile's place or its values.
const TRANSFORM_WORDS: [&str; 22] = [
    "affine",
    "angle",
    "crop",
    "flip",
    "flipx",
    "flipy",
    "gain",
    "mask",
    "matrix",
    "mirror",
    "offset",
    "rot",
    "rotate",
    "rotation",
    "scale",
    "series",
    "shear",
    "theta",
    "transform",
    "unit",
    "units",
    "warp",
];
/// Words which say that it gives a tile's place, in a table that has neither `y` nor `x`.
const GRID_WORDS: [&str; 10] =
    ["row", "col", "column", "top", "left", "dx", "dy", "tx", "ty", "shift"];

type Columns = [Option<usize>; COLUMNS.len()];

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, Vec<String>)> {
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

fn names(cells: &[String]) -> Vec<String> {
    cells.iter().map(|cell| cell.trim_start_matches(['#', ' ']).to_lowercase()).collect()
}

/// Where each of [`COLUMNS`] is, if this is the header.
fn columns(cells: &[String]) -> Option<Result<Columns>> {
    cells.iter().find(|cell| cell.trim_start_matches(['#', ' ']).eq_ignore_ascii_case("file"))?;
    let names = names(cells);
    let found = COLUMNS.map(|wanted| names.iter().position(|name| name == wanted));
    found[1].or(found[2]).or(found[3])?;
    for (wanted, found) in COLUMNS.into_iter().zip(found) {
        if names.iter().filter(|name| *name == wanted).count() > 1 {
            return Some(Err(error!(InvalidInput, "has two columns named `{wanted}`")));
        }
        // Without this, every tile would silently land at 0.
        let resembles = |name: &&String| {
            let bare =
                PLACE_WORDS.iter().fold(name.to_string(), |name, word| name.replace(word, " "));
            bare.split(|c: char| !c.is_alphanumeric()).any(|word| word == wanted)
        };
        if let Some(other) = names
            .iter()
            .find(resembles)
            .filter(|_| found.is_none() && !["t", "c"].contains(&wanted))
        {
            return Some(Err(error!(
                InvalidInput,
                "has a column `{other}` but none named `{wanted}`; rename it if it gives \
                 `{wanted}` in pixels, or else remove it"
            )));
        }
    }
    Some(Ok(found))
}

/// Names the columns that are not read, and refuses one that would have changed the result.
fn unknown_columns(header: &[String], found: &Columns) -> Result<Option<Advice>> {
    let is_unplaced = found[4].or(found[5]).is_none();
    let mut unknown = Vec::new();
    for (name, spelled) in names(header).iter().zip(header) {
        if name.is_empty() || COLUMNS.contains(&name.as_str()) {
            continue;
        }
        let matters =
            |word| TRANSFORM_WORDS.contains(&word) || (is_unplaced && GRID_WORDS.contains(&word));
        ensure!(
            !name.split(|c: char| !c.is_alphabetic()).any(matters),
            InvalidInput,
            "has the column `{spelled}`, which is not applied; give each tile's place in pixels as \
             `y` and `x`, and any transform as `yy`, `yx`, `xy` and `xx`, and remove that column"
        );
        unknown.push(format!("`{spelled}`"));
    }
    let text = format!("these columns are not known, and are not read: {}", unknown.join(", "));
    Ok((!unknown.is_empty()).then(|| Advice::new(text)))
}

pub(super) fn parse(text: &str) -> Result<Parsed> {
    // Titles and notes may stand above the header.
    let header = |delimiter| {
        records(text, delimiter)
            .take(100)
            .find_map(|(line, cells)| Some((delimiter, line, columns(&cells)?, cells)))
    };
    let (delimiter, header_line, found, header) = DELIMITERS.into_iter().find_map(header).ok_or_else(|| {
        error!(
            InvalidInput,
            "has no header row with the columns `file` and `z` (and optionally `t`, `c`, `y` and `x`), \
             and is not a layout from Fiji, SBEMimage or render"
        )
    })?;
    let found = found?;
    let notices = Vec::from_iter(unknown_columns(&header, &found)?);
    let is_a_row = |(line, cells): &(u64, Vec<String>)| {
        let is_comment = cells[0].starts_with('#') && cells[1..].iter().all(String::is_empty);
        let is_the_header = || columns(cells).is_some_and(|again| again.ok() == Some(found));
        *line > header_line
            && !is_comment
            && !cells.iter().all(String::is_empty)
            && !is_the_header()
    };
    let rows = || records(text, delimiter).filter(is_a_row);
    let mark = |(_, cells): (u64, Vec<String>)| {
        found[4..].iter().flatten().find_map(|&column| numbers::mark_in(cells.get(column)?))
    };
    let mark = if delimiter == b',' { Some('.') } else { rows().find_map(mark) };
    let row = |(line, cells): (u64, Vec<String>)| {
        let fits = cells.iter().skip(header.len()).all(String::is_empty);
        ensure!(
            fits,
            InvalidInput,
            "line {line} has more cells than the header; quote a cell that holds `{}`",
            delimiter as char
        );
        parse_row(
            line,
            found.map(|column| column.map(|column| cells.get(column).map_or("", String::as_str))),
            mark,
        )
    };
    let is_one = |name: &String| {
        name.split(|c: char| !c.is_alphabetic()).any(|word| TIMES_AND_CHANNELS.contains(&word))
    };
    Ok(Parsed {
        rows: rows().map(row).collect::<Result<_>>()?,
        head: text.match_indices('\n').nth(header_line as usize - 1).map(|(at, _)| at + 1),
        ignored: names(&header).into_iter().find(is_one),
        notices,
    })
}

fn parse_row(line: u64, cells: [Option<&str>; COLUMNS.len()], mark: Option<char>) -> Result<Row> {
    let name = cells[0].unwrap_or_default();
    ensure!(!name.is_empty(), InvalidInput, "line {line} names no file");
    let place = |column: usize| format!("line {line}: `{}` of `{name}`", COLUMNS[column]);
    let whole = |column: usize| {
        let refusal = |text| {
            error!(
                InvalidInput,
                "{} is `{text}`; write a whole number, without separators",
                place(column)
            )
        };
        cells[column].map(|text| numbers::whole(text).ok_or_else(|| refusal(text))).transpose()
    };
    let real = |column: usize, default: f64| match cells[column] {
        None => Ok(default),
        Some(text) => numbers::real(text, mark)
            .map_err(|error| error!(InvalidInput, "{} {error}", place(column))),
    };
    // A tile with no matrix at all is only shifted. One with half a matrix has lost the rest.
    let matrix = match cells[6..].iter().flatten().all(|text| text.is_empty()) {
        true => IDENTITY,
        false => [[real(6, 1.0)?, real(7, 0.0)?], [real(8, 0.0)?, real(9, 1.0)?]],
    };
    let c = match cells[3] {
        Some(word) if word.starts_with(char::is_alphabetic) => Some(Channel::Word(word.to_owned())),
        _ => whole(3)?.map(Channel::Number),
    };
    let is_sound = !matches!(c, Some(Channel::Number(at)) if !(0..ambizarr_image::MAX_CHANNELS as i64).contains(&at));
    ensure!(is_sound, InvalidInput, "{} must be a name, or a number from 0 to 1023", place(3));
    Ok(Row {
        z: whole(1)?,
        t: whole(2)?,
        c,
        ..Row::new(name, line, [real(4, 0.0)?, real(5, 0.0)?], matrix)?
    })
}

#[test]
fn tables_as_people_save_them() {
    let rows = |bytes: &[u8]| {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        let mut table =
            super::Table::new(ambizarr::internal::input::Inputs::default().at(file.path()));
        table.read(true, &|_| Ok([1.0; 2]))?;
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
        ("file,z,x (um)\na.png,1,2", "none named `x`"),
        ("file,z,yy,yx,xy,xx\na.png,1,1,2,2,4", "line 2 (`a.png`): the matrix"),
        ("file,z,xx\na.png,1,1000", "stretches"),
    ] {
        assert!(rows(table.as_bytes()).unwrap_err().to_string().contains(cause), "{table}");
    }
}
