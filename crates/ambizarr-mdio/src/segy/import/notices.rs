//! What an import tells the user of the files.

use std::sync::atomic::Ordering::Relaxed;

use ambizarr::Remedy;
use ambizarr::internal::{Advice, notify};

use super::traces::Traces;
use crate::segy::coordinates::{Measure, likely_floats};
use crate::segy::field::default_field;
use crate::segy::geometry::Geometry;
use crate::segy::survey::files::Survey;
use crate::segy::survey::keys::Keys;

/// What the headers show.
pub(super) fn of_headers(survey: &Survey, geometry: &Geometry, keys: &Keys) -> Vec<Advice> {
    let (first, template) = (&survey.files[0], &geometry.template);
    let cells: u64 = keys.columns.iter().map(|own| own.lines.numbers.len() as u64).product();
    let mut notices = Vec::new();
    let mut say = |applies: bool, text: &dyn std::fmt::Display| {
        notices.extend(applies.then(|| Advice::new(text)))
    };
    say(first.interval.is_none(), &"the file gives no sample interval, so 4 ms is assumed");
    say(
        keys.delays_vary,
        &"the traces differ in their recording delay; the vertical axis is the first trace's, \
         and each keeps its own in its header",
    );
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
    // A name that is one slip from that of a dimension leaves the dimension at its standard byte.
    for name in geometry
        .headers
        .by_name
        .keys()
        .filter(|name| !template.uses(name) && default_field(name).is_none())
    {
        say(
            true,
            &format_args!(
                "{} has no `{name}`, so that only names a field of `headers`",
                template.name
            ),
        );
    }
    let mut floats = likely_floats(first, &geometry.headers, [&first.first_header[..]].into_iter());
    floats.by_name.retain(|name, _| template.uses(name));
    if !floats.by_name.is_empty() {
        let text = Advice::new("the coordinates are read as integers, but look like floats");
        notices.push(
            text.then("; if they are, import again with {}", [Remedy::value("header", floats)]),
        );
    }
    notices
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
