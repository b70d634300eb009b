//! Giving each image its coordinates.

use std::collections::{BTreeMap, HashMap};

use ambizarr::internal::Advice;
use ambizarr::{Remedy, Result, ensure, error};
use ambizarr_image::Image;

use super::layouts::Channel;
use super::names::{Fields, Guess, Named, commonest_kind, guess};
use super::run::Run;
use super::tile::{File, Tile};
use crate::placement::Placement;

/// The tiles of some files, and the axes that they call for.
#[derive(Default)]
pub(super) struct Tiles {
    pub tiles: Vec<Tile>,
    pub has_times: bool,
    pub has_channels: bool,
    /// Whether names or rows give channels, so that more may come.
    pub names_channels: bool,
    /// Whether they give z, so that more sections may come.
    pub names_sections: bool,
}

/// Where a file's first element goes.
pub(super) struct Start<'f> {
    pub file: &'f File,
    t: Option<i64>,
    pub c: Option<Channel>,
    z: Option<i64>,
    placement: Placement,
}

impl File {
    pub fn named(&self) -> Named<'_> {
        let image = &self.opened.image;
        let is_old_kind = ambizarr_image::formats::stem(&self.source.name).is_some_and(|stem| {
            ["png", "tif", "tiff", "btf", "tf8", "jpg", "jpeg", "npy"]
                .contains(&self.source.name[stem.len() + 1..].to_lowercase().as_str())
        });
        let is_whole = image.times > 1
            || !image.about.members.is_empty()
            || (!is_old_kind
                && (image.depth > 1 || image.channels > 1 || self.opened.input.is_dir()));
        Named { name: &self.source.name, is_a_stack: image.depth > 1, is_whole }
    }
}

