//! The one pass over all trace headers: each trace's lines, whether it is live, and its times.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use ambizarr::internal::parallel::lock;
use ambizarr::{Error, Remedy, Result, ensure, error};

use super::files::Survey;
use super::lines::key_of_real;
use crate::segy::coordinates::{Coordinate, unit_code};
use crate::segy::field::Field;
use crate::segy::file::Segy;
use crate::segy::geometry::Geometry;
use crate::segy::templates::TRACE;
use crate::segy::time::{MAX_SAMPLES, TimeAxis};
use crate::segy::trace_header::{Role, TraceFields};

/// The bits of a live trace's delay, interval and weighting factor.
type Timing = [u64; 3];

#[derive(Default)]
pub(crate) struct Census {
    total: u32,
    /// The traces that get no cell, in order.
    left_out: Vec<u32>,
    /// The dead traces that keep a cell, in order.
    pub dead: Vec<u32>,
    /// How many traces are dead, and how many auxiliary.
    pub not_live: [usize; 2],
    /// Each timing that occurs in a file, after the first trace that has it.
    timings: Vec<(u32, Timing)>,
}

/// What the threads find in one file.
#[derive(Default)]
struct Findings {
    not_live: Mutex<Vec<(u32, Role)>>,
    timings: Mutex<BTreeMap<Timing, u32>>,
    units_vary: AtomicBool,
}

impl Census {
    /// Also gives the lines of each trace that gets a cell, and says which dimensions have the keys
    /// of real numbers. Dead traces get a cell only `with_dead`, and only one that they have alone.
    pub fn take(
        survey: &Survey,
        geometry: &Geometry,
        with_dead: bool,
    ) -> Result<(Self, Vec<i64>, Vec<bool>)> {
        let spatial = &geometry.template.spatial;
        let fields: Vec<_> =
            spatial.iter().map(|own| geometry.source(own.name)).collect::<Result<_>>()?;
        let finer = |file: &Segy, axis: usize| {
            Coordinate::finer(spatial[axis].name, fields[axis]?, file, &geometry.headers)
        };
        let is_real = |axis: usize| {
            fields[axis].is_some_and(Field::is_float)
                || survey.files.iter().any(|file| finer(file, axis).is_some())
        };
        let (rank, are_real) = (fields.len(), Vec::from_iter((0..fields.len()).map(is_real)));
        let mut census = Self { total: survey.traces, ..Self::default() };
        let (mut values, mut not_live) = (vec![0; survey.traces as usize * rank], Vec::new());
        for (file, start) in survey.numbered() {
            let own = &mut values[start as usize * rank..][..file.traces as usize * rank];
            let (finer, little) = (
                Vec::from_iter((0..rank).map(|axis| finer(file, axis))),
                file.format.little_endian,
            );
            let found = read(file, start, geometry, own, |trace, header, keys| {
                for (axis, key) in keys.iter_mut().enumerate() {
                    *key = match (fields[axis], finer[axis]) {
                        (None, _) => 1,
                        (Some(Field::ORDER), _) => i64::from(trace) + 1,
                        (_, Some(finer)) => key_of_real(finer.read(header)),
                        (Some(field), _) if are_real[axis] => {
                            key_of_real(field.number(header, little))
                        }
                        (Some(field), _) => field.get(header, little),
                    };
                }
            })?;
            survey.check_one_measure(geometry, found.units_vary.into_inner())?;
            not_live.append(&mut lock(&found.not_live));
            census.timings.extend(lock(&found.timings).iter().map(|(own, trace)| (*trace, *own)));
        }
        ensure!(
            not_live.len() < survey.traces as usize,
            error!(
                InvalidInput,
                "{}: bytes 29 and 30 mark every trace as dead or auxiliary",
                survey.files[0].path.display()
            )
            .suggest("to take them as live, give {}", [ignoring("trace_id_code")])
        );
        census.timings.sort_unstable();
        let with_dead = with_dead && geometry.template.axis(TRACE).is_none();
        census.set_aside(not_live, with_dead, &mut values, rank);
        Ok((census, values, are_real))
    }

