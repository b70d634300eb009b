//! Looking at a file before importing it.

use std::fmt;
use std::path::Path;

use ambizarr::internal::input::Inputs;
use ambizarr::{Result, StoreOptions};
use serde_json::{Value, json};

use super::field::Field;
use super::file::{HEADER_BYTES, Segy, TEXT_BYTES};
use super::guess::{Guess, SAMPLE, sample};
use super::lines::Lines;
use super::text;

/// A file's format and geometry.
#[derive(Clone, Debug)]
pub struct Scan(Value);

/// Reads a file's headers, and writes nothing.
pub fn scan(path: impl AsRef<Path>) -> Result<Scan> {
    scan_with(path, StoreOptions::default())
}

/// Like [`scan`], where `options` say how to reach a URL.
pub fn scan_with(path: impl AsRef<Path>, options: StoreOptions) -> Result<Scan> {
    let path = path.as_ref();
    let segy = Segy::open(&Inputs::new(options).at(path))?;
    let columns = sample(&segy)?;
    let guess = Guess::from_columns(&columns)?;
    let mut dimensions = json!({});
    let mut cells = 1u64;
    for (name, field) in guess.template.spatial.iter().zip(&guess.fields) {
        let mut keys = vec![0; segy.traces as usize];
        segy.scan_headers(&mut keys, 1, |trace, header, key| {
            key[0] = segy.line(*field, header, trace)
        })?;
        let lines = Lines::distinct(keys.into_iter());
        cells = cells.saturating_mul(lines.0.len() as u64);
        let byte = if *field == Field::ORDER { json!(null) } else { json!(field.byte) };
        dimensions[name] = json!({
            "byte": byte, "first": lines.0.first(), "last": lines.0.last(),
            "step": lines.step(), "count": lines.0.len(),
        });
    }
    let varying = columns.iter().filter(|column| column.distinct > 1).map(|column| {
        json!({
            "byte": column.field.byte, "name": column.name, "min": column.values.iter().min(),
            "max": column.values.iter().max(), "distinct": column.distinct,
        })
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
        "template": guess.template.name,
        "header": guess.headers().to_string(),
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
        writeln!(f, "  likely      --template {} --header {}", fact("template"), fact("header"))?;
        write!(f, "\n  Fields that vary in the first {SAMPLE} traces:")?;
        for field in self.0["varying_fields"].as_array().into_iter().flatten() {
            let [byte, name, min, max, distinct] =
                ["byte", "name", "min", "max", "distinct"].map(|fact| text(&field[fact]));
            write!(f, "\n  {byte:>5}  {name:<28} {min} to {max} ({distinct} values)")?;
        }
        Ok(())
    }
}
