//! Random operations on an array and on a map of coordinates, which must always agree.

use std::collections::BTreeMap;

use ambizarr::{Array, Change, DataType, Form, Region, Selection, Store};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::support::*;

const FILL: i32 = -7;

#[derive(Clone, Debug)]
enum Step {
    Grow(usize, u64, u64),
    Trim(usize, u64, u64),
    Resize(usize, i64, i64),
    Translate(Vec<i64>),
    Convert(Form),
    /// Boxes as an offset from the lower bound and a length, whether to write fill, and the memory
    /// of the batch if there is one.
    Write(Vec<Vec<(i64, u64)>>, bool, Option<u64>),
    /// A write and a read of every so many elements.
    Stepped(Vec<u64>),
    Reopen,
}

#[derive(Clone, Debug)]
struct Setup {
    shape: Vec<u64>,
    chunks: Vec<u64>,
    chunks_per_shard: Option<Vec<u64>>,
    form: Form,
    codecs: usize,
    on_disk: bool,
}

struct Model {
    bounds: Vec<(i64, i64)>,
    origin: Vec<i64>,
    form: Form,
    /// The shape of a stored object.
    object: Vec<u64>,
    elements: BTreeMap<Vec<i64>, i32>,
}

impl Model {
    fn region(&self) -> Region {
        Region::new(self.bounds.iter().map(|&(lower, upper)| lower..upper)).unwrap()
    }

    /// Takes the new geometry if its form can express it, and says whether it did.
    fn become_(&mut self, bounds: Vec<(i64, i64)>, origin: Vec<i64>, form: Option<Form>) -> bool {
        let moved = bounds.iter().zip(&self.bounds).any(|(new, old)| new.0 != old.0);
        let form = form.unwrap_or(if moved && self.form == Form::Plain {
            Form::Bounds
        } else {
            self.form
        });
        let possible = (0..bounds.len()).all(|axis| {
            let (lower, upper) = bounds[axis];
            lower <= upper
                && match form {
                    Form::Plain => lower == 0 && origin[axis] == 0,
                    Form::OffsetKeys => lower % self.object[axis] as i64 == 0 && origin[axis] == 0,
                    _ => true,
                }
        });
        if possible {
            let by: Vec<_> = origin.iter().zip(&self.origin).map(|(new, old)| new - old).collect();
            self.elements = std::mem::take(&mut self.elements)
                .into_iter()
                .map(|(at, value)| {
                    (at.iter().zip(&by).map(|(x, by)| x + by).collect::<Vec<_>>(), value)
                })
                .filter(|(at, _)| {
                    at.iter().zip(&bounds).all(|(x, range)| (range.0..range.1).contains(x))
                })
                .collect();
            (self.bounds, self.origin, self.form) = (bounds, origin, form);
        }
        possible
    }

    fn resize(&mut self, axis: usize, range: (i64, i64)) -> bool {
        let mut bounds = self.bounds.clone();
        bounds[axis] = range;
        self.become_(bounds, self.origin.clone(), None)
    }

    fn cover(&mut self, region: &Region) {
        let mut bounds = self.bounds.clone();
        for (axis, range) in region.ranges().enumerate() {
            let unit = if self.form == Form::OffsetKeys { self.object[axis] as i64 } else { 1 };
            bounds[axis] = (
                bounds[axis].0.min(range.start.div_euclid(unit) * unit),
                bounds[axis].1.max(range.end),
            );
        }
        assert!(self.become_(bounds, self.origin.clone(), None));
    }

    fn read(&self, coordinates: &[Vec<i64>]) -> Vec<i32> {
        coordinates.iter().map(|at| self.elements.get(at).copied().unwrap_or(FILL)).collect()
    }
}

fn scenario(rank: usize) -> impl Strategy<Value = (Setup, Vec<Step>)> {
    use prop::collection::vec;
    let form = || prop::sample::select(FORMS.to_vec());
    let setup = (
        vec(0..7u64, rank),
        vec(1..4u64, rank),
        prop::option::of(vec(1..4u64, rank)),
        form(),
        0..4usize,
        prop::bool::weighted(0.2),
    );
    let setup = setup.prop_map(|(shape, chunks, chunks_per_shard, form, codecs, on_disk)| Setup {
        shape,
        chunks,
        chunks_per_shard,
        form,
        codecs,
        on_disk,
    });
    let boxes = vec(vec((-3..6i64, 1..7u64), rank), 1..4);
    let memory = prop::option::of(prop::sample::select(vec![0, 100, 1 << 20]));
    let step = prop_oneof![
        2 => (0..rank, 0..7u64, 0..4u64).prop_map(|(axis, a, b)| Step::Grow(axis, a, b)),
        3 => (0..rank, 0..7u64, 0..4u64).prop_map(|(axis, a, b)| Step::Trim(axis, a, b)),
        1 => (0..rank, -9..9i64, 0..9i64).prop_map(|(axis, a, n)| Step::Resize(axis, a, a + n)),
        1 => vec(-3..4i64, rank).prop_map(Step::Translate),
        1 => form().prop_map(Step::Convert),
        5 => (boxes, prop::bool::weighted(0.2), memory).prop_map(|(a, b, c)| Step::Write(a, b, c)),
        1 => vec(1..4u64, rank).prop_map(Step::Stepped),
        1 => Just(Step::Reopen),
    ];
    (setup, vec(step, 1..20))
}

