//! Masks, flat fields and displacement fields, which many tiles may share.

use ambizarr::internal::input::Inputs;

pub(crate) struct Companions {
    pub inputs: Inputs,
}

impl Companions {
    pub fn new(inputs: Inputs, _memory: u64) -> Self {
        Self { inputs }
    }
}
