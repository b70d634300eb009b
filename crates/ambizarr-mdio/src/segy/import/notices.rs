//! What an import tells the user of the files, and what it will not take without being told.

use std::sync::atomic::Ordering::Relaxed;

use ambizarr::internal::{Advice, notify};
use ambizarr::{Remedy, Result, ensure, error};

use super::traces::Traces;
use crate::segy::coordinates::{Measure, likely_floats};
use crate::segy::field::{Coding, Field, default_field};
use crate::segy::file::{HEADER_BYTES, Segy};
use crate::segy::geometry::Geometry;
use crate::segy::survey::census::ignoring;
use crate::segy::survey::files::Survey;
use crate::segy::survey::keys::Keys;
use crate::segy::text;

/// The trace identification code of seismic data in depth.
const DEPTH_CODE: f64 = 25.0;

/// What the headers show. Refuses a file that seems to mean something else than would be stored.
pub(super) fn of_headers(survey: &Survey, geometry: &Geometry, keys: &Keys) -> Result<Vec<Advice>> {
    for file in &survey.files {
        file.check_samples()?;
        check_meaning(file, geometry).map_err(|error| error.at(file.path.display()))?;
    }
    let template = &geometry.template;
    let cells: u64 = keys.columns.iter().map(|own| own.lines.numbers.len() as u64).product();
    let mut notices = Vec::new();
    let mut say = |applies: bool, text: &dyn std::fmt::Display| {
        notices.extend(applies.then(|| Advice::new(text)))
    };
    say(
        cells > 2 * u64::from(survey.traces),
        &format_args!(
            "only {} of {cells} cells have a trace; if that is a surprise, check the header bytes",
            survey.traces
        ),
    );
    say(
        survey.measure(geometry) == Measure::Unknown,
        &"bytes 89 and 90 call the coordinates angles, but they are too large for that, so they \
         have no unit",
    );
    for name in geometry
        .headers
        .by_name
        .keys()
        .filter(|name| !template.uses(name) && default_field(name).is_none())
    {
        check_name(name, geometry)?;
        say(
            true,
            &format_args!(
                "{} has no `{name}`, so that only names a field of `headers`",
                template.name
            ),
        );
    }
    let headers = &geometry.headers;
    let is_taken = |name: &&str| headers.lacks(name) && !headers.ignored.contains(*name);
    for name in template.coordinates.iter().map(|own| own.name).filter(is_taken) {
        let text = Advice::new(format_args!("`{name}` is missing, as another field has its bytes"));
        let place = Remedy::value("header", format_args!("{name}=BYTE"));
        notices.push(text.then("; {} says where it lies", [place]));
    }
    let kinds = ["dead, so their samples are not stored", "auxiliary, and are left out"];
    for (count, kind) in keys.census.not_live.into_iter().zip(kinds).filter(|(count, _)| *count > 0)
    {
        let text =
            Advice::new(format_args!("bytes 29 and 30 mark {count} of the traces as {kind}"));
        notices.push(text.then("; {} takes them as live", [ignoring("trace_id_code")]));
    }
    Ok(notices)
}

/// Refuses a `name` that is a slip for one of the template's, which would stay at its standard byte.
fn check_name(name: &str, Geometry { template, headers, .. }: &Geometry) -> Result<()> {
    let mut unplaced = (template.spatial.iter().chain(&template.coordinates))
        .map(|own| own.name)
        .filter(|own| !headers.by_name.contains_key(*own) && !headers.ignored.contains(*own));
    let is_elsewhere = |own: &str| default_field(own) != headers.by_name.get(name).copied();
    let Some(meant) = unplaced.find(|own| is_elsewhere(own) && is_a_slip(name, own)) else {
        return Ok(());
    };
    let place = Remedy::value("header", format_args!("{meant}=BYTE"));
    Err(error!(InvalidInput, "{} has no `{name}`, but has `{meant}`", template.name)
        .suggest("give {}, in its place or as well", [place]))
}

