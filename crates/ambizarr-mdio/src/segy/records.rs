//! Finding a field in the records of the variable `headers`.

use ambizarr::DataType;

use super::field::{Field, default_field, trace_fields};

/// Where a record holds the field of this name. A dimension such as `offset` goes by the standard's
/// name, unless it was moved.
pub(crate) fn record_field(record: &DataType, name: &str) -> Option<Field> {
    let DataType::Struct(members) = record else { return None };
    let standard = trace_fields().find(|&(_, field)| Some(field) == default_field(name));
    let position = |name: &str| members.iter().position(|(own, _)| own == name);
    let at = position(name).or_else(|| position(standard?.0))?;
    let before: usize = members[..at].iter().filter_map(|(_, data_type)| data_type.size()).sum();
    Field::of_type(before + 1, &members[at].1)
}
