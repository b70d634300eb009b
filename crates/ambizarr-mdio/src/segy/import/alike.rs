//! What the traces of one dataset must share, for a stored number to mean the same in all of them.

use ambizarr::{Result, ensure, error};

use super::traces::Traces;
use crate::cells::Cells;
use crate::names::{HEADERS, MASK};
use crate::segy::field::{Field, TRACE_HEADER_BYTES};
use crate::segy::file::Segy;
use crate::segy::file_header::FileHeader;
use crate::segy::survey::census::ignoring;
use crate::segy::trace_header::TraceFields;

/// 1 if a rise in pressure gives a negative number, and 2 if a positive one.
const POLARITY: Field = Field::new(3257, 2);

impl Traces<'_> {
    /// Refuses a file that differs from the dataset or from an earlier file in those.
    pub fn check_alike(&self) -> Result<()> {
        let FileHeader { prologue, format, .. } = FileHeader::of(self.dataset)?;
        let polarity = |header: &[u8], little_endian| {
            Some(POLARITY.get(header, little_endian)).filter(|code| (1..=2).contains(code))
        };
        let mut known = polarity(&prologue, format.little_endian);
        for (file, fields) in self.survey.files.iter().zip(&self.fields) {
            let own = polarity(&file.prologue, file.format.little_endian);
            known = known.or(own);
            ensure!(
                own.is_none() || own == known,
                InvalidInput,
                "{}: has the opposite polarity to the earlier traces, by bytes 3257 and 3258; \
                 reverse its samples or correct that code, or import it apart",
                file.path.display()
            );
            // Further headers are kept as words, since the widths of their fields are not known.
            ensure!(
                file.extensions == 0 || file.format.little_endian == format.little_endian,
                InvalidInput,
                "{}: has further trace headers in another byte order than the earlier traces; \
                 save all the files in one",
                file.path.display()
            );
            self.check_weight(file, fields)?;
        }
        Ok(())
    }

    /// The census has made sure that all integers of one import have one weighting factor.
    fn check_weight(&self, file: &Segy, fields: &TraceFields) -> Result<()> {
        let applies = file.format.is_integer() && fields.weight.is_some();
        let Some(stored) = self.stored_fields.filter(|own| applies && own.weight.is_some()) else {
            return Ok(());
        };
        let Some(example) = self.stored_header(true)? else { return Ok(()) };
        let own = fields.number(fields.weight, &file.live_header);
        ensure!(
            own == stored.number(stored.weight, &example),
            error!(
                InvalidInput,
                "{}: bytes 169 and 170 weight its integers by 2^{}, unlike those of {}",
                file.path.display(),
                0.0 - own,
                self.dataset.store()
            )
            .suggest("to store them unweighted, give {}", [ignoring("trace_weighting_factor")])
        );
        Ok(())
    }

    /// The header of the dataset's first live trace, if it has one.
    pub fn stored_header(&self, little_endian: bool) -> Result<Option<[u8; TRACE_HEADER_BYTES]>> {
        let (mask, mut header) = (self.dataset.variable(MASK)?, [0; TRACE_HEADER_BYTES]);
        let Some(live) = mask.read_bytes(mask.bounds())?.iter().position(|&own| own != 0) else {
            return Ok(None);
        };
        let cell = Cells::new(mask.bounds().clone()).region(&(live..live + 1))?;
        let record = self.dataset.variable(HEADERS)?.read_bytes(&cell)?;
        self.mapping.to_header(&record, little_endian, &mut header).map(|()| Some(header))
    }
}
