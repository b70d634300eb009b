//! The variable `segy_file_header`, whose attributes hold what surrounds the traces.
//!
//! `textHeader` and `binaryHeader` are mdio-python's. Our record beside them has the exact bytes.

use ambizarr::internal::record;
use ambizarr::{JsonObject, Result, error};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field::{EXTENDED_TEXTS, Field, binary_fields};
use super::file::{
    FORMAT, HEADER_BYTES, INTERVAL, PRECISE_INTERVAL, Segy, TEXT_BYTES, revision, short_interval,
};
use super::header_fields::HeaderFields;
use super::samples::Format;
use super::text;
use super::time::TimeAxis;
use crate::Dataset;
use crate::names::{FILE_HEADER, FILE_RECORD};

/// Version 1 never has `isLossy`. Version 3 brought `interval`, and the variable `trace_extent`.
const LATEST: u64 = 3;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OriginalBytes {
    little_endian: bool,
    /// As `--header` takes them.
    headers: String,
    samples: usize,
    delay: f64,
    /// In microseconds.
    interval: Option<f64>,
    /// Whether the samples were compressed with loss.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_lossy: bool,
    /// In base64.
    prologue: String,
    epilogue: String,
}

/// What an export writes around the traces.
pub(crate) struct FileHeader {
    pub prologue: Vec<u8>,
    pub epilogue: Vec<u8>,
    pub format: Format,
    /// `None` if another tool made the dataset.
    pub headers: Option<HeaderFields>,
    pub is_lossy: bool,
    /// The length of the imported traces, if that is known.
    pub samples: Option<usize>,
    /// What the vertical axis called their first sample.
    pub delay: Option<f64>,
    /// In microseconds, if it is on record.
    pub interval: Option<f64>,
}

fn text_header(prologue: &[u8]) -> String {
    let text = text::decode(&prologue[..TEXT_BYTES]);
    (0..40).map(|line| &text[line * 80..][..80]).collect::<Vec<_>>().join("\n")
}

