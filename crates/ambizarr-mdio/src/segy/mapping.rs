//! Between trace headers and the records of the variable `headers`.

use ambizarr::internal::Advice;
use ambizarr::{DataType, Remedy, Result, ensure, error};

use super::field::{Coding, Field, TRACE_HEADER_BYTES, default_field, trace_fields};
use super::file::revision;
use super::file_header::FileHeader;
use super::header_fields::HeaderFields;

/// The fields by which readers interpret a trace, so that even their zeros must not be written over.
const INTERPRETING: [&str; 7] = [
    "trace_id_code",
    "coordinate_scalar",
    "coordinate_unit",
    "delay_recording_time",
    "samples_per_trace",
    "sample_interval",
    "times_scalar",
];

/// Where each field of a dataset's header records lies in a trace header.
pub(crate) struct Mapping {
    /// Later ones are written over earlier ones.
    members: Vec<Member>,
    /// The members that lie under a field which an export was given, and that field's name.
    covered: Vec<(usize, String)>,
    pub record_bytes: usize,
    /// What the user should know of how the places were found.
    pub notices: Vec<Advice>,
}

struct Member {
    name: String,
    in_record: Field,
    in_header: Field,
    /// Whether both spell it alike, but for the byte order.
    is_copied: bool,
}

impl Mapping {
    /// Places each field where it is `given`, or else where it was `recorded`. Another tool records
    /// nothing, so its fields go to their standard places.
    pub fn new(
        record: &DataType,
        recorded: Option<&HeaderFields>,
        given: &HeaderFields,
    ) -> Result<Self> {
        let (DataType::Struct(listed), Some(record_bytes)) = (record, record.size()) else {
            return Err(error!(InvalidInput, "`headers` holds {record}, not records"));
        };
        let (mut members, mut byte, mut unknown) = (Vec::new(), 1, Vec::new());
        for (name, data_type) in listed {
            let width = data_type.size().unwrap_or(0);
            let in_record = Field::of_type(byte, data_type).unwrap_or(Field::new(byte, width));
            let usual = match recorded
                .map(|fields| fields.by_name.get(name).filter(|own| own.byte == byte))
            {
                Some(known) => Some(known.copied().unwrap_or(in_record)),
                None if in_record.is_float() && width == 4 => None,
                None if record_bytes == TRACE_HEADER_BYTES => Some(in_record),
                None => given
                    .field(name)
                    .ok()
                    .filter(|own| own.width == width)
                    .map(|own| Field { byte: own.byte, ..in_record }),
            };

            let own = given
                .by_name
                .get(name)
                .copied()
                .filter(|own| *own != Field::ORDER && own.byte <= TRACE_HEADER_BYTES);
            // Another tool's float that is given only a byte is no better known.
            let own = own.map(|own| {
                Some(own)
                    .filter(|own| recorded.is_some() || own.is_float() || !in_record.is_float())
            });
            match own.unwrap_or(usual).filter(|own| own.bytes().end <= TRACE_HEADER_BYTES) {
                Some(in_header) => members.push(Member::new(name, in_record, in_header)),
                None => unknown.push((name, in_record)),
            }
            byte += width;
        }
        ensure!(unknown.is_empty(), refusal(&unknown, given));
        members.sort_by_key(|member| given.by_name.contains_key(&member.name));
        let notices = if recorded.is_some() { Vec::new() } else { vec![assumed(given)] };
        Ok(Self { members, covered: Vec::new(), record_bytes, notices })
    }

    /// The part of a record that holds the field at a byte of the header.
    pub fn in_record(&self, byte: usize) -> Option<Field> {
        self.members.iter().rfind(|own| own.in_header.byte == byte).map(|own| own.in_record)
    }

    /// The name of the record's field that starts at a byte of the header.
    pub fn name_at(&self, byte: usize) -> Option<&str> {
        self.members.iter().rfind(|own| own.in_header.byte == byte).map(|own| own.name.as_str())
    }

    /// Says whether the record would give back the very same bytes.
    pub fn to_record(&self, header: &[u8], little_endian: bool, record: &mut [u8]) -> Result<bool> {
        let mut is_exact = true;
        for member @ &Member { in_record, in_header, .. } in &self.members {
            if member.is_copied {
                transfer(&header[in_header.bytes()], &mut record[in_record.bytes()], little_endian);
                continue;
            }
            let value = in_header.number(header, little_endian);
            let fits = in_record.set_number(record, value, true)
                && in_record.number(record, true) == value;
            ensure!(fits, member.misfit(value, in_record));
            is_exact &= in_header.coding != Coding::Ibm
                || super::samples::to_ibm(value) == Some(in_header.unsigned(header, little_endian));
        }
        Ok(is_exact)
    }

