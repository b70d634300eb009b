//! Units of length and of time, as instruments and people spell them.

use ambizarr::{Result, error};

/// OME-Zarr's name for a unit of length, and its size in nanometres.
pub fn length_unit(name: &str) -> Option<(&'static str, f64)> {
    let lowercase = name.trim().to_lowercase().replace("metre", "meter");
    // `ms` is no plural of `m`.
    Some(match lowercase.strip_suffix('s').filter(|stem| *stem != "m").unwrap_or(&lowercase) {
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

/// The nanometres in any of OME-Zarr's units of length. Readers take only those of [`length_unit`],
/// since a file that speaks of inches was sized for print.
fn nanometres(name: &str) -> Option<f64> {
    let rare = || match name {
        "inch" => Some(2.54e7),
        "foot" => Some(3.048e8),
        "yard" => Some(9.144e8),
        "mile" => Some(1.609_344e12),
        "parsec" => Some(3.085_677_581_491_367e25),
        _ => Some(prefix(name.strip_suffix("meter")?)? * 1e9),
    };
    length_unit(name).map(|(_, size)| size).or_else(rare)
}

/// The factor of one of the prefixes that OME-Zarr's units have.
fn prefix(name: &str) -> Option<f64> {
    let small = ["milli", "micro", "nano", "pico", "femto", "atto", "zepto", "yocto"];
    let large = ["kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta"];
    let power = |names: [&str; 8]| Some(3 * names.iter().position(|own| *own == name)? as i32 + 3);
    let power = match name {
        "centi" => -2,
        "deci" => -1,
        "hecto" => 2,
        _ => power(large).or(power(small).map(|own| -own))?,
    };
    Some(10f64.powi(power))
}

/// How many of the unit `to` make one of `from`, if both are lengths, or both times.
pub fn ratio(from: &str, to: &str) -> Option<f64> {
    match (nanometres(from), nanometres(to)) {
        _ if from == to => Some(1.0),
        (Some(from), Some(to)) => Some(from / to),
        (None, None) if !from.is_empty() => Some(seconds(from)? / seconds(to)?),
        _ => None,
    }
}

/// A length in one unit that [`length_unit`] knows, in another.
pub fn convert(length: f64, from: &str, to: &str) -> f64 {
    let size = |unit| nanometres(unit).unwrap_or(1.0);
    if from == to { length } else { length * size(from) / size(to) }
}

/// The seconds in a unit of time. No name at all means seconds.
pub fn seconds(name: &str) -> Option<f64> {
    let name = name.trim().to_lowercase();
    let singular = name.strip_suffix('s').unwrap_or(&name);
    // OME-Zarr spells out its prefixes, which `humantime` knows only in short.
    if let Some(factor) = singular.strip_suffix("second").and_then(prefix) {
        return Some(factor);
    }
    let short = match singular {
        "" => "s",
        "μ" => "us",
        _ if name.chars().all(char::is_alphabetic) => &name,
        _ => return None,
    };
    Some(humantime::parse_duration(&format!("1{short}")).ok()?.as_secs_f64())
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
pub fn tidy(value: f64) -> f64 {
    format!("{value:.13e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_write_them() {
        let spellings = [
            ("30", 30.0),
            ("1e-3", 0.001),
            ("500ms", 0.5),
            ("2 msec", 0.002),
            ("3 Milliseconds", 0.003),
            ("4µs", 4e-6),
            ("4μs", 4e-6),
            ("1.5 ns", 1.5e-9),
            ("30s", 30.0),
            ("1.5 min", 90.0),
            ("5MIN", 300.0),
            ("0.333h", 1198.8),
            ("2 days", 172_800.0),
        ];
        for (text, expected) in spellings {
            assert_eq!(duration(text).unwrap(), expected, "{text}");
        }
        for text in ["", "soon", "0s", "-1s", "5 parsecs", "1e99", "nan"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