    /// Takes the rows of the traces that get no cell out of `values`.
    fn set_aside(
        &mut self,
        mut not_live: Vec<(u32, Role)>,
        with_dead: bool,
        values: &mut Vec<i64>,
        rank: usize,
    ) {
        if not_live.is_empty() {
            return;
        }
        not_live.sort_unstable();
        let row = |trace: u32| &values[trace as usize * rank..][..rank];
        let is_live = |trace: &u32| not_live.binary_search_by_key(trace, |own| own.0).is_err();
        let dead = not_live.iter().filter(|(_, role)| with_dead && *role == Role::Dead);
        let mut free: HashSet<_> = dead.map(|&(trace, _)| row(trace)).collect();
        // A dead trace often has zeros for its lines, which are no place unless a live one has them.
        let mut has_zero = vec![false; rank];
        for lines in (0..self.total).filter(is_live).map(row) {
            free.remove(lines);
            has_zero.iter_mut().zip(lines).for_each(|(has, &line)| *has |= line == 0);
        }
        for &(trace, role) in &not_live {
            self.not_live[usize::from(role == Role::Auxiliary)] += 1;
            let is_placed = row(trace).iter().zip(&has_zero).all(|(&line, &has)| line != 0 || has);
            match role == Role::Dead && is_placed && free.remove(row(trace)) {
                true => self.dead.push(trace),
                false => self.left_out.push(trace),
            }
        }
        for (to, from) in self.traces().enumerate() {
            values.copy_within(from as usize * rank..(from as usize + 1) * rank, to * rank);
        }
        values.truncate((self.total as usize - self.left_out.len()) * rank);
    }

    /// The trace of each row of lines.
    pub fn traces(&self) -> impl Iterator<Item = u32> {
        let mut left_out = self.left_out.iter().peekable();
        (0..self.total).filter(move |trace| left_out.next_if_eq(&trace).is_none())
    }

    pub fn live(&self) -> u64 {
        u64::from(self.total) - self.not_live.iter().sum::<usize>() as u64
    }

    /// The axis that covers all live traces. Refuses traces that cannot share one.
    pub fn time(&self, survey: &Survey) -> Result<TimeAxis> {
        let (mut axis, mut weights) = (None::<TimeAxis>, None);
        // A wrong interval would put true delays off the grid, so intervals are checked first.
        let interval_of = |&(trace, timing): &(u32, Timing)| {
            agreed_interval(&survey.files[survey.find(trace).0], f64::from_bits(timing[1]))
                .map_err(|error| error.at(survey.describe(trace)))
        };
        let intervals: Vec<f64> = self.timings.iter().map(interval_of).collect::<Result<_>>()?;
        for (&(trace, timing), interval) in self.timings.iter().zip(intervals) {
            let [start, _, weight] = timing.map(f64::from_bits);
            let (file, name) = (&survey.files[survey.find(trace).0], || survey.describe(trace));
            ensure!(
                start.is_finite(),
                error!(
                    InvalidInput,
                    "{}: bytes 215 and 216 scale its delay, but hold no power of ten",
                    name()
                )
                .suggest("if they mean something else, give {}", [ignoring("times_scalar")])
            );
            ensure!(
                !file.format.is_integer() || *weights.get_or_insert(weight) == weight,
                error!(
                    InvalidInput,
                    "{}: bytes 169 and 170 weight its integers by 2^{}, unlike those of earlier traces",
                    name(),
                    0.0 - weight
                )
                .suggest("to store them unweighted, give {}", [ignoring("trace_weighting_factor")])
            );
            let own = TimeAxis { start, interval, samples: file.samples };
            let so_far = axis.unwrap_or(own);
            ensure!(
                so_far.interval == interval,
                InvalidInput,
                "{}: has a sample every {interval} us, but earlier traces every {} us; resample \
                 them, or import them apart",
                name(),
                so_far.interval
            );
            axis = so_far.cover(own).filter(|axis| axis.samples <= MAX_SAMPLES);
            ensure!(
                axis.is_some(),
                error!(
                    InvalidInput,
                    "{}: its delay of {start} ms is off the grid of earlier traces, which have a \
                     sample every {interval} us from {} ms, or 2^24 samples away",
                    name(),
                    so_far.start
                )
                .suggest(
                    "resample the traces, or if bytes 109 and 110 hold no delay, give {}",
                    [ignoring("delay_recording_time")]
                )
            );
        }
        Ok(axis.unwrap_or_default())
    }
}

/// The option that has a standard field ignored.
pub(crate) fn ignoring(name: &str) -> Remedy {
    Remedy::value("header", format_args!("{name}=none"))
}