/// The variable's attributes, for a dataset whose first file is `segy`.
pub(super) fn attributes(
    segy: &Segy,
    headers: &HeaderFields,
    time: TimeAxis,
    is_lossy: bool,
) -> JsonObject {
    let little_endian = segy.format.little_endian;
    let mut binary: Value = binary_fields()
        .map(|(name, field)| (name, field.get(&segy.prologue, little_endian)))
        .collect();
    binary["samples_per_trace"] = time.samples.into();
    (binary["segy_revision_major"], binary["segy_revision_minor"]) =
        (segy.revision.0.into(), segy.revision.1.into());
    let [prologue, epilogue] =
        [&segy.prologue, &segy.epilogue].map(|bytes| BASE64_STANDARD.encode(bytes));
    let record = OriginalBytes {
        little_endian,
        headers: headers.to_string(),
        samples: segy.samples,
        delay: time.start,
        interval: Some(time.interval),
        is_lossy,
        prologue,
        epilogue,
    };
    let members = [
        ("textHeader", text_header(&segy.prologue).into()),
        ("binaryHeader", binary),
        (FILE_RECORD, record::print_as(LATEST, record)),
    ];
    members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

impl FileHeader {
    /// What another tool's `axis` calls the first sample of a trace that has this `delay`. It counts
    /// from 0, as mdio-python's does, unless it starts at that delay.
    pub fn first_label(&self, axis: TimeAxis, delay: f64) -> f64 {
        self.delay.unwrap_or(if delay == axis.start { delay } else { 0.0 })
    }

    pub fn set_format(&mut self, code: u16) {
        self.format.code = code;
        FORMAT.set(&mut self.prologue, code.into(), self.format.little_endian);
    }

    /// States an interval. One that two bytes cannot hold makes the file one of revision 2.
    pub fn set_interval(&mut self, interval: f64) {
        let (header, little_endian) = (&mut self.prologue, self.format.little_endian);
        INTERVAL.set(header, short_interval(interval), little_endian);
        if short_interval(interval) as f64 == interval {
            return;
        }
        if revision(header).0 < 2 {
            // These bytes were free, and now have a meaning.
            header[3260..3300].fill(0);
            header[3500..3532].fill(0);
            header[3500] = 2;
            let texts = (header.len() - HEADER_BYTES) / TEXT_BYTES;
            let (byte_order, is_fixed_length) = (Field::new(3297, 4), Field::new(3503, 2));
            byte_order.set(header, 0x0102_0304, little_endian);
            is_fixed_length.set(header, 1, little_endian);
            EXTENDED_TEXTS.set(header, texts as i64, little_endian);
        }
        PRECISE_INTERVAL.set(header, interval.to_bits() as i64, little_endian);
    }

    /// What has been edited in `textHeader` or `binaryHeader` overrules the record. A dataset with
    /// neither gets blank headers and IEEE samples.
    pub fn of(dataset: &Dataset) -> Result<Self> {
        let attributes = Value::Object(
            dataset.variable(FILE_HEADER).map(|array| array.attributes()).unwrap_or_default(),
        );
        let damaged = || {
            error!(
                Corrupt,
                "{}/{FILE_HEADER}: its attribute `{FILE_RECORD}` is damaged",
                dataset.store()
            )
        };
        let record = attributes
            .get(FILE_RECORD)
            .map(|stored| record::parse_up_to::<OriginalBytes>(LATEST, FILE_RECORD, stored));
        let record = record
            .transpose()
            .map_err(|error| error.at(format_args!("{}/{FILE_HEADER}", dataset.store())));
        let (record, binary) = (record?, &attributes["binaryHeader"]);
        let decode = |text: &str| BASE64_STANDARD.decode(text).map_err(|_| damaged());
        let (mut prologue, epilogue, little_endian) = match &record {
            Some(record) => {
                (decode(&record.prologue)?, decode(&record.epilogue)?, record.little_endian)
            }
            None => {
                ([text::encode(""), vec![0; HEADER_BYTES - TEXT_BYTES]].concat(), Vec::new(), false)
            }
        };
        if prologue.len() < HEADER_BYTES {
            return Err(damaged());
        }
        if let Some(edited) =
            attributes["textHeader"].as_str().filter(|text| *text != text_header(&prologue))
        {
            prologue[..TEXT_BYTES].copy_from_slice(&text::encode(edited));
        }
        let is_structural =
            |name| matches!(name, "num_extended_text_headers" | "samples_per_trace");
        for (name, field) in binary_fields().filter(|&(name, _)| !is_structural(name)) {
            binary[name].as_i64().inspect(|&value| field.set(&mut prologue, value, little_endian));
        }
        if record.is_none() {
            prologue[3500] = binary["segy_revision_major"].as_u64().unwrap_or(1) as u8;
            prologue[3501] = binary["segy_revision_minor"].as_u64().unwrap_or(0) as u8;
        }
        let stated = Format::new(FORMAT.unsigned(&prologue, little_endian) as u16, little_endian);
        let format = stated.unwrap_or(Format { code: 5, little_endian });
        FORMAT.set(&mut prologue, format.code.into(), little_endian);
        let headers =
            record.as_ref().map(|record| HeaderFields::recorded(&record.headers)).transpose()?;
        Ok(Self {
            is_lossy: record.as_ref().is_some_and(|record| record.is_lossy),
            prologue,
            epilogue,
            format,
            headers,
            interval: record.as_ref().and_then(|record| record.interval),
            // mdio-python counts from 0, whatever the delay.
            delay: record.as_ref().map(|record| record.delay).or(binary.is_object().then_some(0.0)),
            samples: record
                .map(|record| record.samples)
                .or(binary["samples_per_trace"].as_u64().map(|count| count as usize)),
        })
    }
}