    pub fn to_header(&self, record: &[u8], little_endian: bool, header: &mut [u8]) -> Result<()> {
        for member @ &Member { in_record, in_header, .. } in &self.members {
            if member.is_copied {
                transfer(&record[in_record.bytes()], &mut header[in_header.bytes()], little_endian);
            } else {
                let value = in_record.number(record, true);
                ensure!(
                    in_header.set_number(header, value, little_endian),
                    member.misfit(value, in_header)
                );
            }
        }
        for (at, other) in &self.covered {
            let Member { name, in_record, in_header, .. } = &self.members[*at];
            let value = in_record.number(record, true);
            ensure!(
                value == 0.0 || value == in_header.number(header, little_endian),
                overwriting(other, name, &format!("which is {value}"))
            );
        }
        Ok(())
    }

    /// Like [`new`](Self::new), where each field that is `given` must be written, and in bytes of its own.
    pub fn for_export(record: &DataType, file: &FileHeader, given: &HeaderFields) -> Result<Self> {
        let (recorded, mut given) = (file.headers.as_ref(), given.clone());
        // A field that the standard lacks keeps the type that it was imported with.
        for (name, field) in &mut given.by_name {
            let is_open = default_field(name).is_none() && !given.typed.contains(name);
            if let Some(old) = recorded.and_then(|own| own.by_name.get(name)).filter(|_| is_open) {
                *field = Field { byte: field.byte, ..*old };
            }
        }
        let given = &given;
        let usual = Self::new(record, recorded, &HeaderFields::default()).ok();
        let mut mapping = Self::new(record, recorded, given)?;
        let check = |text: String| {
            Err(error!(InvalidInput, "{text}").suggest("check {}", [Remedy::option("header")]))
        };
        for (name, &field) in &given.by_name {
            if field.byte == 0 || field.bytes().end > TRACE_HEADER_BYTES {
                return check(format!("`{name}` can be written only within bytes 1 to 240"));
            }
            if let Some((other, _)) =
                given.by_name.iter().find(|&(other, place)| other != name && place.overlaps(field))
            {
                return check(format!("`{name}` and `{other}` would share bytes"));
            }
            // A dimension such as `offset` goes by the standard's name in the records.
            if mapping.members.iter().all(|own| own.name != *name) {
                let place = recorded.unwrap_or(&HeaderFields::default()).field(name).ok();
                let Some(in_record) = usual
                    .as_ref()
                    .zip(place)
                    .and_then(|(usual, place)| usual.in_record(place.byte))
                else {
                    return check(format!("its headers have no field `{name}`"));
                };
                mapping.members.push(Member::new(name, in_record, field));
            }
        }
        if recorded.is_none() {
            mapping.check_places(given, file.samples.is_some())?;
        }
        mapping.members.retain(|own| !given.ignored.contains(&own.name));
        for (at, own) in mapping.members.iter().enumerate() {
            let over = given.by_name.iter().find(|(_, field)| field.overlaps(own.in_header));
            let over = over.filter(|_| !given.by_name.contains_key(&own.name));
            let is_free = own.name == "times_scalar" && revision(&file.prologue).0 == 0;
            if let Some((other, _)) =
                over.filter(|_| INTERPRETING.contains(&&*own.name) && !is_free)
            {
                return Err(overwriting(other, &own.name, "by which readers interpret a trace"));
            }
            mapping.covered.extend(over.map(|(name, _)| (at, name.clone())));
        }
        Ok(mapping)
    }

