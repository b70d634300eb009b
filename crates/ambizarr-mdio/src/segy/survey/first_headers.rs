//! What the headers of a file's first traces show: shots, a grid of bins, and its coordinates.

use std::collections::{HashMap, HashSet};

use ambizarr::Result;

use super::lines::Lines;
use super::map::{Bin, Map, spread};
use crate::segy::coordinates::likely_floats;
use crate::segy::field::{Coding, Field, TRACE_HEADER_BYTES, trace_fields};
use crate::segy::file::Segy;
use crate::segy::geometry::Geometry;
use crate::segy::header_fields::HeaderFields;
use crate::segy::trace_header::Role;

/// The header bytes are guessed from this many traces at the start.
pub(crate) const FIRST_TRACES: u64 = 20_000;
/// Where an x is most often found, with its y after it.
pub(super) const USUAL_COORDINATES: [usize; 3] = [181, 73, 81];
/// Revision 0 leaves the bytes from here on to whoever writes the file.
const FIRST_SPARE: usize = 181;
/// The last byte at which an x and a y fit.
const LAST_PAIR: usize = TRACE_HEADER_BYTES - 7;
pub(super) const OFFSET: Field = Field::new(37, 4);

/// The headers of a file's first traces.
pub(crate) struct FirstHeaders<'a> {
    pub file: &'a Segy,
    headers: Vec<u8>,
    columns: HashMap<Field, Column>,
}

/// One field of those traces.
pub(crate) struct Column {
    pub values: Vec<i64>,
    pub distinct: usize,
    /// The number of stretches in which it stays the same.
    pub runs: usize,
}

impl<'a> FirstHeaders<'a> {
    pub fn read(file: &'a Segy) -> Result<Self> {
        let mut headers = vec![0; file.traces.min(FIRST_TRACES) as usize * file.headers_bytes()];
        file.scan_headers(&mut headers, file.headers_bytes(), |_, header, into| {
            into.copy_from_slice(header)
        })?;
        // Dead and auxiliary traces often share the numbers of live ones.
        let fields = file.trace_fields(&HeaderFields::default());
        let rows = headers.chunks(file.headers_bytes());
        let live = Vec::from_iter(rows.filter(|own| fields.role(own) == Role::Live)).concat();
        let headers = if live.is_empty() { headers } else { live };
        Ok(Self { file, headers, columns: HashMap::new() })
    }

