//! Gatan's DM3 and DM4. The library decodes them; here each dimension's unit says what it is.

use std::path::Path;

use ambizarr::internal::input::Input;
use ambizarr::{Remedy, Result, ensure, error};
use openreadout_core::model::Severity;
use serde_json::Value;

use super::vendor::{Chosen, Vendor, failed, taken_as_sections, time_step};
use crate::error::damaged;
use crate::limits::MAX_CHANNELS;
use crate::reading::Reading;
use crate::stack::Stack;
use crate::units::{convert, length_unit, seconds};

// A colour pixel's bytes are blue, green, red and alpha, as RosettaSciIO and ImageJ read them.
static DM: Vendor =
    Vendor { reader: &openreadout_em::DmReader, is_tiled: false, is_blue_first: true };

pub(super) fn recognizes(head: &[u8], path: &Path) -> bool {
    DM.reader.sniff(head, path).is_some()
}

pub(super) fn open(path: &Input, reading: &Reading) -> Result<Stack> {
    let mut dataset = DM.dataset(path)?;
    // The warnings are of lengths that are redundant, and that writers count in different ways.
    let findings = dataset.check().map_err(failed)?.findings;
    if let Some(fault) = findings.iter().find(|own| matches!(own.severity, Severity::Error)) {
        return Err(damaged(&fault.message));
    }
    let chosen = Chosen::new(dataset, reading)?;
    let image = &chosen.image;
    let extra = |name: &str| image.extra.get(name).unwrap_or(&Value::Null);
    let kind = extra("data_type").as_str().unwrap_or_default();
    ensure!(
        !["rgb", "unknown"].contains(&kind) && !kind.contains("complex"),
        error!(InvalidInput, "has the DataType `{kind}`, which is unsupported")
            .advise("change it to a real or an integer type in DigitalMicrograph")
    );
    let mut stack = DM.stack(path, &chosen)?;
    let (size, mut thickness) = (&image.physical_size, None);
    let lengths: Vec<_> =
        extra("dimensions").as_array().into_iter().flatten().filter_map(Value::as_u64).collect();
    let stacked: Vec<_> = (2..lengths.len()).filter(|&at| lengths[at] > 1).collect();
    if !extra("spectral_axis").is_null() {
        ensure!(
            u64::from(image.size_c) <= MAX_CHANNELS || reading.axes.is_some(),
            error!(InvalidInput, "has spectra of {} bins, too many for channels", image.size_c)
                .suggest("{} makes them sections", [Remedy::value("axes", "zyx")])
        );
    } else if let [at] = stacked[..] {
        let calibration = &extra("calibrations")[at];
        let (scale, unit) = (calibration["scale"].as_f64(), calibration["units"].as_str());
        let unit = unit.filter(|unit| !unit.is_empty()).unwrap_or("none");
        let mut axis = 'z';
        if length_unit(unit).is_some() {
            thickness = scale.map(|scale| convert(scale, unit, "micrometer"));
        } else if let Some(each) = seconds(unit) {
            (axis, stack.about.time_step) = ('t', time_step(scale.map(|own| own * each), &[]));
        } else {
            stack.about.notices.extend(taken_as_sections(lengths[at], reading));
        }
        let [depth, times] = if axis == 'z' { [lengths[at], 1] } else { [1, lengths[at]] };
        stack.dimensions = vec![('t', times), ('z', depth), ('c', 1)];
    } else if stacked.len() > 1 {
        // As in 4D-STEM, where they are the rows and columns of the scan.
        stack.dimensions = stacked.iter().rev().map(|&at| ('?', lengths[at])).collect();
    }
    // Rows that are not a length apart, as in a line scan over time, must not take the size of x.
    if size.x.is_some() && (size.y.is_some() || image.size_y == 1) {
        stack.about.measure([thickness, size.y, size.x], "micrometer");
        // A dimension's Origin is the index at which its coordinate is 0.
        let position = |at: usize, step: Option<f64>| {
            Some(-extra("calibrations")[at]["origin"].as_f64()? * step?)
        };
        let z = stacked.first().and_then(|&at| position(at, thickness));
        // A line of spectra has its bins first, and then x.
        let x = usize::from(extra("spectral_axis")["dimension"] == 0);
        stack.about.locate([z, position(1, size.y), position(x, size.x)], "micrometer");
    }
    Ok(stack)
}
