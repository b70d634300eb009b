//! Where a survey's bins lie on the map: the plane that takes line numbers to coordinates.

/// A bin's inline and crossline, each counted in its step, and its coordinates.
#[derive(Clone, Copy)]
pub(crate) struct Bin {
    pub lines: [f64; 2],
    pub place: [f64; 2],
}

impl Bin {
    /// Coordinates of 0 were never filled in.
    pub fn is_located(&self) -> bool {
        self.place != [0.0; 2] && self.place.iter().all(|own| own.is_finite())
    }
}

/// The plane that fits some bins best.
pub(crate) struct Map {
    centre: Bin,
    /// The way to the next inline, and to the next crossline.
    steps: [[f64; 2]; 2],
    /// The inverse of the lines' covariance.
    precision: [[f64; 2]; 2],
    /// The furthest that one of the bins lies from the plane, or might by rounding.
    scatter: f64,
}

pub(crate) fn distance(from: [f64; 2], to: [f64; 2]) -> f64 {
    (to[0] - from[0]).hypot(to[1] - from[1])
}

fn dot(one: [f64; 2], other: [f64; 2]) -> f64 {
    one[0] * other[0] + one[1] * other[1]
}

/// At most so many numbers below `count`, in order, that fall in step with no row of a grid.
pub(crate) fn spread(count: usize, most: usize) -> Vec<usize> {
    let golden =
        |turn: usize| ((turn as f64 * 0.618_033_988_749_895).fract() * count as f64) as usize;
    let mut some: Vec<_> =
        if count <= most { (0..count).collect() } else { (0..most).map(golden).collect() };
    some.sort_unstable();
    some
}

impl Map {
    /// `None` if the bins lie along one straight line of the grid.
    pub fn fit(bins: &[Bin]) -> Option<Self> {
        let mean = |of: &dyn Fn(&Bin) -> f64| bins.iter().map(of).sum::<f64>() / bins.len() as f64;
        let lines = [0, 1].map(|axis| mean(&|bin| bin.lines[axis]));
        let place = [0, 1].map(|axis| mean(&|bin| bin.place[axis]));
        let with_lines = |of: &dyn Fn(&Bin) -> f64| {
            [0, 1].map(|axis| mean(&|bin| (bin.lines[axis] - lines[axis]) * of(bin)))
        };
        let [[a, b], [_, d]] = [0, 1].map(|axis| with_lines(&|bin| bin.lines[axis] - lines[axis]));
        let determinant = Some(a * d - b * b).filter(|own| *own > 1e-9 * (a * d).max(1e-3))?;
        let precision = [[d, -b], [-b, a]].map(|row| row.map(|own| own / determinant));
        let moments = [0, 1].map(|axis| with_lines(&|bin| bin.place[axis] - place[axis]));
        let steps = precision.map(|row| moments.map(|own| dot(row, own)));
        let map = Self { centre: Bin { lines, place }, steps, precision, scatter: 0.0 };
        let are_whole = bins.iter().flat_map(|bin| bin.place).all(|own| own.fract() == 0.0);
        let rounding = if are_whole { 0.5 } else { map.spacing() / 100.0 };
        let scatter = bins.iter().map(|bin| map.error(bin)).fold(rounding, f64::max);
        Some(Self { scatter, ..map })
    }

    /// The same without the few bins, if any, that lie off a grid which the others share.
    pub fn fit_most(bins: &[Bin]) -> Option<Self> {
        let mut kept = bins.to_vec();
        while let Some(map) = Self::fit(&kept).filter(|_| 4 * kept.len() >= 3 * bins.len()) {
            if map.scatter <= map.spacing() / 2.0 {
                return Some(map);
            }
            let errors = kept.iter().map(|bin| map.error(bin)).enumerate();
            let (worst, _) = errors.max_by(|a, b| a.1.total_cmp(&b.1))?;
            kept.swap_remove(worst);
        }
        Self::fit(bins)
    }

    fn offset(&self, bin: &Bin) -> [f64; 2] {
        [0, 1].map(|axis| bin.lines[axis] - self.centre.lines[axis])
    }

    /// The distance between neighbouring bins, where that is least.
    fn spacing(&self) -> f64 {
        let [one, other] = self.steps.map(|step| distance([0.0; 2], step));
        one.min(other)
    }

    /// How far a bin lies from where the plane puts it.
    pub fn error(&self, bin: &Bin) -> f64 {
        let along = |axis: usize| dot(self.offset(bin), self.steps.map(|step| step[axis]));
        distance([0, 1].map(|axis| self.centre.place[axis] + along(axis)), bin.place)
    }

    /// Whether a bin is within half a bin of its place. The further it lies from the bins that were
    /// fitted, the more their scatter counts.
    pub fn holds(&self, bin: &Bin) -> bool {
        let offset = self.offset(bin);
        let deviations = dot(offset, self.precision.map(|row| dot(row, offset))).sqrt();
        self.error(bin) <= self.spacing() / 2.0 + 2.0 * self.scatter * (1.0 + deviations)
    }

    /// Whether it is like a survey's: regular, with lines that cross at about a right angle.
    pub fn is_a_grid(&self) -> bool {
        let [one, other] = self.steps;
        let cosine = dot(one, other) / (dot(one, one) * dot(other, other)).sqrt();
        self.scatter <= self.spacing() && cosine.abs() < 0.5
    }
}