    pub fn rows(&self) -> std::slice::Chunks<'_, u8> {
        self.headers.chunks(self.file.headers_bytes())
    }

    pub fn column(&mut self, field: Field) -> &Column {
        if !self.columns.contains_key(&field) {
            let value = |(header, order)| {
                if field == Field::ORDER {
                    order
                } else {
                    field.get(header, self.file.format.little_endian)
                }
            };
            let values: Vec<_> = self.rows().zip(1..).map(value).collect();
            let distinct = values.iter().collect::<HashSet<_>>().len();
            let runs = values.chunk_by(i64::eq).count();
            self.columns.insert(field, Column { values, distinct, runs });
        }
        &self.columns[&field]
    }

    /// The coordinates that look like floats.
    pub fn floats(&self, fields: &HeaderFields) -> HeaderFields {
        likely_floats(self.file, fields, self.rows())
    }

    /// Several fields at once.
    pub fn columns(&mut self, fields: &[Field]) -> Vec<&Column> {
        fields.iter().for_each(|&field| _ = self.column(field));
        fields.iter().map(|field| &self.columns[field]).collect()
    }

    /// Whether any trace has a number in the four bytes at any of these.
    fn has(&mut self, bytes: &[usize]) -> bool {
        bytes
            .iter()
            .any(|&byte| self.column(Field::new(byte, 4)).values.iter().any(|own| *own != 0))
    }

    /// The field as it was meant: a word may hold whole numbers as floats, or in one half.
    pub fn as_meant(&mut self, field: Field) -> Field {
        let (little_endian, byte) = (self.file.format.little_endian, field.byte);
        if field != Field::new(byte, 4) || !self.has(&[byte]) {
            return field;
        }
        let mut codings = [Coding::Ieee, Coding::Ibm];
        if self.file.format.code == 1 {
            codings.reverse();
        }
        let float = codings.into_iter().map(|coding| Field { coding, ..field }).find(|own| {
            self.rows().all(|row| {
                let number = own.number(row, little_endian).abs();
                field.get(row, little_endian) == 0
                    || (1.0..1e6).contains(&number) && number.fract() == 0.0
            })
        });
        let is_half = self.column(field).values.iter().all(|own| own % (1 << 16) == 0);
        let half = Field::new(if little_endian { byte + 2 } else { byte }, 2);
        float.or(is_half.then_some(half)).unwrap_or(field)
    }

    /// Whether any of those numbers differs between traces that have the same `within`.
    fn varies(&mut self, bytes: &[usize], within: &[Field]) -> bool {
        bytes.iter().any(|&byte| {
            let columns = self.columns(&[&[Field::new(byte, 4)], within].concat());
            let mut seen = HashMap::new();
            columns[0].values.iter().enumerate().any(|(at, value)| {
                let key = Vec::from_iter(columns[1..].iter().map(|own| own.values[at]));
                *seen.entry(key).or_insert(value) != value
            })
        })
    }

    /// Whether a field changes with most traces.
    fn is_restless(&mut self, field: Field) -> bool {
        3 * self.column(field).runs > 2 * self.rows().len()
    }

    /// Whether a field numbers shots: within each the source stays, and the receiver moves.
    pub fn are_shots(&mut self, record: Field, channel: Field) -> bool {
        // Gathers of another kind keep the numbers of their traces' shots.
        if self.is_restless(record) {
            return false;
        }
        if self.has(&[73, 77]) {
            return !self.varies(&[73, 77], &[record]) && self.varies(&[37, 81, 85], &[record]);
        }
        // Without positions, each trace of a shot still has its own offset, and soon another midpoint.
        let has_midpoints = self.has(&[21]);
        let has_bins = self.has(&[189, 193]) || !self.is_restless(channel);
        let [records, offsets, midpoints] = self.columns(&[record, OFFSET, Field::new(21, 4)])[..]
        else {
            return false;
        };
        let length = records.values.chunk_by(i64::eq).next().map_or(0, <[_]>::len);
        let distinct = offsets.values[..length].iter().collect::<HashSet<_>>().len();
        let changes = midpoints.values[..length].chunk_by(i64::eq).count();
        !has_bins
            && (records.runs > 1 || !has_midpoints)
            && distinct > (length / 3).max(1)
            && (!has_midpoints || changes > (length / 3).max(1))
    }

    /// The number of bins that two fields give, if those form an area, however thin or crooked: most
    /// have a neighbour on each axis, or most lines run beside the next for more than a bin.
    pub fn area(&mut self, lines: &[Field]) -> Option<usize> {
        let places = self.columns(lines).into_iter().map(|column| {
            let numbers = Lines::distinct(column.values.iter().copied()).numbers;
            Vec::from_iter(
                column.values.iter().map(|own| numbers.partition_point(|other| other < own)),
            )
        });
        let [rows, columns] = &places.collect::<Vec<_>>()[..] else { return None };
        let bins: HashSet<_> = rows.iter().copied().zip(columns.iter().copied()).collect();
        let with_neighbour = |(down, across): (usize, usize)| {
            bins.iter()
                .filter(|(row, column)| bins.contains(&(row + down, column + across)))
                .count()
        };
        let least = with_neighbour((1, 0)).min(with_neighbour((0, 1)));
        let squares = bins.iter().filter(|&&(row, column)| {
            [(1, 0), (0, 1), (1, 1)].iter().all(|own| bins.contains(&(row + own.0, column + own.1)))
        });
        let lines = rows.iter().max().min(columns.iter().max()).copied().unwrap_or(0);
        let is_an_area = 5 * least >= 2 * bins.len() || 2 * squares.count() > lines;
        (least > 0 && is_an_area).then_some(bins.len())
    }

    /// The byte of two numbers that lay these `lines` out as a grid. It tries the `usual` ones first.
    pub fn mapped_at(&mut self, lines: &[Field], usual: &[usize]) -> Option<usize> {
        let (little_endian, length) = (self.file.format.little_endian, self.file.headers_bytes());
        if lines.len() != 2 {
            return None;
        }
        let rows = spread(self.rows().len(), 200);
        let numbers = [lines[0], lines[1]].map(|field| {
            let line = |&row: &usize| match field.is_float() {
                true => field.number(&self.headers[row * length..], little_endian) as i64,
                false => self.column(field).values[row],
            };
            Vec::from_iter(rows.iter().map(line))
        });
        let steps =
            numbers.each_ref().map(|own| Lines::distinct(own.iter().copied()).step().unwrap_or(1));
        let greatest_line = numbers.iter().flatten().map(|own| own.unsigned_abs()).max()? as f64;
        let headers = Vec::from_iter(rows.iter().map(|row| &self.headers[row * length..]));
        let is_mapped = |byte: usize, coding: Coding| {
            let bin = |(at, header): (usize, &&[u8])| Bin {
                lines: [0, 1].map(|axis| numbers[axis][at] as f64 / steps[axis] as f64),
                place: [byte, byte + 4]
                    .map(|byte| Field { byte, width: 4, coding }.number(header, little_endian)),
            };
            let bins: Vec<_> = headers.iter().enumerate().map(bin).collect();
            let repeats_lines = |part: usize| {
                numbers.iter().any(|own| {
                    let gap = |at: usize| bins[at].place[part] - own[at] as f64;
                    (0..bins.len()).all(|at| gap(at) == gap(0))
                })
            };
            // Line numbers lay coordinates out as a grid too, but are the smaller of the two.
            let least = if usual.contains(&byte) { 1.0 } else { greatest_line.max(1.0) };
            let is_sizeable =
                |bin: &Bin| bin.place.iter().any(|own| (least..1e12).contains(&own.abs()));
            let located: Vec<_> = bins.iter().copied().filter(Bin::is_located).collect();
            located.iter().all(is_sizeable)
                && Map::fit(&located).is_some_and(|map| map.is_a_grid())
                && !(repeats_lines(0) || repeats_lines(1))
        };
        let changes = |byte: usize| {
            let word = Field::new(byte, 4).bytes();
            headers.iter().any(|own| own[word.clone()] != headers[0][word.clone()])
        };
        // A word that straddles two small numbers is one of them times 65,536.
        let is_whole = |byte: &usize| {
            headers.iter().any(|own| Field::new(*byte, 4).get(own, little_endian) % (1 << 16) != 0)
        };
        let anywhere =
            (9..=LAST_PAIR).step_by(4).chain((11..=LAST_PAIR).step_by(4).filter(is_whole));
        usual.iter().copied().chain(anywhere).find(|&byte| {
            is_clear(lines, byte)
                && changes(byte)
                && changes(byte + 4)
                && [Coding::Signed, Coding::Ibm, Coding::Ieee]
                    .iter()
                    .any(|&own| is_mapped(byte, own))
        })
    }

    /// Whether the two integers at `byte` are like projected coordinates: large, close together, and
    /// not the same throughout.
    fn are_like_coordinates(&mut self, byte: usize) -> bool {
        let columns = self.columns(&[Field::new(byte, 4), Field::new(byte + 4, 4)]);
        let are_near = |column: &&Column| {
            let first = column.values[0];
            first.abs() >= 10_000
                && column.values.iter().all(|own| (own - first).abs() < first.abs() / 2)
        };
        columns.iter().any(|own| own.distinct > 1) && columns.iter().all(are_near)
    }

    /// Where the bins' coordinates lie, if that is not where a geometry has them.
    pub fn coordinates(&mut self, geometry: &Geometry) -> HeaderFields {
        let Geometry { template, headers, .. } = geometry;
        let of_bins = template.coordinates.iter().find(|own| own.name == "cdp_x");
        let Some((of_bins, known)) = of_bins.zip(headers.field("cdp_x").ok()) else {
            return HeaderFields::default();
        };
        let lines: Vec<_> =
            of_bins.dimensions.iter().filter_map(|name| headers.field(name).ok()).collect();
        let given = Some(known.byte).filter(|byte| (1..=LAST_PAIR).contains(byte));
        let usual = Vec::from_iter(given.into_iter().chain(USUAL_COORDINATES));
        // A single line has no grid to go by, but a bin's traces still share its coordinates.
        let found = self.mapped_at(&lines, &usual).or_else(|| {
            let spare = (FIRST_SPARE..=LAST_PAIR).step_by(4);
            usual.iter().copied().chain(spare).find(|&byte| {
                let both = [byte, byte + 4];
                is_clear(&lines, byte)
                    && self.has(&both)
                    && (usual.contains(&byte) || self.are_like_coordinates(byte))
                    && (byte == known.byte || !self.varies(&both, &lines))
            })
        });
        let moved = found.filter(|&byte| byte != known.byte).into_iter();
        let pair = |byte| [("cdp_x", byte), ("cdp_y", byte + 4)];
        let named = |(name, byte): (&str, usize)| (name.to_owned(), Field::new(byte, 4));
        HeaderFields { by_name: moved.flat_map(pair).map(named).collect(), ..Default::default() }
    }

    /// Any two fields that might be the inline and the crossline of a stack, or else of `gathers`.
    pub fn pairs(&mut self, gathers: bool) -> Vec<Vec<Field>> {
        let (traces, words) = (self.rows().len(), (1..TRACE_HEADER_BYTES).step_by(4));
        let halves = trace_fields()
            .map(|(_, field)| field)
            .filter(|own| own.width != 4 || own.byte % 4 != 1);
        let counts = words.map(|byte| Field::new(byte, 4)).chain(halves).map(|field| {
            let Column { values, distinct, runs } = self.column(field);
            (
                field,
                *distinct,
                *runs,
                values.iter().map(|own| own.unsigned_abs().max(1).ilog10()).max(),
            )
        });
        let varying: Vec<_> = counts
            .filter(|&(field, distinct, ..)| (2..traces).contains(&distinct) && field != OFFSET)
            .collect();
        let mut pairs = Vec::new();
        for &(slow, rows, slow_runs, slow_digits) in &varying {
            for &(fast, columns, runs, digits) in &varying {
                let fits = if gathers {
                    runs < traces && rows * columns >= runs
                } else {
                    rows * columns >= traces
                };
                if fits && slow_runs < runs && !slow.overlaps(fast) {
                    // Of two neighbours, the first is the inline however the file is sorted.
                    let is_turned = fast.byte + fast.width == slow.byte;
                    let fields = if is_turned { vec![fast, slow] } else { vec![slow, fast] };
                    // Line numbers are shorter than coordinates, which may tell the bins apart too.
                    let bins = if gathers { traces - runs } else { 0 };
                    let (most, least) = (digits.max(slow_digits), digits.min(slow_digits));
                    // A count of the traces in a line is shorter still, but seldom lies beside its number.
                    let are_a_pair = fields[0].byte + fields[0].width == fields[1].byte
                        && most < Some(5)
                        && !USUAL_COORDINATES.contains(&fields[0].byte);
                    pairs.push(((bins, rows * columns, !are_a_pair, most, least), fields));
                }
            }
        }
        pairs.sort_by_key(|&(order, _)| order);
        let halves = |byte| vec![Field::new(byte, 2), Field::new(byte + 2, 2)];
        let in_one_word = (FIRST_SPARE..TRACE_HEADER_BYTES).step_by(4).map(halves);
        let in_one_word = in_one_word.filter(|own| self.area(own).is_some());
        pairs.into_iter().take(100).map(|(_, fields)| fields).chain(in_one_word).collect()
    }
}

/// Whether an x and a y at `byte` leave the `lines` alone.
fn is_clear(lines: &[Field], byte: usize) -> bool {
    lines.iter().all(|own| !own.overlaps(Field::new(byte, 8)))
}
