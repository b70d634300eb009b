//! Units of length and of time, as instruments and people spell them.

use ambizarr::{Result, error};

/// OME-Zarr's name for a unit of length, and its size in nanometres.
pub(crate) fn length_unit(name: &str) -> Option<(&'static str, f64)> {
    let lowercase = name.trim().to_lowercase().replace("metre", "meter");
    Some(match lowercase.strip_suffix('s').unwrap_or(&lowercase) {
        "pm" | "picometer" => ("picometer", 1e-3),
        "a" | "å" | "angstrom" | "ångström" => ("angstrom", 0.1),
        "nm" | "nanometer" => ("nanometer", 1.0),
        "um" | "µm" | "μm" | "micron" | "micrometer" => ("micrometer", 1e3),
        "mm" | "millimeter" => ("millimeter", 1e6),
        "cm" | "centimeter" => ("centimeter", 1e7),
        "m" | "meter" => ("meter", 1e9),
        _ => return None,
    })
}

/// A length in one unit that [`length_unit`] knows, in another.
pub(crate) fn convert(length: f64, from: &str, to: &str) -> f64 {
    let nanometres = |unit| length_unit(unit).map_or(1.0, |known| known.1);
    if from == to { length } else { length * nanometres(from) / nanometres(to) }
}

/// The seconds in a unit of time.
pub(crate) fn seconds(name: &str) -> Option<f64> {
    Some(match name.trim().to_lowercase().as_str() {
        "ns" | "nanosecond" | "nanoseconds" => 1e-9,
        "us" | "µs" | "μs" | "microsecond" | "microseconds" => 1e-6,
        "ms" | "msec" | "millisecond" | "milliseconds" => 1e-3,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86_400.0,
        _ => return None,
    })
}

/// A length of time such as `30s` or `1.5 min`, in seconds. A bare number is in seconds.
pub fn duration(text: &str) -> Result<f64> {
    let (number, unit) = text.split_at(text.trim_end().trim_end_matches(char::is_alphabetic).len());
    let length = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(seconds(unit))
        .map(|(number, unit)| tidy(number * unit));
    (length.filter(|length| length.is_normal() && *length > 0.0 && *length < 1e15)).ok_or_else(
        || error!(InvalidInput, "`{text}` is not a length of time such as 500ms, 30s, 5min or 2h"),
    )
}

/// Drops the last digits, where converting a unit leaves noise.
pub(crate) fn tidy(value: f64) -> f64 {
    format!("{value:.13e}").parse().unwrap_or(value)
}
