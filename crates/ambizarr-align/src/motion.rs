//! What a match finds.

/// A rotation about (0, 0), then a shift:
/// `Y = y cos + x sin + shift[0]` and `X = x cos - y sin + shift[1]`.
///
/// Whole coordinates are the centres of pixels. The default moves nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Motion {
    /// In full-resolution pixels.
    pub shift: [f64; 2],
    /// In radians, clockwise on a screen whose y points down.
    pub angle: f64,
}

impl Motion {
    /// A motion without rotation.
    pub fn translation(shift: [f64; 2]) -> Self {
        Self { shift, angle: 0.0 }
    }

    /// A rotation that leaves `centre` where it is.
    pub fn rotation(angle: f64, centre: [f64; 2]) -> Self {
        let turned = Self { shift: [0.0; 2], angle }.apply(centre);
        Self { shift: [0, 1].map(|k| centre[k] - turned[k]), angle }
    }

    /// Where a point goes.
    pub fn apply(&self, [y, x]: [f64; 2]) -> [f64; 2] {
        let (sin, cos) = self.angle.sin_cos();
        [y * cos + x * sin + self.shift[0], x * cos - y * sin + self.shift[1]]
    }

    /// This motion, followed by `next`.
    pub fn then(&self, next: &Motion) -> Motion {
        Motion { shift: next.apply(self.shift), angle: self.angle + next.angle }
    }

    /// The motion that undoes this one.
    pub fn inverse(&self) -> Motion {
        Motion::translation(self.shift.map(|d| -d))
            .then(&Motion { shift: [0.0; 2], angle: -self.angle })
    }
}

/// The motions that a section may make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// A shift alone.
    Translation,
    /// A shift and a rotation.
    Rigid,
}

/// Whether a match can be trusted, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quality {
    /// The pictures show the same thing, in one place only.
    Accepted,
    /// A picture has no contrast, or too few pixels.
    Blank,
    /// No place fits better than chance would.
    Weak,
    /// Several places fit about equally, as on a grating or along a straight edge.
    Ambiguous,
    /// Of sections only: one place is likeliest, but chance could explain it. The motion is that
    /// place, which is usually right if the sections are known to be near each other in the stack.
    Doubtful,
}

impl std::fmt::Display for Quality {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Accepted => "matched",
            Self::Blank => "nothing to match",
            Self::Weak => "no match better than chance",
            Self::Ambiguous => "several places match",
            Self::Doubtful => "only a faint match",
        })
    }
}

/// How a picture `b` lies on a picture `a`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match {
    /// Takes a point in `b`'s coordinates to the same thing in `a`'s. The quality says if it holds.
    pub motion: Motion,
    /// The correlation of the band-passed pictures, from 0 to 1, and for sections its mean over all
    /// scales. The quality also weighs the size of the overlap,
    /// so no one score divides good matches from bad ones.
    pub score: f64,
    /// The estimated standard error of the motion, in pixels. Infinite unless accepted.
    pub error: f64,
    /// Of sections only: how far their agreement lies off the middle of their overlap, in shares of
    /// its sides, and along `b`'s axes. It is about 0.25 where only one half fits, as beside a fold.
    pub lean: [f64; 2],
    /// Whether to trust the motion.
    pub quality: Quality,
}

impl Match {
    /// Whether the quality is [`Quality::Accepted`].
    pub fn accepted(&self) -> bool {
        self.quality == Quality::Accepted
    }

    pub(crate) fn rejected(quality: Quality, motion: Motion, score: f64) -> Self {
        Self { motion, score: score.clamp(0.0, 1.0), error: f64::INFINITY, lean: [0.0; 2], quality }
    }
}

pub(crate) fn distance(p: [f64; 2], q: [f64; 2]) -> f64 {
    (p[0] - q[0]).hypot(p[1] - q[1])
}
