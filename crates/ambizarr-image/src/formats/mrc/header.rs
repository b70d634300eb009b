//! What the fields of an MRC header mean, and the extended headers that bear on pixels.

use ambizarr::{DataType, Result, ensure, error};
use openreadout_core::bytes::Endian;
use openreadout_em::mrc::{Mode, MrcHeader};

use crate::error::damaged;
use crate::formats::serialem::Coordinates;
use crate::formats::source::Source;

const HEADER_BYTES: u64 = 1024;
const DELTAVISION_ID: i16 = -16224;
/// Of IMOD's flags: bytes are signed, ORIGIN has the sign of MRC2014, and a byte holds two pixels.
const SIGNED_BYTES: i32 = 1;
const STANDARD_ORIGIN: i32 = 4;
const PACKED_BYTES: i32 = 16;
/// The bytes of each item that SerialEM may record for a plane, by the bit that announces it.
const SERIALEM_ITEMS: [i16; 11] = [2, 6, 4, 2, 2, 4, 2, 4, 2, 4, 2];

pub(super) struct Header {
    fields: MrcHeader,
    /// The file's planes, rows and columns.
    lengths: [u64; 3],
    /// Which of those runs along z, along y and along x.
    order: [usize; 3],
    /// Whether a byte holds two pixels, the first in its low bits.
    pub is_packed: bool,
    /// The type of a sample in the file.
    pub stored: DataType,
}

impl Header {
    pub fn read(source: &Source) -> Result<Self> {
        let bytes = source.read(0, HEADER_BYTES)?;
        let fields = MrcHeader::parse(&bytes).ok_or_else(|| damaged("its header is cut short"))?;
        let MrcHeader { nx, ny, nz, mapc, mapr, maps, .. } = fields;
        ensure!(
            nx.min(ny).min(nz) > 0 && fields.nsymbt >= 0,
            damaged("NX, NY, NZ or NSYMBT is out of range")
        );
        ensure!(
            endian(&fields).i16(&bytes, 96) != Some(DELTAVISION_ID),
            error!(InvalidInput, "is a DeltaVision file, whose planes mix times and channels")
                .advise("convert it to OME-TIFF with Bio-Formats")
        );
        // IMOD marks rows that run against y with a MAPR of -2. Many programs set none of the three.
        let mapping = match [maps, mapr, mapc] {
            [0, 0, 0] | [3, -2, 1] => [3, 2, 1],
            given => given,
        };
        let order = [3, 2, 1].map(|axis| mapping.iter().position(|own| *own == axis));
        let [Some(z), Some(y), Some(x)] = order else {
            return Err(damaged(format_args!("MAPC, MAPR and MAPS are {mapc}, {mapr} and {maps}")));
        };
        let is_flagged = fields.imod_stamp && fields.imod_flags & PACKED_BYTES != 0;
        // SerialEM says so in a label too, but programs copy labels to files that are unpacked.
        let is_labelled = fields.nlabl == 1 && fields.labels[0].contains("4 bits packed");
        let is_halved = fields.mode == Mode::Int8 && (is_flagged || is_labelled);
        let header = Self {
            lengths: [nz as u64, ny as u64, (nx as u64) << u8::from(is_halved)],
            order: [z, y, x],
            is_packed: is_halved || fields.mode == Mode::Packed4Bit,
            stored: if is_halved { DataType::UInt8 } else { stored_type(&fields)? },
            fields,
        };
        ensure!(
            !header.is_packed || x == 2,
            damaged(format_args!("it has 4-bit pixels, and a MAPC of {mapc}"))
        );
        header.check_size(source)?;
        Ok(header)
    }

    /// A plane too many means that NZ or MODE is not what the pixels were written with.
    fn check_size(&self, source: &Source) -> Result<()> {
        let plane = self.lengths[1].saturating_mul(self.row_bytes());
        let data = plane.saturating_mul(self.lengths[0]);
        source.check_holds(self.data_offset(), data)?;
        let spare = source.size - self.data_offset() - data;
        ensure!(
            spare < plane,
            error!(InvalidInput, "has {spare} bytes more than NX, NY, NZ and MODE account for")
                .advise("wait until it is written, or correct its header")
        );
        Ok(())
    }

