//! Stitches tiles, aligns sections, and evens out their brightness.
//!
//! This is the arithmetic alone: it reads no files and starts no threads, and the same input gives
//! the same result. Pairs are `[y, x]`. A [`Picture`] knows which [`Window`] of its tile or section
//! it shows and how far it was reduced, so every place and [`Motion`] is in full-resolution pixels.
//!
//! | To | Call |
//! |---|---|
//! | stitch | [`overlap_windows`] and [`match_tiles`] for each pair, then [`place_tiles`] |
//! | align | a [`Reducer`] with [`section_factor`] for each section, then [`match_sections`] |
//! | align beside a fold | [`match_halves`], or [`match_side`] where the side is known |
//! | align large sections exactly | then [`patch_windows`] and [`refine_sections`] |
//! | even out tiles | [`Overlap::measure`] for each pair, then [`even_tiles`] |
//! | even out sections | [`Levels::of`] and [`Levels::onto`], where both have [`structure`] |

mod fft;
mod filter;
mod graph;
mod intensity;
mod layout;
mod motion;
mod picture;
mod refine;
mod search;
mod sections;
mod shading;
mod tiles;

pub use intensity::{Intensity, Levels, Overlap, even_tiles, structure};
pub use layout::{Arrangement, Link, place_tiles};
pub use motion::{Match, Model, Motion, Quality};
pub use picture::{Picture, Reducer, Window};
pub use sections::{
    match_halves, match_sections, match_side, patch_windows, refine_sections, section_factor,
};
pub use tiles::{match_tiles, overlap_windows};