    /// Refuses another tool's records unless they show where their fields lay. mdio-python lists the
    /// standard's fields in order, and drops one when another is moved onto it.
    fn check_places(&self, given: &HeaderFields, is_from_a_file: bool) -> Result<()> {
        let is_missing = |(name, field): &(&str, Field)| {
            let is_there = |own: &Member| own.name == *name || own.in_header.overlaps(*field);
            !given.ignored.contains(*name) && !self.members.iter().any(is_there)
        };
        let mut holes: Vec<_> = trace_fields().filter(is_missing).map(|own| own.1.byte).collect();
        // The list is revision 1's, or revision 0's, or no standard's at all.
        let listed = match self.members.len() {
            0..60 if !is_from_a_file => return Ok(()),
            0..60 => 0,
            _ if holes.contains(&215) && holes.contains(&229) => 180,
            _ => 232,
        };
        holes.retain(|&byte| byte <= listed);
        let assumed = self.members.iter().filter(|own| !given.by_name.contains_key(&own.name));
        let is_in_order = assumed.clone().is_sorted_by_key(|own| own.in_header.byte);
        let is_doubted = |own: &&Member| match listed {
            232 => {
                let is_often_moved = (181..197).contains(&own.in_header.byte)
                    || trace_fields().all(|(name, _)| name != own.name) && own.in_header.byte < 233;
                is_often_moved && !(holes.is_empty() && is_in_order)
            }
            _ => own.in_header.byte > listed || trace_fields().all(|(name, _)| name != own.name),
        };
        let doubted: Vec<_> = assumed.filter(is_doubted).map(|own| &own.name[..]).collect();
        let bytes = Vec::from_iter(holes.iter().map(ToString::to_string)).join(", ");
        let hint = if holes.is_empty() { "" } else { ", and some were moved to bytes " };
        let example = if doubted.is_empty() { "NAME".into() } else { doubted.join("=BYTE,") };
        ensure!(
            doubted.is_empty() && holes.is_empty(),
            error!(InvalidInput, "does not record where its header fields lay{hint}{bytes}")
                .suggest(
                    "give their places, as in {}",
                    [Remedy::value("header", example + "=BYTE")]
                )
        );
        Ok(())
    }

    /// Refuses a file that codes as a float what the records hold as an integer.
    pub fn check_codings(&self) -> Result<()> {
        let mixed =
            self.members.iter().find(|own| own.in_header.is_float() && !own.in_record.is_float());
        mixed.map_or(Ok(()), |Member { name, in_record, in_header, .. }| {
            Err(error!(
                InvalidInput,
                "holds `{name}` as {}, not {}; import all the files again with one coding",
                in_record.type_name(),
                in_header.type_name()
            ))
        })
    }
}

impl Member {
    fn new(name: &str, in_record: Field, in_header: Field) -> Self {
        let are_integers = !in_record.is_float() && !in_header.is_float();
        let is_copied = in_record.width == in_header.width
            && (are_integers || in_record.coding == in_header.coding);
        Self { name: name.to_owned(), in_record, in_header, is_copied }
    }

    fn misfit(&self, value: f64, target: Field) -> ambizarr::Error {
        error!(
            InvalidInput,
            "its `{}` is {value:e}, which {} cannot hold",
            self.name,
            target.type_name()
        )
        .suggest("check the byte and the type in {}", [Remedy::option("header")])
    }
}

fn overwriting(other: &str, name: &str, remark: &str) -> ambizarr::Error {
    error!(InvalidInput, "`{other}` would overwrite its `{name}`, {remark}").suggest(
        "move that field too, or leave it out with {}",
        [Remedy::value("header", format_args!("{name}=none"))],
    )
}

fn refusal(unknown: &[(&String, Field)], given: &HeaderFields) -> ambizarr::Error {
    let example = |(name, own): &(&String, Field)| {
        let byte = given.field(name).map_or("BYTE".to_owned(), |field| field.byte.to_string());
        format!(
            "{name}={byte}:{}",
            if own.data_type() == DataType::Float32 { "ibm32" } else { own.type_name() }
        )
    };
    let names: Vec<_> = unknown.iter().map(|(name, _)| format!("`{name}`")).collect();
    let examples: Vec<_> = unknown.iter().map(example).collect();
    error!(
        InvalidInput,
        "does not record the byte or the coding of {} in its trace headers",
        names.join(", ")
    )
    .suggest(
        "give them, as in {}, where a 32-bit float is either ibm32 or float32",
        [Remedy::value("header", examples.join(","))],
    )
}

fn assumed(given: &HeaderFields) -> Advice {
    let which = if given.by_name.is_empty() { "" } else { " for the fields that were not given" };
    let text = format!(
        "the dataset does not record where its header fields lie, so the standard bytes are assumed{which}"
    );
    Advice::new(text).then("; {} says otherwise", [Remedy::option("header")])
}

#[inline(always)]
fn transfer(from: &[u8], to: &mut [u8], same_order: bool) {
    match (from, same_order) {
        (&[a, b], false) => to.copy_from_slice(&[b, a]),
        (&[a, b, c, d], false) => to.copy_from_slice(&[d, c, b, a]),
        (_, false) => to.iter_mut().zip(from.iter().rev()).for_each(|(to, from)| *to = *from),
        (_, true) => to.copy_from_slice(from),
    }
}