impl Run<'_> {
    pub fn place(&mut self, files: &[File]) -> Result<Tiles> {
        self.settle_pattern(files)?;
        let mut starts = Vec::new();
        for file in files {
            let start = self.start_of(file);
            starts.extend(self.skip_if_watching(&file.source.path, start)?);
        }
        let channels = self.number_channels(&starts)?;
        let numbers = self.number_in_order(&starts, &channels)?;
        let mut found = Tiles::default();
        for ((start, channel), number) in starts.iter().zip(channels).zip(numbers) {
            let File { source, opened } = start.file;
            if self.has_failed(&source.path) {
                continue;
            }
            let table = self.table.as_ref().map(|table| table.id);
            let tiles = number.and_then(|z| {
                self.check_kind(start, &opened.image)?;
                opened.tiles(source, [start.t.unwrap_or(0), z], channel, start.placement, table)
            });
            found.tiles.extend(self.skip_if_watching(&source.path, tiles)?.into_iter().flatten());
            found.has_times |= start.t.is_some() || opened.image.has_times;
            found.names_channels |= start.c.is_some();
            found.has_channels |= start.c.is_some() || opened.image.has_channels;
            found.names_sections |= start.z.is_some() || self.naming.sequence.is_some();
        }
        self.note_bit_depths(files);
        self.note_hidden(&found.tiles)?;
        Ok(found)
    }

    /// Finds the pattern that the names share, unless something else says where files go.
    fn settle_pattern(&mut self, files: &[File]) -> Result<()> {
        if self.table.is_some() || files.is_empty() {
            return Ok(());
        }
        if self.naming.matcher.is_none() && self.naming.sequence.is_none() {
            let named = files.iter().map(File::named);
            let named = if self.ingest.watches { commonest_kind(named) } else { named.collect() };
            match guess(&named, self.ingest.steps.get(&'z').copied())? {
                Guess::Numbered(matcher) => self.naming.matcher = Some(matcher),
                Guess::Unnumbered
                    if named[0].name.contains(|c: char| c.is_ascii_digit())
                        && !named[0].is_whole =>
                {
                    let notice = Advice::new(format_args!(
                        "no number in `{}` looks like a section's, so it starts at z = 0",
                        named[0].name
                    ));
                    self.note_once("unnumbered", || {
                        notice.then("; {} says otherwise", [Remedy::option("pattern")])
                    });
                }
                Guess::Unnumbered => {}
            }
        }
        if let Some(text) = self.naming.matcher.as_ref().map(|own| own.pattern.text.clone()) {
            self.note_once("pattern", || {
                Advice::new(format_args!("sections are numbered by the pattern {text}"))
            });
        }
        Ok(())
    }

    fn start_of<'f>(&self, file: &'f File) -> Result<Start<'f>> {
        let (name, row) = (&file.source.name, file.source.row.as_ref().map(|row| &row.1));
        let fields = match &self.naming.matcher {
            Some(matcher) => matcher.read(if row.is_some() { matcher.tail(name) } else { name })?,
            None => Fields::default(),
        };
        let Some(row) = row else {
            // More files are to come, so a single picture is no lone file.
            let is_placed = self.naming.matcher.is_some()
                || self.naming.sequence.is_some()
                || !self.ingest.watches;
            ensure!(
                is_placed || file.opened.image.sections.len() > 1,
                Unsupported,
                "`{name}` has no section number in its name"
            );
            let placement = Placement::at([fields.y, fields.x].map(Option::unwrap_or_default));
            return Ok(Start {
                file,
                t: fields.t,
                c: fields.c.map(Channel::Word),
                z: fields.z,
                placement,
            });
        };
        let first = &file.opened.image.sections[0];
        if let Some([height, width]) =
            row.shape.filter(|shape| *shape != [first.height, first.width])
        {
            let path = file.source.path.display();
            return Err(error!(
                InvalidInput,
                "{path}: is {} x {} pixels, but its transform is for {width} x {height}",
                first.width,
                first.height
            ));
        }
        Ok(Start {
            file,
            t: row.t.or(fields.t),
            c: row.c.clone().or(fields.c.map(Channel::Word)),
            z: row.z.or(fields.z),
            placement: row.placement,
        })
    }

    /// Each file's first z.
    fn number_in_order(&mut self, starts: &[Start], channels: &[i64]) -> Result<Vec<Result<i64>>> {
        let mut numbers: Vec<_> = starts.iter().map(|start| Ok(start.z.unwrap_or(0))).collect();
        let Some(sequence) = &mut self.naming.sequence else { return Ok(numbers) };
        if let Some(records) = self
            .volume
            .as_ref()
            .and_then(|volume| volume.records())
            .filter(|_| !sequence.is_loaded || !self.ingest.watches)
        {
            *sequence = Default::default();
            records.scan(
                |_, _| true,
                |sections| {
                    for ([t, z], tile) in sections.iter().flat_map(|(at, own)| {
                        own.contents.tiles.iter().map(move |tile| (*at, tile))
                    }) {
                        let [page_t, page_z] = tile.page.unwrap_or_default().map(|at| at as i64);
                        let group = [t - page_t, tile.channels.map_or(0, |own| own.0)];
                        [z, z - page_z]
                            .into_iter()
                            .for_each(|z| sequence.note(group, &tile.file, z));
                    }
                    Ok(())
                },
            )?;
        }
        sequence.is_loaded = true;
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        starts.iter().zip(channels).enumerate().for_each(|(at, (start, &c))| {
            groups.entry([start.t.unwrap_or(0), c]).or_default().push(at)
        });
        for (group, members) in groups {
            let files: Vec<_> = members
                .iter()
                .map(|&at| {
                    (starts[at].file.source.name.as_str(), starts[at].file.opened.image.depth)
                })
                .collect();
            members.iter().zip(sequence.number(group, &files)).for_each(|(&at, z)| numbers[at] = z);
        }
        Ok(numbers)
    }

    /// Every image must have the volume's type, channels and axes, or else those of the first.
    fn check_kind(&mut self, start: &Start, image: &Image) -> Result<()> {
        let (path, own) =
            (start.file.source.path.display(), (image.data_type.clone(), image.channels));
        let of_volume = self.volume.as_ref().map(|volume| {
            let channels = if start.c.is_some() {
                image.channels
            } else {
                volume.channel_range().count() as u64
            };
            ((volume.levels()[0].dtype().clone(), channels), volume.store().to_string())
        });
        let (kind, owner) = self
            .kind
            .get_or_insert_with(|| of_volume.unwrap_or_else(|| (own.clone(), path.to_string())));
        ensure!(
            *kind == own,
            InvalidInput,
            "{path}: is {} with {} channel(s), but {owner} is {} with {}; convert it, or ingest it elsewhere",
            own.0,
            own.1,
            kind.0,
            kind.1
        );
        let is_whole = own.0.to_string().contains("int") && own.1 == 1 && start.c.is_none();
        ensure!(
            self.image.is_none() || is_whole,
            InvalidInput,
            "{path}: is {} with {} channel(s), and a label is one channel of integers",
            own.0,
            own.1
        );
        let Some(volume) = self.volume.as_ref().or(self.image.as_ref().map(|own| &own.0)) else {
            return Ok(());
        };
        let (roles, store) = (volume.roles()?, volume.store());
        let afresh = |axis| {
            error!(InvalidInput, "{path}: has a {axis}, but {store} has no such axis")
                .suggest("ingest all the files again with {}", [Remedy::switch("overwrite")])
        };
        ensure!(
            roles.time.is_some() || (image.times == 1 && start.t.unwrap_or(0) == 0),
            afresh("time")
        );
        ensure!(
            roles.channel.is_some() || matches!(start.c, None | Some(Channel::Number(0))),
            afresh("channel")
        );
        let has_other_times = roles
            .time
            .is_some_and(|axis| ![0..0, 0..1].contains(&volume.levels()[0].bounds().range(axis)));
        ensure!(
            !has_other_times || start.t.is_some() || image.has_times,
            error!(InvalidInput, "{path}: has no time, but {store} has several").suggest(
                "say which it is, with `t` in {} or in {}",
                ["pattern", "positions"].map(Remedy::option)
            )
        );
        Ok(())
    }

    fn note_bit_depths(&mut self, files: &[File]) {
        let bits = |file: &File| file.opened.image.about.bits;
        let Some(short) = files.iter().find(|file| bits(file).is_some()) else { return };
        let (count, is_mixed) =
            (bits(short).unwrap_or(8), files.iter().any(|file| bits(file) != bits(short)));
        if is_mixed || count < 8 {
            let (path, most) = (short.source.path.display(), (1u64 << count.min(63)) - 1);
            let beside = if is_mixed { ", unlike other files," } else { "" };
            self.note_once("bits", || Advice::new(format_args!("{path}: has {count}-bit samples{beside} and its values 0 to {most} are stored unscaled")));
        }
    }

    /// A later image at the same place hides an earlier one, which is seldom meant.
    fn note_hidden(&mut self, tiles: &[Tile]) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        let mut places = HashMap::new();
        let is_hiding = |(under, over): &(&Tile, &Tile)| under.placed.lies_like(&over.placed);
        let hidden = tiles.iter().find_map(|tile| {
            Some((
                places
                    .insert((tile.at, tile.placed.channels, tile.placed.placement.corner), tile)?,
                tile,
            ))
            .filter(is_hiding)
        });
        let Some((under, over)) = hidden else { return Ok(()) };
        let ([y, x], z) = (over.placed.placement.position(), over.at[1]);
        let text = format!(
            "{}: `{}` covers `{}`, since both start at {z},{y},{x}",
            table.path.display(),
            over.placed.file,
            under.placed.file
        );
        if let Some(column) = &table.ignored_column {
            return Err(error!(
                InvalidInput,
                "{text}; if the column `{column}` tells them apart, name it `t` or `c`, or else remove it"
            ));
        }
        self.note_once("hidden", || {
            Advice::new(format_args!("{text}; the columns `y` and `x` put tiles side by side"))
        });
        Ok(())
    }
}
