//! Narrowing a dataset, by coordinate or by value.

use ambizarr::{DataType, Element, Result, Selection, ensure, error};

use crate::selector::as_stored;
use crate::{Dataset, Selector};

impl Dataset {
    /// The coordinates of a dimension that are selected.
    pub fn coordinates(&self, dimension: &str) -> Result<Vec<i64>> {
        let range = self.range(dimension)?;
        ensure!(
            range.end.abs_diff(range.start) <= 1 << 30,
            InvalidInput,
            "`{dimension}` is over the limit of 2^30 for selecting"
        );
        Ok(self.picks.get(dimension).cloned().unwrap_or_else(|| range.collect()))
    }

    pub(crate) fn is_a_selection(&self) -> bool {
        !(self.picks.is_empty() && self.conditions.is_empty())
    }

    /// The part of a variable that is selected, for [`ambizarr::Array`] to read or write. Single
    /// traces form no such part: [`selected_traces`](Self::selected_traces) tells which they are.
    pub fn selection(&self, variable: &str) -> Result<Selection> {
        let array = self.variable(variable)?;
        if let Some((name, _)) = self.conditions.first() {
            ensure!(
                !self.has_trace_dimensions(array),
                InvalidInput,
                "{}: the traces that are selected by `{name}` form no box",
                array.store()
            );
        }
        let picks = array
            .dimension_names()
            .iter()
            .enumerate()
            .filter_map(|(axis, name)| Some((axis, self.picks.get(name.as_ref()?)?)));
        picks.into_iter().try_fold(array.bounds().into(), |selection: Selection, (axis, picks)| {
            selection.list(axis, picks)
        })
    }

    /// Keeps those of a dimension's selected coordinates that are among `coordinates`.
    pub fn isel(
        &self,
        dimension: &str,
        coordinates: impl IntoIterator<Item = i64>,
    ) -> Result<Self> {
        let (range, known) = (self.range(dimension)?, self.picks.get(dimension));
        let is_selected = |at: &i64| {
            range.contains(at) && known.is_none_or(|known| known.binary_search(at).is_ok())
        };
        let picks: std::collections::BTreeSet<_> =
            coordinates.into_iter().filter(is_selected).collect();
        let mut narrowed = self.clone();
        narrowed.picks.insert(dimension.to_owned(), picks.into_iter().collect());
        Ok(narrowed)
    }

    /// Selects by the values of a one-dimensional variable, usually that of the dimension itself.
    /// A variable that has a value for each trace selects single traces, as for an export.
    pub fn sel(&self, variable: &str, selector: &Selector) -> Result<Self> {
        if self.is_per_trace(variable) {
            let mut narrowed = self.clone();
            narrowed.conditions.push((variable.to_owned(), selector.clone()));
            return Ok(narrowed);
        }
        let (dimension, coordinates) = self.locate(variable, selector)?;
        self.isel(&dimension, coordinates)
    }

    /// The dimension of a one-dimensional variable, and the selected coordinates at which it holds
    /// the values, in the order that they were asked for.
    pub fn locate(&self, variable: &str, selector: &Selector) -> Result<(String, Vec<i64>)> {
        let array = self.variable(variable)?;
        let [Some(dimension)] = array.dimension_names() else {
            return Err(error!(
                InvalidInput,
                "{}: has {} dimensions, and selecting by value needs one; match on it instead",
                array.store(),
                array.bounds().rank()
            ));
        };
        let (coordinates, values) = (self.coordinates(dimension)?, self.numbers(variable)?);
        let matching = |test: &dyn Fn(f64) -> bool| -> Vec<_> {
            coordinates
                .iter()
                .zip(&values)
                .filter(|(_, value)| test(**value))
                .map(|(at, _)| *at)
                .collect()
        };
        let found = match selector {
            Selector::Values(wanted) => {
                let find = |&wanted: &f64| {
                    let found = matching(&|value| value == as_stored(wanted, array));
                    let nearest = values
                        .iter()
                        .min_by(|a, b| (*a - wanted).abs().total_cmp(&(*b - wanted).abs()));
                    let nearest = nearest
                        .map(|nearest| format!("; the nearest is {nearest}"))
                        .unwrap_or_default();
                    ensure!(
                        !found.is_empty(),
                        NotFound,
                        "{}: holds no {wanted}{nearest}",
                        array.store()
                    );
                    Ok(found)
                };
                wanted.iter().map(find).collect::<Result<Vec<_>>>()?.concat()
            }
            Selector::Between(first, last) => {
                let (first, last) =
                    if values.first() > values.last() { (last, first) } else { (first, last) };
                let end = |end: &Option<f64>, open| end.map_or(open, |end| as_stored(end, array));
                let range = end(first, f64::NEG_INFINITY)..=end(last, f64::INFINITY);
                ensure!(
                    !range.is_empty(),
                    InvalidInput,
                    "{}: the range runs against the order of its values",
                    array.store()
                );
                matching(&|value| range.contains(&value))
            }
        };
        Ok((dimension.clone(), found))
    }

    /// Reads one field of a variable's selected records.
    pub fn field<T: Element>(&self, variable: &str, field: &str) -> Result<Vec<T>> {
        let (array, store) = self.variable(variable).map(|array| (array, array.store()))?;
        let DataType::Struct(fields) = array.dtype() else {
            return Err(error!(InvalidInput, "{store}: holds {}, not records", array.dtype()));
        };
        let at = fields.iter().position(|(name, _)| name == field);
        let at = at.ok_or_else(|| error!(NotFound, "{store}: has no field `{field}`"))?;
        let (stored, wanted) = (&fields[at].1, T::DATA_TYPE);
        ensure!(*stored == wanted, InvalidInput, "{store}: `{field}` holds {stored}, not {wanted}");
        let offset: usize = fields[..at].iter().filter_map(|(_, data_type)| data_type.size()).sum();
        let records = array.read_bytes(self.selection(variable)?)?;
        let value =
            |record: &[u8]| bytemuck::pod_read_unaligned(&record[offset..][..size_of::<T>()]);
        Ok(records.chunks_exact(array.fill_value().len()).map(value).collect())
    }

    /// The selected elements of a variable, as numbers.
    pub(crate) fn numbers(&self, variable: &str) -> Result<Vec<f64>> {
        let array = self.variable(variable)?;
        let numbers = array.dtype().to_f64(&array.read_bytes(self.selection(variable)?)?);
        numbers.ok_or_else(|| {
            error!(InvalidInput, "{}: holds {}, not real numbers", array.store(), array.dtype())
        })
    }
}