    pub fn data_offset(&self) -> u64 {
        self.fields.data_offset()
    }

    pub fn is_big_endian(&self) -> bool {
        !self.fields.little_endian
    }

    pub fn has_reversed_rows(&self) -> bool {
        self.fields.mapr == -2
    }

    pub fn has_usual_axes(&self) -> bool {
        self.order == [0, 1, 2] && !self.has_reversed_rows()
    }

    pub fn is_a_volume(&self) -> bool {
        self.fields.ispg != 0
    }

    pub fn data_type(&self) -> DataType {
        if self.stored == DataType::Float16 { DataType::Float32 } else { self.stored.clone() }
    }

    pub fn samples(&self) -> u64 {
        if self.fields.mode == Mode::Rgb8 { 3 } else { 1 }
    }

    pub fn pixel_bytes(&self) -> u64 {
        self.samples() * self.stored.size().unwrap_or(1) as u64
    }

    fn row_bytes(&self) -> u64 {
        if self.is_packed {
            self.lengths[2].div_ceil(2)
        } else {
            self.lengths[2] * self.pixel_bytes()
        }
    }

    /// The lengths along z, y and x.
    pub fn shape(&self) -> [u64; 3] {
        self.order.map(|axis| self.lengths[axis])
    }

    /// The bytes from one pixel to the next along z, y and x.
    pub fn strides(&self) -> [u64; 3] {
        let strides = [self.lengths[1] * self.row_bytes(), self.row_bytes(), self.pixel_bytes()];
        self.order.map(|axis| strides[axis])
    }

    /// How many volumes the file holds, each of MZ sections.
    pub fn volumes(&self) -> Result<u64> {
        let MrcHeader { ispg, nz, mz, .. } = self.fields;
        if !(401..=630).contains(&ispg) {
            return Ok(1);
        }
        ensure!(
            mz > 0 && nz % mz == 0,
            damaged(format_args!("its {nz} planes are not whole volumes, of which MZ gives {mz}"))
        );
        ensure!(
            nz == mz || self.order[0] == 0,
            error!(InvalidInput, "is a stack of volumes whose MAPS is not 3, which is unsupported")
                .advise("save each volume as a file of its own")
        );
        Ok((nz / mz) as u64)
    }

    /// The angles of a crystal's cell, unless they are right angles or unset.
    pub fn oblique_angles(&self) -> Option<[f32; 3]> {
        let angles = self.fields.cell_b;
        let are_set = angles.iter().all(|angle| (10.0..170.0).contains(angle));
        (are_set && angles.iter().any(|angle| (angle - 90.0).abs() > 0.01)).then_some(angles)
    }

    /// The spacing along z, y and x in ångströms.
    fn spacing(&self) -> [Option<f64>; 3] {
        [2, 1, 0].map(|axis| self.fields.cell_step_angstrom(axis).and_then(in_seven_digits))
    }

    /// Whether the pixel size is the 1 Å that IMOD and cameras write when they know none.
    pub fn has_placeholder_size(&self) -> bool {
        self.spacing()[1..] == [Some(1.0); 2] && (self.fields.imod_stamp || !self.is_a_volume())
    }

    /// In z, y and x. Writers give a stack of images a thickness of 1, or of its pixel size, though
    /// they know none.
    pub fn voxel_size(&self, is_a_volume: bool) -> [Option<f64>; 3] {
        let [z, y, x] = self.spacing();
        let is_a_default = |z: f64| z == 1.0 || x.is_some_and(|x| (z / x - 1.0).abs() < 1e-4);
        match self.has_placeholder_size() {
            true => [None; 3],
            false => [z.filter(|&z| is_a_volume || !is_a_default(z)), y, x],
        }
    }

    /// Where the first pixel lies in z, y and x, in ångströms: at ORIGIN, or else at the grid's point
    /// that NXSTART, NYSTART and NZSTART give.
    pub fn position(&self) -> [Option<f64>; 3] {
        let MrcHeader { origin, nxstart, nystart, nzstart, imod_stamp, imod_flags, .. } =
            self.fields;
        // Before the year 2000, the bytes of ORIGIN held something else.
        if origin != [0.0; 3] && self.fields.has_map_id {
            let sign = if imod_stamp && imod_flags & STANDARD_ORIGIN == 0 { -1.0 } else { 1.0 };
            return [2, 1, 0].map(|axis| in_seven_digits(sign * f64::from(origin[axis])));
        }
        let (starts, spacing) = ([nzstart, nystart, nxstart], self.spacing());
        [0, 1, 2].map(|axis| Some(f64::from(starts[self.order[axis]]) * spacing[axis]?))
    }

