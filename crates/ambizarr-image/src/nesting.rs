//! A limit on how deeply a file's XML nests. Code that walks a tree by recursion would otherwise
//! overflow the stack, which no caller can catch. Entities, which nest too, are refused.

use ambizarr::{Result, ensure};
use quick_xml::Reader;
use quick_xml::events::Event;

/// Instruments nest their elements a few dozen deep at most.
const MAX_XML_DEPTH: usize = 256;

/// Refuses XML that declares entities, by which a few kilobytes can expand to gigabytes.
pub(crate) fn check_no_entities(xml: &str) -> Result<()> {
    ensure!(
        !xml.contains("<!ENTITY"),
        InvalidInput,
        "has XML that declares an entity (`<!ENTITY`), which no instrument writes"
    );
    Ok(())
}

/// Refuses XML that nests too deeply. Whether it is well formed is left to its parser.
pub(crate) fn check_xml_depth(xml: &str) -> Result<()> {
    check_no_entities(xml)?;
    let (mut reader, mut depth) = (Reader::from_str(xml), 0usize);
    reader.config_mut().check_end_names = false;
    loop {
        match reader.read_event() {
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(_) => return Ok(()),
            Ok(_) => {}
        }
        ensure!(
            depth <= MAX_XML_DEPTH,
            InvalidInput,
            "has XML that is nested more than {MAX_XML_DEPTH} deep, which no instrument writes"
        );
    }
}