/// Whether `typed` is another program's word for `name`, or is one keystroke from it.
fn is_a_slip(typed: &str, name: &str) -> bool {
    let typed = match typed.replace('_', "").as_str() {
        "il" | "iline" | "inline3d" => "inline".to_owned(),
        "xl" | "xline" | "crossline3d" => "crossline".to_owned(),
        other => other.to_owned(),
    };
    let name = name.replace('_', "");
    let (mut typed, mut name) = (typed.as_bytes(), name.as_bytes());
    while !typed.is_empty() && typed.first() == name.first() {
        (typed, name) = (&typed[1..], &name[1..]);
    }
    while !typed.is_empty() && typed.last() == name.last() {
        (typed, name) = (&typed[..typed.len() - 1], &name[..name.len() - 1]);
    }
    matches!((typed, name), ([] | [_], [] | [_])) || typed.len() == 2 && typed.iter().rev().eq(name)
}

fn check_meaning(file: &Segy, Geometry { template, headers, .. }: &Geometry) -> Result<()> {
    let some = file.some_traces(file.headers_bytes())?;
    let fields = file.trace_fields(headers);
    let some = some.iter().map(|own| file.trusted(&fields, own));
    let mut floats = likely_floats(file, headers, some.clone());
    floats.by_name.retain(|name, _| template.uses(name));
    if let Some((name, &field)) = floats.by_name.first_key_value() {
        // The words alone do not always tell the codings apart, but whoever knows the survey can.
        let read = |header: &[u8], coding| {
            Field { coding, ..field }.number(header, file.format.little_endian)
        };
        let header = some.clone().find(|own| read(own, Coding::Signed) != 0.0);
        let [integer, ibm, ieee] = [Coding::Signed, Coding::Ibm, Coding::Ieee]
            .map(|coding| header.map_or(0.0, |own| read(own, coding)));
        let error = error!(
            InvalidInput,
            "its coordinates look like floats, where the standard has integers: one `{name}` is \
             {integer} as int32, {ibm} as ibm32 and {ieee} as float32"
        );
        let likeliest = Remedy::value("header", headers.with(&floats));
        return Err(error.suggest("give the right type, as in {}", [likeliest]));
    }
    ensure!(
        template.vertical == "depth"
            || some.clone().all(|header| fields.number(fields.code, header) != DEPTH_CODE),
        error!(InvalidInput, "bytes 29 and 30 say that its traces are in depth").suggest(
            "give a {} that ends in Depth, or {}",
            [Remedy::option("template"), ignoring("trace_id_code")]
        )
    );
    for (name, byte) in layout(file) {
        ensure!(
            !template.uses(name)
                || headers.by_name.contains_key(name)
                || default_field(name).is_some_and(|usual| usual.byte == byte),
            error!(InvalidInput, "the Layout stanza of its extended text moves `{name}`")
                .suggest("give {}", [Remedy::value("header", format_args!("{name}={byte}"))])
        );
    }
    Ok(())
}

/// The bytes that revision 2's Layout stanza gives the fields that place a trace.
fn layout(file: &Segy) -> Vec<(&'static str, usize)> {
    let text = text::decode(&file.prologue[HEADER_BYTES..]).to_lowercase().replace(' ', "");
    let stanza = text.split_once("((seg:layout").map_or("", |(_, stanza)| stanza);
    let entries = stanza.split("<extension").next().unwrap_or_default().split("<entry").skip(1);
    let entry = |entry: &str| {
        let value = |key: &str| entry.split_once(key)?.1.split('"').nth(1);
        let name = match value("name=")? {
            "iline" => "inline",
            "xline" => "crossline",
            "cdp" => "cdp",
            "offset" => "offset",
            "cdp_x" | "cdp-x" => "cdp_x",
            "cdp_y" | "cdp-y" => "cdp_y",
            _ => return None,
        };
        Some((name, value("byte=")?.parse().ok()?))
    };
    entries.filter_map(entry).collect()
}

/// Tells what storing the traces has shown.
pub(super) fn of_traces(traces: &Traces) {
    if traces.has_odd_words.load(Relaxed) {
        notify::notice(Advice::new(
            "some ibm32 header fields are not normalized; an export gives their values in the usual spelling",
        ));
    }
    for own in traces.coordinates.iter() {
        let field = traces.mapping.name_at(own.field.byte).unwrap_or(own.name);
        let text = match (own.is_unbinned && own.axes.len() == 1, own.has_misfits.load(Relaxed)) {
            (true, _) => "is that of the first gather only, as in mdio-python",
            (_, true) => "is missing where its type cannot hold the header's value",
            _ => continue,
        };
        notify::notice(Advice::new(format_args!(
            "the variable `{}` {text}; each trace's own is the field `{field}` of `headers`",
            own.name
        )));
    }
}