    /// The pixel size in ångströms, from the first record of FEI's extended header.
    pub fn fei_pixel_size(&self, source: &Source) -> Result<Option<f64>> {
        let (fields, order) = (&self.fields, endian(&self.fields));
        let record = source.read(HEADER_BYTES, fields.nsymbt.min(256) as u64)?;
        let metres = match &*fields.exttyp {
            "FEI1" | "FEI2" => order.f64(&record, 156),
            "" if fields.nreal == 32 && fields.nsymbt == 1024 * 128 => {
                order.f32(&record, 44).map(f64::from)
            }
            _ => None,
        };
        // A diffraction pattern has the inverse of a length there.
        Ok(metres.filter(|size| (1e-13..1e-3).contains(size)).map(|size| size * 1e10))
    }

    /// Each plane's place, if SerialEM's extended header gives them.
    pub fn piece_coordinates(&self, source: &Source) -> Result<Option<Vec<Coordinates>>> {
        let MrcHeader { nint: record_bytes, nreal: flags, .. } = self.fields;
        let announced = (0..).zip(SERIALEM_ITEMS).filter(|(bit, _)| flags >> bit & 1 == 1);
        // Older files do not name their extended header, so this sum is what identifies it.
        let adds_up = announced.map(|(_, bytes)| bytes).sum::<i16>() == record_bytes;
        let is_serialem = match &*self.fields.exttyp {
            "SERI" => record_bytes >= 6 + 2 * (flags & 1),
            "FEI1" | "FEI2" | "AGAR" | "CCP4" | "HDF5" => false,
            _ => adds_up,
        };
        // Programs that drop the extended header may leave the fields that describe it.
        if !is_serialem || flags & 2 == 0 || self.fields.nsymbt == 0 {
            return Ok(None);
        }
        let length = self.lengths[0] * record_bytes as u64;
        ensure!(
            length <= self.fields.nsymbt as u64,
            damaged("its extended header lacks the places of some pieces")
        );
        let (order, after_tilt) = (endian(&self.fields), 2 * (flags & 1) as usize);
        let place = |record: &[u8]| {
            [0, 2, 4].map(|at| order.u16(record, after_tilt + at).unwrap_or(0).into())
        };
        Ok(Some(
            source.read(HEADER_BYTES, length)?.chunks(record_bytes as usize).map(place).collect(),
        ))
    }
}

/// The header's floats hold no more.
fn in_seven_digits(value: f64) -> Option<f64> {
    (value as f32).to_string().parse().ok()
}

fn endian(fields: &MrcHeader) -> Endian {
    if fields.little_endian { Endian::Little } else { Endian::Big }
}

fn stored_type(fields: &MrcHeader) -> Result<DataType> {
    // MRC2014 made bytes signed. Other writers show by IMOD's flag, or by their range, that theirs
    // are not.
    let is_unsigned = match fields.imod_stamp {
        true => fields.imod_flags & SIGNED_BYTES == 0,
        false => fields.dmin >= 0.0 && fields.dmax > 127.0,
    };
    Ok(match fields.mode {
        Mode::Int8 if !is_unsigned => DataType::Int8,
        Mode::Int8 | Mode::Rgb8 | Mode::Packed4Bit => DataType::UInt8,
        Mode::Int16 => DataType::Int16,
        Mode::Uint16 => DataType::UInt16,
        Mode::Float16 => DataType::Float16,
        Mode::Float32 => DataType::Float32,
        Mode::ComplexInt16 | Mode::ComplexFloat32 => {
            let error = error!(InvalidInput, "holds complex numbers (MODE {})", fields.mode.code());
            return Err(error.advise("a volume holds integers or floats, so save their amplitudes"));
        }
        Mode::Unknown(code) => {
            let error = error!(InvalidInput, "has MODE {code}, which MRC2014 does not define");
            return Err(error.advise("convert it with the program that wrote it"));
        }
    })
}
