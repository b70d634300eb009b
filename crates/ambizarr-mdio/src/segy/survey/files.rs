//! The files of one import, and what they must have in common.

use std::fmt::Display;

use ambizarr::internal::input::Inputs;
use ambizarr::{Remedy, Result, ensure, error};

use crate::segy::coordinates::{Measure, UNIT};
use crate::segy::file::{Segy, Stated};
use crate::segy::geometry::Geometry;

/// The files of one import. Their traces are numbered through.
pub(crate) struct Survey {
    pub files: Vec<Segy>,
    /// The number of each file's first trace.
    starts: Vec<u32>,
    pub traces: u32,
}

impl Survey {
    pub fn open(paths: &[std::path::PathBuf], inputs: &Inputs, stated: Stated) -> Result<Self> {
        let files: Vec<_> =
            paths.iter().map(|path| Segy::open(&inputs.at(path), stated)).collect::<Result<_>>()?;
        let first = files.first().ok_or_else(|| error!(InvalidInput, "no SEG-Y file was given"))?;
        let (mut starts, mut traces) = (Vec::new(), 0);
        for file in &files {
            ensure!(
                file.extensions == first.extensions,
                InvalidInput,
                "{}: has {} further headers a trace, but {} has {}",
                file.path.display(),
                file.extensions,
                first.path.display(),
                first.extensions
            );
            starts.push(traces as u32);
            traces += file.traces;
            ensure!(
                traces < i32::MAX as u64,
                error!(InvalidInput, "one import takes under 2^31 traces")
                    .suggest("import the files in turn, with {}", [Remedy::switch("add")])
            );
        }
        let survey = Self { files, starts, traces: traces as u32 };
        if let Some((unit, file)) = survey.files.iter().find_map(|file| Some((file.unit()?, file)))
        {
            survey.check_unit(unit, file.path.display())?;
        }
        Ok(survey)
    }

    /// Refuses a file whose coordinates are in another unit than those of `other`.
    pub fn check_unit(&self, unit: &str, other: impl Display) -> Result<()> {
        for file in &self.files {
            let own = file.unit().unwrap_or(unit);
            ensure!(
                own == unit,
                InvalidInput,
                "{}: has its coordinates in {own}, but {other} in {unit}; convert them, or \
                 correct the code at byte 3255",
                file.path.display()
            );
        }
        Ok(())
    }

    /// A trace's file, and its number there.
    pub fn find(&self, trace: u32) -> (usize, u64) {
        let file = self.starts.partition_point(|&start| start <= trace) - 1;
        (file, (trace - self.starts[file]).into())
    }

    pub fn describe(&self, trace: u32) -> String {
        let (file, trace) = self.find(trace);
        format!("trace {} of {}", trace + 1, self.files[file].path.display())
    }

    /// Each file, and the number of its first trace.
    pub fn numbered(&self) -> impl Iterator<Item = (&Segy, u32)> {
        self.files.iter().zip(self.starts.iter().copied())
    }

    /// Whether the coordinates that a geometry uses are lengths or angles.
    pub fn measure(&self, geometry: &Geometry) -> Measure {
        Measure::of(&self.files[0], &geometry.headers, |name| geometry.template.uses(name))
    }

    /// Refuses a mix of lengths and angles, between the files or, as `is_mixed` says, within one.
    pub fn check_one_measure(&self, geometry: &Geometry, is_mixed: bool) -> Result<()> {
        let own = |file| Measure::of(file, &geometry.headers, |name| geometry.template.uses(name));
        let other = self.files.iter().find(|file| own(file) != self.measure(geometry));
        let is_moved = geometry.headers.standard("coordinate_unit") != Some(UNIT);
        ensure!(
            other.is_none() && (is_moved || !is_mixed),
            error!(
                InvalidInput,
                "{}: bytes 89 and 90 make some traces' coordinates lengths, and others' angles",
                other.unwrap_or(&self.files[0]).path.display()
            )
            .suggest(
                "correct them, or if they mean something else, give {}",
                [Remedy::value("header", "coordinate_unit=none")]
            )
        );
        Ok(())
    }

    /// Refuses fields that have no place, or whose place the files lack.
    pub fn check_fields(&self, geometry: &Geometry) -> Result<()> {
        let (template, first) = (&geometry.template, &self.files[0]);
        for name in &geometry.headers.ignored {
            let is_known = geometry.headers.field(name).is_ok() || template.uses(name);
            let why = match (is_known, template.axis(name)) {
                (false, _) => "is no field of the trace header",
                (true, Some(_)) => "is a dimension",
                (true, None) => continue,
            };
            return Err(error!(InvalidInput, "`{name}` {why}, so it cannot be `none`")
                .suggest("check {}", [Remedy::option("header")]));
        }
        let has_a_place = |name: &&str| geometry.source(name).is_ok();
        let missing: Vec<_> = template
            .spatial
            .iter()
            .chain(&template.coordinates)
            .map(|own| own.name)
            .filter(|name| !has_a_place(name))
            .collect();
        ensure!(
            missing.is_empty(),
            error!(
                InvalidInput,
                "{} needs `{}`, for which the standard has no bytes",
                template.name,
                missing.join("`, `")
            )
            .suggest("give {}", [Remedy::value("header", missing.join("=BYTE,") + "=BYTE")])
        );
        match geometry.headers.by_name.iter().find(|(_, field)| field.byte > first.headers_bytes())
        {
            Some((name, field)) => Err(error!(
                InvalidInput,
                "{}: has {} bytes of headers a trace, so `{name}` cannot be at {}",
                first.path.display(),
                first.headers_bytes(),
                field.byte
            )),
            None => Ok(()),
        }
    }
}