fn create(setup: &Setup, store: &Store) -> (Array, Model) {
    let rank = setup.shape.len();
    let bytes = |endian| json!({"name": "bytes", "configuration": {"endian": endian}});
    let rotated: Vec<_> = (0..rank).map(|axis| (axis + 1) % rank).collect();
    let transpose = json!({"name": "transpose", "configuration": {"order": rotated}});
    let nested = json!({"name": "sharding_indexed", "configuration": {
        "chunk_shape": vec![1; rank], "codecs": [bytes("little")],
        "index_codecs": [bytes("big")], "index_location": "start",
    }});
    let mut builder = Array::builder(&setup.shape, DataType::Int32)
        .chunks(&setup.chunks)
        .form(setup.form)
        .fill_value(FILL);
    builder = match setup.codecs {
        0 => builder,
        1 => builder.codecs(vec![bytes("little")]),
        2 => builder.codecs(vec![transpose, bytes("big"), json!({"name": "gzip"})]),
        _ => builder.codecs(vec![transpose, nested]),
    };
    let mut object = setup.chunks.clone();
    if let Some(counts) = &setup.chunks_per_shard {
        object.iter_mut().zip(counts).for_each(|(length, count)| *length *= count);
        builder = builder.shards(&object);
    }
    let array = builder.create(store).unwrap();
    let model = Model {
        bounds: setup.shape.iter().map(|&length| (0, length as i64)).collect(),
        origin: vec![0; rank],
        form: setup.form,
        object: array.shards().unwrap_or(object),
        elements: BTreeMap::new(),
    };
    (array, model)
}

fn run(setup: Setup, steps: Vec<Step>) {
    let (_directory, store) =
        if setup.on_disk { on_disk() } else { (tempfile::tempdir().unwrap(), Store::memory()) };
    let (mut array, mut model) = create(&setup, &store);
    let mut serial = 0..;
    for step in steps {
        let mut agree = |change: Change, possible: bool| {
            let outcome = array.apply(&change);
            assert_eq!(outcome.is_ok(), possible, "{change:?}: {outcome:?}");
        };
        match step {
            Step::Grow(axis, before, after) => {
                let (lower, upper) = model.bounds[axis];
                agree(
                    Change::grow(axis, before, after),
                    model.resize(axis, (lower - before as i64, upper + after as i64)),
                );
            }
            Step::Trim(axis, before, after) => {
                let (lower, upper) = model.bounds[axis];
                agree(
                    Change::trim(axis, before, after),
                    model.resize(axis, (lower + before as i64, upper - after as i64)),
                );
            }
            Step::Resize(axis, lower, upper) => {
                agree(
                    Change::resize(axis, Some(lower), Some(upper)).allow_trim(true),
                    model.resize(axis, (lower, upper)),
                );
            }
            Step::Translate(by) => {
                let bounds = model
                    .bounds
                    .iter()
                    .zip(&by)
                    .map(|(range, by)| (range.0 + by, range.1 + by))
                    .collect();
                let origin = model.origin.iter().zip(&by).map(|(at, by)| at + by).collect();
                agree(Change::translate(&by), model.become_(bounds, origin, None));
            }
            Step::Convert(form) => {
                agree(
                    Change::convert(form),
                    model.become_(model.bounds.clone(), model.origin.clone(), Some(form)),
                );
            }
            Step::Write(boxes, fill, memory) => {
                let batch = memory.map(|memory| array.batch(memory).grow(true));
                let corner = model.region().lower().to_vec();
                for sides in boxes {
                    let ranges = sides
                        .iter()
                        .zip(&corner)
                        .map(|(&(at, n), lower)| lower + at..lower + at + n as i64);
                    let region = Region::new(ranges).unwrap();
                    let data: Vec<i32> = serial
                        .by_ref()
                        .take(count(&region))
                        .map(|n| if fill { FILL } else { n })
                        .collect();
                    match &batch {
                        Some(batch) => batch.write(&region, &data).unwrap(),
                        None => array
                            .grow_to(&region, None)
                            .and_then(|()| array.write(&region, &data))
                            .unwrap(),
                    }
                    model.cover(&region);
                    model.elements.extend(coordinates(&region).into_iter().zip(data));
                }
                batch.map(|batch| array.commit(batch).unwrap());
            }
            Step::Stepped(steps) => {
                let step = |selection: Selection, (axis, &step): (usize, &u64)| {
                    selection.step(axis, step).unwrap()
                };
                let selection = steps.iter().enumerate().fold(model.region().into(), step);
                let mut picked = coordinates(&model.region());
                picked.retain(|at| {
                    (0..at.len())
                        .all(|axis| (at[axis] - model.bounds[axis].0) % steps[axis] as i64 == 0)
                });
                assert_eq!(array.read::<i32>(&selection).unwrap(), model.read(&picked));
                let data: Vec<i32> = serial.by_ref().take(picked.len()).collect();
                array.write(&selection, &data).unwrap();
                model.elements.extend(picked.into_iter().zip(data));
            }
            Step::Reopen => array = Array::open(&store).unwrap(),
        }
        assert_eq!(
            (array.bounds(), array.origin(), array.form()),
            (&model.region(), model.origin.clone(), model.form)
        );
        assert_eq!(all(&array), model.read(&coordinates(&model.region())));
    }
    // An object is stored exactly where some element is not fill.
    let cell = |at: &Vec<i64>| -> Vec<_> {
        (0..at.len())
            .map(|axis| (at[axis] - model.origin[axis]).div_euclid(model.object[axis] as i64))
            .collect()
    };
    let occupied =
        model.elements.iter().filter(|(_, value)| **value != FILL).map(|(at, _)| cell(at));
    assert_eq!(
        array.usage().unwrap().objects,
        occupied.collect::<std::collections::BTreeSet<_>>().len() as u64
    );
}

proptest! {
    #![proptest_config(Config {
        cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn array_and_model_agree((setup, steps) in (1..4usize).prop_flat_map(scenario)) {
        run(setup, steps);
    }
}
