//! Arguments that several commands take.

use std::ffi::OsStr;
use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::Path;
use std::str::FromStr;

use ambizarr::{Axis, Compressor, Error, Form, Result, Store, StoreOptions};
use ambizarr_ome::{Blend, Downsample, Layout};
use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Args, Command};

/// How to reach a store.
#[derive(Args)]
pub struct Reading {
    /// Configure an object store, as in endpoint=URL or skip_signature=true; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = Setting, display_order = 901)]
    storage_option: Vec<(String, String)>,
}

/// How to reach a store, and write to it.
#[derive(Args)]
pub struct Writing {
    /// Do not wait for the disk: faster, but a power cut may lose or damage recent writes
    #[arg(long, display_order = 899)]
    no_sync: bool,
    #[command(flatten)]
    pub reading: Reading,
}

impl Reading {
    pub fn options(&self) -> StoreOptions {
        self.storage_option
            .iter()
            .fold(Store::options(), |options, (key, value)| options.storage_option(key, value))
    }

    pub fn open(&self, path: &Path) -> Result<Store> {
        self.options().read_only(true).open(path)
    }
}

impl Writing {
    pub fn open(&self, path: &Path) -> Result<Store> {
        self.reading.options().sync(!self.no_sync).open(path)
    }
}

/// Unlike clap's own parsers, never repeats the value, which may be a secret.
#[derive(Clone)]
struct Setting;

impl TypedValueParser for Setting {
    type Value = (String, String);

    fn parse_ref(
        &self,
        command: &Command,
        _: Option<&Arg>,
        text: &OsStr,
    ) -> Result<Self::Value, clap::Error> {
        let pair = text.to_str().and_then(|text| text.split_once('='));
        pair.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or_else(|| {
            command
                .clone()
                .error(clap::error::ErrorKind::InvalidValue, "--storage-option takes KEY=VALUE")
        })
    }
}

/// A value that parses in any spelling, and whose usual ones a shell can complete.
#[derive(Clone)]
pub struct OneOf<T>(fn() -> Vec<&'static str>, PhantomData<T>);

pub const FORMS: OneOf<Form> = OneOf(Form::names, PhantomData);
pub const BLENDS: OneOf<Blend> = OneOf(Blend::names, PhantomData);
pub const LAYOUTS: OneOf<Layout> = OneOf(Layout::names, PhantomData);
pub const METHODS: OneOf<Downsample> = OneOf(Downsample::names, PhantomData);

impl<T: FromStr<Err = Error> + Clone + Send + Sync + 'static> TypedValueParser for OneOf<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        text: &OsStr,
    ) -> Result<T, clap::Error> {
        str::parse::<T>.parse_ref(command, arg, text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0().into_iter().map(PossibleValue::new)))
    }
}

/// The form that a plain array takes.
#[derive(Args)]
pub struct NewForm {
    /// What a plain array becomes if its lower bound moves: offset-keys, regular-bounded or bounds
    /// [default: bounds]
    #[arg(long, value_parser = FORMS, hide_possible_values = true)]
    pub form: Option<Form>,
}

/// How chunks are compressed.
#[derive(Args)]
pub struct Compression {
    /// none, zstd[:LEVEL], gzip[:LEVEL], blosc[:CNAME[:LEVEL]], or for floats the lossy zfp:TOLERANCE
    #[arg(long, value_name = "CODEC")]
    pub compressor: Option<Compressor>,
}

/// Values separated by commas. An empty text is an empty list.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: FromStr<Err: Display>> FromStr for List<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |item: &str| item.trim().parse().map_err(|cause| format!("`{item}`: {cause}"));
        let items = text.split(',').filter(|_| !text.is_empty());
        items.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

/// Exactly three values, for z, y and x.
pub fn zyx<T: FromStr<Err: Display>>(text: &str) -> Result<[T; 3], String> {
    text.parse::<List<T>>()?
        .0
        .try_into()
        .map_err(|_| "needs three values, for z, y and x".to_owned())
}

pub fn axis(text: &str) -> Result<Axis, String> {
    Ok(text.parse::<usize>().map_or_else(|_| text.into(), Axis::from))
}

pub fn count(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| "needs a number of elements; for a coordinate, use `ambizarr resize`")
}

pub fn bytes(text: &str) -> Result<u64, String> {
    let size = text.parse::<bytesize::ByteSize>().map(|size| size.as_u64());
    size.map_err(|_| "needs a size such as 512MiB or 2GB".to_owned())
}

/// One axis of `--region`.
#[derive(Clone, Copy)]
pub enum Span {
    One(i64),
    Range(Option<i64>, Option<i64>),
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number =
            |text: &str| text.trim().parse().map_err(|_| "must be START:END or one coordinate");
        let end = |text: &str| (!text.trim().is_empty()).then(|| number(text)).transpose();
        match text.split_once(':') {
            Some((start, stop)) => Ok(Self::Range(end(start)?, end(stop)?)),
            None => number(text).map(Self::One),
        }
    }
}

impl Span {
    pub fn sides(self) -> (Option<i64>, Option<i64>) {
        match self {
            Self::One(at) => (Some(at), Some(at.saturating_add(1))),
            Self::Range(start, end) => (start, end),
        }
    }
}