/// The file's interval, unless a trace that `stated` one says otherwise.
fn agreed_interval(file: &Segy, stated: f64) -> Result<f64> {
    let refuse = |error: Error, example: f64| {
        let example = Remedy::value("interval", format_args!("{}ms", example / 1000.0));
        error.suggest("give the true one, as in {}", [example])
    };
    let Some(interval) = file.interval.or((stated > 0.0).then_some(stated)) else {
        let error = error!(InvalidInput, "gives no sample interval, nor does the binary header");
        return Err(refuse(error, 4000.0));
    };
    // Two bytes hold only whole microseconds, up to 65535.
    let is_rounded =
        stated.fract() == 0.0 && ((stated - interval).abs() < 1.0 || interval > 65535.0);
    if file.stated.interval.is_some() || stated == 0.0 || stated == interval || is_rounded {
        return Ok(interval);
    }
    let error =
        error!(InvalidInput, "gives a sample interval of {stated} us, but the file {interval} us");
    Err(refuse(error, stated))
}

/// Checks each header of a file, and has `place` fill that trace's row of `values`.
fn read(
    file: &Segy,
    start: u32,
    geometry: &Geometry,
    values: &mut [i64],
    place: impl Fn(u32, &[u8], &mut [i64]) + Sync,
) -> Result<Findings> {
    let (fields, first) = (file.trace_fields(&geometry.headers), &file.first_header[..]);
    let timing = |header: &[u8]| {
        let weight = fields.number(fields.weight.filter(|_| file.format.is_integer()), header);
        [fields.delay(header), fields.interval(header), weight].map(f64::to_bits)
    };
    let (usual, little) = (timing(first), file.format.little_endian);
    let is_angular = (2..=4).contains(&unit_code(&file.live_header, little));
    let (found, first_usual, misplaced) =
        (Findings::default(), AtomicU64::new(u64::MAX), AtomicU64::new(u64::MAX));
    let note = |least: &AtomicU64, trace: u64| {
        if trace < least.load(Relaxed) {
            least.fetch_min(trace, Relaxed);
        }
    };
    let is_checked = !is_blank(first) && fields.states_its_length();
    file.scan_headers(values, geometry.template.spatial.len(), |number, header, keys| {
        let (trace, header) = (start + number as u32, file.trusted(&fields, header));
        place(trace, header, keys);
        if is_checked && !is_in_place(file, &fields, header) {
            return note(&misplaced, number);
        }
        match (fields.role(header), timing(header)) {
            (Role::Live, own) if own == usual => note(&first_usual, trace.into()),
            (Role::Live, own) => {
                let mut timings = lock(&found.timings);
                let earliest = timings.entry(own).or_insert(trace);
                *earliest = trace.min(*earliest);
            }
            (role, _) => return lock(&found.not_live).push((trace, role)),
        }
        if matches!((unit_code(header, little), is_angular), (1, true) | (2..=4, false)) {
            found.units_vary.store(true, Relaxed);
        }
    })?;
    if let Ok(trace) = u32::try_from(first_usual.into_inner()) {
        lock(&found.timings).insert(usual, trace);
    }
    match misplaced.into_inner() {
        u64::MAX => Ok(found),
        trace => Err(error!(
            InvalidInput,
            "{}: where {} samples of {} put trace {}, its header is blank or gives another \
             length: the traces differ in length, or the file header is wrong",
            file.path.display(),
            file.samples,
            file.format.name(),
            trace + 1
        )
        .suggest(
            "pad them to one length, or check {}, or if bytes 115 and 116 hold no length, give {}",
            [Remedy::option("sample_format"), ignoring("samples_per_trace")],
        )),
    }
}

pub(crate) fn is_blank(header: &[u8]) -> bool {
    header.iter().all(|&byte| byte == 0)
}

/// Whether a header bears out the length of the traces. A wrong count that all traces share is
/// what is left when a file has been cut in time, and still shows that each header is in its place.
fn is_in_place(file: &Segy, fields: &TraceFields, header: &[u8]) -> bool {
    let (count, first) = (fields.samples(header), fields.samples(&file.first_header));
    let has_its_length = match count {
        0 => first == 0 || !is_blank(header),
        _ => count == first || first == 0 && count == file.samples,
    };
    has_its_length && [0, file.extensions].contains(&fields.extensions(header))
}

impl Segy {
    /// A trace's headers, or blank ones if they hold anything at all, in a file that began with blank
    /// ones. Writers that set no trace header leave such files.
    pub fn trusted<'h>(&'h self, fields: &TraceFields, headers: &'h [u8]) -> &'h [u8] {
        let is_junk =
            ![0, self.samples].contains(&fields.samples(headers)) && is_blank(&self.first_header);
        if is_junk { &self.first_header } else { headers }
    }
}
