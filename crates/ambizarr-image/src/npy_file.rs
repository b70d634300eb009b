//! Writing a `.npy` file into an array.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ambizarr::{Array, Error, Region, Result, ensure};

use crate::npy_header::Header;
use crate::order::{BLOCK_BYTES, Order};

/// A `.npy` file of an array's type, and where in that array it goes.
pub struct NpyFile {
    path: PathBuf,
    file: File,
    header: Header,
    region: Region,
}

impl NpyFile {
    /// Checks a file whose first element is to go to `at`. The file may lack leading axes.
    pub fn open(path: &Path, array: &Array, at: &[i64]) -> Result<Self> {
        let (name, rank, store) = (path.display(), array.bounds().rank(), array.store());
        let mut file = File::open(path).map_err(|error| Error::from(error).at(&name))?;
        let header = Header::read(&mut file).map_err(|error| error.at(&name))?;
        let Header { data_type, shape, .. } = &header;
        ensure!(
            data_type == array.dtype(),
            InvalidInput,
            "{name}: holds {data_type}, but {store} holds {}; convert it with `astype`",
            array.dtype()
        );
        ensure!(
            at.len() == rank,
            InvalidInput,
            "{store}: has {rank} axes, but the coordinate {at:?} has {}",
            at.len()
        );
        ensure!(
            shape.len() <= rank,
            InvalidInput,
            "{name}: has shape {shape:?}, but {store} has only {rank} axes"
        );
        let region = Region::at(at, &[vec![1; rank - shape.len()], shape.clone()].concat())?;
        Ok(Self { path: path.to_owned(), file, header, region })
    }

    /// The coordinates that the file goes to.
    pub fn region(&self) -> &Region {
        &self.region
    }

    /// Writes the file, a block at a time.
    pub fn write_to(&self, array: &Array) -> Result<()> {
        let Self { path, file, header, region } = self;
        if region.is_empty() {
            return Ok(());
        }
        array.check_can_write(region)?;
        let (mut file, item) = (file, header.item());
        let order = Order::new(region.rank(), header.fortran_order);
        for block in array.blocks(region, BLOCK_BYTES, true) {
            let mut bytes = vec![0; block.size() as usize * item];
            for (offset, range) in order.runs(region, &block, item) {
                let found = file.seek(SeekFrom::Start(header.offset + offset));
                let read = found.and_then(|_| file.read_exact(&mut bytes[range]));
                read.map_err(|error| Error::from(error).at(path.display()))?;
            }
            if header.big_endian {
                header.data_type.swap_bytes(&mut bytes);
            }
            array.write_strided(&block, &bytes, 0, &order.strides(&block, item))?;
        }
        Ok(())
    }
}
