//! Imaris 5.5 and later: HDF5, with `DataSet/ResolutionLevel 0/TimePoint T/Channel C/Data`.
//!
//! We find the pixels ourselves. The library's reader of these files takes only the first data set,
//! passes over links, ignores fill values and checksums, and decodes a chunk of a large image again
//! for each of its planes.

mod filters;
mod hdf5;
mod info;
mod pixels;
mod slabs;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use ambizarr::internal::input::Input;
use ambizarr::internal::{Advice, parallel};
use ambizarr::{Result, ensure, error};
use hdf5::{Attributes, Group};
use info::{Info, number};
use openreadout_core::FormatReader;
use openreadout_hdf5::ImsReader;
use pixels::Pixels;

use super::source::Source;
use super::vendor::describe_series;
use crate::error::damaged;
use crate::limits::MAX_CHANNELS;
use crate::plane::{Decoder, Plane};
use crate::reading::{Reading, choose_series};
use crate::stack::{Stack, plane_count};

/// How a file of Imaris 2.7 starts.
const OLDEST_SIGNATURE: [u8; 4] = 5_021_964u32.to_be_bytes();

pub(super) fn recognizes(head: &[u8], path: &Path) -> bool {
    ImsReader.sniff(head, path).is_some()
}

pub(super) fn open(path: &Input, reading: &Reading) -> Result<Stack> {
    ensure!(
        Source::open(path)?.read(0, 4)? != OLDEST_SIGNATURE,
        error!(InvalidInput, "is an Imaris 2.7 file").advise("export it as OME-TIFF")
    );
    let root = Group::open(path)?;
    let attributes = root.attributes()?;
    let [data, info] = ["DataSet", "DataSetInfo"].map(|usual| {
        attributes.get(&format!("{usual}DirectoryName")).map_or(usual, String::as_str)
    });
    // The first data set has no number, and the next are `DataSet1` and so on.
    let names = root.names(data)?;
    let mut suffixes: Vec<_> = names.iter().map(|name| &name[data.len()..]).collect();
    suffixes.retain(|suffix| suffix.bytes().all(|byte| byte.is_ascii_digit()));
    suffixes.sort_by_key(|suffix| suffix.len());
    ensure!(
        !suffixes.is_empty(),
        error!(InvalidInput, "has no group `{data}`, and so no image")
            .advise("if it is a scene of spots or surfaces, give the image that they were made on")
    );
    let read = |at: usize| {
        let [data, info] = [data, info].map(|name| format!("{name}{}", suffixes[at]));
        DataSet::read(&child(&root, &data)?, Info::new(root.group(&info)?)?)
    };
    let describe = |at| read(at).map_or_else(|error| error.to_string(), |own| own.describe());
    read(choose_series(suffixes.len(), reading, describe)?)?.into_stack(path)
}

/// The finest level of one image.
struct DataSet {
    info: Info,
    /// Under their time and channel. All have the type and size of the first.
    pixels: BTreeMap<[u64; 2], Arc<Pixels>>,
    first: Arc<Pixels>,
    times: u64,
    channels: u64,
}

impl DataSet {
    fn read(data: &Group, info: Info) -> Result<Self> {
        let level = child(data, "ResolutionLevel 0")?;
        let (mut pixels, mut times, mut channels) = (BTreeMap::new(), 0, 0);
        for (t, time_name) in numbered(&level, "TimePoint")? {
            let time = child(&level, &time_name)?;
            for (c, name) in numbered(&time, "Channel")? {
                parallel::checkpoint()?;
                (times, channels) = (t + 1, channels.max(c + 1));
                let found = read_channel(&child(&time, &name)?, &info.image);
                let found = found.map_err(|error| error.at(format_args!("{time_name}/{name}")))?;
                pixels.extend(found.map(|found| ([t, c], Arc::new(found))));
            }
        }
        let first = pixels.values().next().cloned();
        let first = first.ok_or_else(|| error!(InvalidInput, "holds no image"))?;
        let differs = |own: &Pixels| own.size != first.size || own.data_type != first.data_type;
        if let Some(([t, c], _)) = pixels.iter().find(|(_, own)| differs(own)) {
            let cause =
                format!("TimePoint {t}/Channel {c} has another ImageSize or type than the first");
            return Err(damaged(cause));
        }
        Ok(Self { info, pixels, first, times, channels })
    }

    fn describe(&self) -> String {
        let [z, y, x] = self.first.size;
        let lengths = [self.times, self.channels, z, y, x];
        describe_series(self.info.name(), lengths, &self.first.data_type.to_string())
    }

    fn into_stack(self, path: &Path) -> Result<Stack> {
        let (channels, [depth, height, width]) = (self.channels, self.first.size);
        let dimensions = vec![('t', self.times), ('c', channels), ('z', depth)];
        let count = plane_count(&dimensions)?;
        let mut stack = Stack::new(self.first.data_type.clone(), dimensions, []);
        for (&[t, c], pixels) in &self.pixels {
            for z in (0..depth).filter(|&z| pixels.has_plane(z)) {
                let plane = Plane { height, width, samples: 1, decoder: pixels.clone(), number: z };
                stack.planes.push(((t * channels + c) * depth + z, plane));
            }
        }
        stack.about =
            self.info.metadata(self.times, channels.min(MAX_CHANNELS), self.first.size)?;
        stack.about.name = self.info.name().map(str::to_owned);
        let files = BTreeSet::from_iter(self.pixels.values().map(|own| own.path()));
        stack.about.members =
            files.into_iter().filter(|own| *own != path).map(Into::into).collect();
        let missing = count - stack.planes.len() as u64;
        let notice =
            format!("{missing} of its {count} planes were never written, and stay missing");
        stack.about.notices.extend((missing > 0).then(|| Advice::new(notice)));
        Ok(stack)
    }
}

/// The pixels in a `Channel` group, unless the acquisition stopped before it had any.
fn read_channel(group: &Group, image: &Attributes) -> Result<Option<Pixels>> {
    let Some((file, dataset)) = group.dataset("Data")? else { return Ok(None) };
    let attributes = group.attributes()?;
    let [z, y, x] = ["Z", "Y", "X"].map(|axis| {
        let text = attributes.get(&format!("ImageSize{axis}")).or(image.get(axis));
        let length =
            text.and_then(|text| number(text)).filter(|own| *own >= 1.0 && own.fract() == 0.0);
        let cause = format!("it has no ImageSize{axis} that tells its pixels from their padding");
        length.map(|length| length as u64).ok_or_else(|| damaged(cause))
    });
    Pixels::new(&file, &dataset, [z?, y?, x?]).map(Some)
}

fn child(group: &Group, name: &str) -> Result<Group> {
    group.group(name)?.ok_or_else(|| damaged(format_args!("it has no group `{name}`")))
}

/// The names in a group that are `prefix` and a number, under that number.
fn numbered(group: &Group, prefix: &str) -> Result<BTreeMap<u64, String>> {
    let mut found = BTreeMap::new();
    for name in group.names(prefix)? {
        let number = name[prefix.len()..].trim().parse::<u32>().map(u64::from);
        let is_sound = number.is_ok_and(|number| found.insert(number, name.clone()).is_none());
        ensure!(is_sound, damaged(format_args!("its group `{name}` has no number of its own")));
    }
    Ok(found)
}
