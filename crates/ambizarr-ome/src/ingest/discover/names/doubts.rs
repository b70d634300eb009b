//! Refusing names whose section number is in doubt, each time with the option that settles it.

use ambizarr::{Error, Remedy, Result, error};

use super::guess::Named;
use super::number::{Number, bare, example, is_a_date, is_a_time, numbers, rewrite};
use super::pattern::Matcher;
use crate::volume::Pattern;

/// How Cellomics, ImageXpress, Opera, Yokogawa and IN Cell name a plate's files.
const OF_PLATES: [&str; 7] = [
    "*_{well}f{field}d{c}.tif",
    "*_{well}_s{field}_w{c}.tif",
    "*_{well}_w{c}.tif",
    "r{row}c{column}f{field}p{z}-ch{c}sk{t}fk1fl1.tiff",
    "r{row}c{column}f{field}p{z}-ch{c}.tiff",
    "*_{well}_T{t}F{field}L*A*Z{z}C{c}.tif",
    "{row} - {column}(fld {field} wv {c}).tif",
];

/// Refuses the one number that varies, unless it is likely to count sections.
pub(super) fn check(
    number: &Number,
    files: &[Named],
    mut values: Vec<i64>,
    has_step: bool,
) -> Result<()> {
    values.sort_unstable();
    let (first, last) = (files[0].name, files[files.len() - 1].name);
    let steps_by_one = values.windows(2).any(|pair| pair[0].abs_diff(pair[1]) == 1);
    let is_counting =
        steps_by_one && values[0].abs_diff(values[values.len() - 1]) < 2 * values.len() as u64;
    let is_padded =
        number.digits().len() >= 3 && files.iter().all(|file| file.name.len() == first.len());
    if number.is_in_a_decimal()
        && !(is_padded
            && steps_by_one
            && number.unit().is_empty()
            && number.name[..number.at.start].ends_with('.'))
    {
        return Err(decimals(number.name));
    }
    if has_step || number.is_a_section() {
        return Ok(());
    }
    if let Some(kind) = number.kind() {
        let error = error!(
            InvalidInput,
            "from `{first}` to `{last}` the number after `{}` varies, which seldom counts sections",
            number.label()
        );
        let [own, as_z] = [kind, 'z'].map(|field| {
            [
                &number.name[..number.at.start],
                "{",
                &field.to_string(),
                "}",
                &number.name[number.at.end..],
            ]
            .concat()
        });
        return Err(error.suggest(
            "say what it is, with {} or {}",
            [Remedy::value("pattern", own), Remedy::value("pattern", as_z)],
        ));
    }
    let width = number.digits().len();
    let texts = || values.iter().map(|value| format!("{value:0width$}"));
    let are_dates = texts().all(|text| is_a_date(&text));
    let are_times =
        !is_counting && (texts().all(|text| is_a_time(&text)) || number.is_in_a_clock());
    if are_dates || are_times {
        let error = error!(
            InvalidInput,
            "from `{first}` to `{last}` the number that varies looks like a date or a time, from {} to {}",
            values[0],
            values[values.len() - 1]
        );
        let pattern = example(number.name, |own| own.at == number.at);
        return Err(error.suggest(
            "give {} to number the files from 0, or {} if it is the section",
            [Remedy::value("order", "name"), Remedy::value("pattern", pattern)],
        ));
    }
    Ok(())
}

/// Says why no single number explains the names.
pub(super) fn diagnose(model: &str, files: &[Named]) -> Error {
    if let Some(error) = as_a_plate(model, files) {
        return error;
    }
    let skeleton = |name: &str| example(name, |_| false).to_lowercase().replace("-*", "*");
    let ways_out = [Remedy::value("order", "name"), Remedy::option("positions")];
    if let Some(other) =
        files.iter().find(|file| bare(&skeleton(file.name)) != bare(&skeleton(model)))
    {
        let is_decimal = |name| numbers(name, false).iter().any(Number::is_in_a_decimal);
        return match [model, other.name]
            .into_iter()
            .find(|name| is_decimal(name))
            .filter(|_| numbers(model, true).len() == numbers(other.name, true).len())
        {
            Some(name) => decimals(name),
            None => error!(InvalidInput, "`{model}` and `{}` do not fit one template", other.name)
                .suggest(
                    "give a pattern such as {}, or {}, or {}",
                    [Remedy::value("pattern", "*_{c}_z{z}.tif")].into_iter().chain(ways_out),
                ),
        };
    }
    let own = numbers(model, false);
    let varies = |at: usize| {
        files.iter().any(|file| {
            numbers(file.name, false).get(at).is_none_or(|other| other.digits() != own[at].digits())
        })
    };
    let varying: Vec<_> = (0..own.len()).filter(|&at| varies(at)).map(|at| &own[at]).collect();
    if varying.iter().all(|number| number.is_in_a_decimal()) {
        return decimals(model);
    }
    let section = varying
        .iter()
        .find(|own| own.is_a_section() && !own.is_in_a_decimal())
        .or(varying.iter().rfind(|own| own.kind().is_none() && !own.is_in_a_decimal()));
    let field = |number: &Number| match varying.iter().any(|own| own.at == number.at) {
        _ if section.is_some_and(|own| own.at == number.at) => "{z}".to_owned(),
        true => number.kind().map_or("*".to_owned(), |kind| format!("{{{kind}}}")),
        false if number.is_in_a_decimal() => "*".to_owned(),
        false => number.name[number.at.clone()].to_owned(),
    };
    let last = files.iter().rfind(|file| file.name != model).map_or(model, |file| file.name);
    error!(
        InvalidInput,
        "more than one number varies among the names, as from `{model}` to `{last}`"
    )
    .suggest(
        "say what each is, as in {}, or give {} or {}",
        [Remedy::value("pattern", rewrite(model, field))].into_iter().chain(ways_out),
    )
}

/// The way on, if all the names are a screening instrument's.
fn as_a_plate(model: &str, files: &[Named]) -> Option<Error> {
    let fits = |text: &&str| {
        Matcher::new(Pattern { text: (*text).into(), given: true, ..Pattern::default() })
            .is_ok_and(|own| files.iter().all(|file| own.read(file.name).is_ok()))
    };
    let pattern = Remedy::value("pattern", OF_PLATES.into_iter().find(fits)?);
    let error = error!(InvalidInput, "names such as `{model}` look like those of a plate's wells");
    Some(match files.iter().any(|file| file.name.to_lowercase().contains("_thumb")) {
        true => error.suggest("give {} and {}", [pattern, Remedy::value("exclude", "*_thumb*")]),
        false => error.suggest("give {}", [pattern]),
    })
}

pub(super) fn decimals(name: &str) -> Error {
    error!(InvalidInput, "the number in `{name}` has decimals, so it is a position and not a section").suggest(
        "give the distance between sections, as in {}, with {} if the name has other numbers; or give {}",
        [Remedy::value("step", "z=0.05"), Remedy::option("pattern"), Remedy::value("order", "name")],
    )
}
