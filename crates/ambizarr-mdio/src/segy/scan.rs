//! Looking at a file before importing it.

use std::fmt;
use std::path::Path;

use ambizarr::internal::input::Inputs;
use ambizarr::{Result, StoreOptions};
use serde_json::{Value, json};

use super::field::{Field, trace_fields};
use super::file::{HEADER_BYTES, TEXT_BYTES};
use super::guess::{self, SAMPLE, Sample};
use super::import::Survey;
use super::text;

/// A file's format and geometry.
#[derive(Clone, Debug)]
pub struct Scan(Value);

/// Reads a file's headers, and writes nothing.
pub fn scan(path: impl AsRef<Path>) -> Result<Scan> {
    scan_with(path, StoreOptions::default())
}

/// Like [`scan`], where `options` say how to reach a URL.
#[doc(hidden)]
pub fn scan_with(path: impl AsRef<Path>, options: StoreOptions) -> Result<Scan> {
    let path = path.as_ref();
    let survey = Survey::open(&[path.to_owned()], &Inputs::new(options))?;
    let (segy, mut sample) = (&survey.files[0], Sample::read(&survey.files[0])?);
    let mut geometry = guess::find(&survey, &mut sample, None)?;
    let mut floats = sample.floats(&geometry.headers);
    floats.0.retain(|_, field| {
        geometry.headers.0.values().all(|own| *own == Field::ORDER || !own.overlaps(*field))
    });
    geometry.headers = geometry.headers.with(&floats);
    let notice = format!("the coordinates look like floats: {floats}; check them against a map");
    let (keys, _, grid) = survey.lay_out(&geometry, false, |error| error)?;
    let (mut dimensions, cells) = (json!({}), grid.cells.0.size());
    for (own, column) in geometry.template.spatial.iter().zip(&keys.columns) {
        let (field, lines) =
            (geometry.source(own.name)?.filter(|own| *own != Field::ORDER), &column.lines);
        dimensions[own.name] = json!({
            "byte": field.map(|field| field.byte), "first": lines.0.first(), "last": lines.0.last(),
            "step": lines.step(), "count": lines.0.len(),
        });
    }
    let varying = trace_fields().filter_map(|(name, field)| {
        let column = Some(sample.column(field)).filter(|column| column.distinct > 1)?;
        Some(json!({
            "byte": field.byte, "name": name, "min": column.values.iter().min(),
            "max": column.values.iter().max(), "distinct": column.distinct,
        }))
    });
    let encoding = if text::is_ebcdic(&segy.prologue[..TEXT_BYTES]) { "EBCDIC" } else { "ASCII" };
    Ok(Scan(json!({
        "file": path.display().to_string(),
        "revision": format!("{}.{}", segy.revision.0, segy.revision.1),
        "byte_order": if segy.format.little_endian { "little" } else { "big" },
        "text_encoding": encoding,
        "extended_text_headers": (segy.prologue.len() - HEADER_BYTES) / TEXT_BYTES,
        "extended_trace_headers": segy.extensions,
        "format": segy.format.code,
        "format_name": segy.format.name(),
        "traces": segy.traces,
        "samples": segy.samples,
        "interval_us": segy.interval,
        "delay_ms": segy.delay(&segy.first_header),
        "template": geometry.template.name,
        "header": geometry.headers.to_string(),
        "duplicates": geometry.overrides.duplicates,
        "unbinned": geometry.overrides.unbinned,
        "wrap_channels": geometry.overrides.wrap_channels,
        "notices": Vec::from_iter((!floats.0.is_empty()).then_some(notice)),
        "cells": cells,
        "dimensions": dimensions,
        "varying_fields": varying.collect::<Value>(),
    })))
}

impl Scan {
    /// The same facts, by name.
    pub fn to_json(&self) -> Value {
        self.0.clone()
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |value: &Value| {
            value.as_str().map_or_else(
                || value.as_f64().map_or("?".to_owned(), |n| n.to_string()),
                str::to_owned,
            )
        };
        let fact = |name: &str| text(&self.0[name]);
        writeln!(
            f,
            "{}: SEG-Y revision {}, {}-endian",
            fact("file"),
            fact("revision"),
            fact("byte_order")
        )?;
        writeln!(
            f,
            "  text        {}, with {} extended headers",
            fact("text_encoding"),
            fact("extended_text_headers")
        )?;
        writeln!(
            f,
            "  samples     {} a trace, {} (format {}), every {} us from {} ms",
            fact("samples"),
            fact("format_name"),
            fact("format"),
            fact("interval_us"),
            fact("delay_ms")
        )?;
        writeln!(f, "  traces      {}, in {} cells", fact("traces"), fact("cells"))?;
        for (name, lines) in self.0["dimensions"].as_object().into_iter().flatten() {
            let [first, last, count] = ["first", "last", "count"].map(|fact| text(&lines[fact]));
            let step = lines["step"].as_i64().map(|step| format!(" by {step}")).unwrap_or_default();
            writeln!(f, "  {name:<10}  {first} to {last}{step} ({count} values)")?;
        }
        write!(f, "  likely      --template {} --header {}", fact("template"), fact("header"))?;
        self.0["unbinned"][0]
            .as_str()
            .iter()
            .try_for_each(|name| write!(f, " --unbinned {name}"))?;
        for name in ["duplicates", "wrap_channels"].into_iter().filter(|name| self.0[name] == true)
        {
            write!(f, " --{}", name.replace('_', "-"))?;
        }
        writeln!(f)?;
        self.0["notices"]
            .as_array()
            .into_iter()
            .flatten()
            .try_for_each(|own| writeln!(f, "  note        {}", text(own)))?;
        write!(f, "\n  Fields that vary in the first {SAMPLE} traces:")?;
        for field in self.0["varying_fields"].as_array().into_iter().flatten() {
            let [byte, name, min, max, distinct] =
                ["byte", "name", "min", "max", "distinct"].map(|fact| text(&field[fact]));
            write!(f, "\n  {byte:>5}  {name:<28} {min} to {max} ({distinct} values)")?;
        }
        Ok(())
    }
}
