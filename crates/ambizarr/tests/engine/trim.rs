use ambizarr::{Array, Change, DataType, ErrorKind::*};

use crate::support::*;

#[test]
fn trimmed_values_never_return() {
    for shards in [None, Some([4, 6])] {
        let (_directory, store) = on_disk();
        let builder = Array::builder(&[4, 6], DataType::Int32).chunks(&[2, 3]);
        let mut array = shards
            .iter()
            .fold(builder, |builder, shards| builder.shards(shards))
            .create(&store)
            .unwrap();
        array.write(array.bounds(), &[1; 24]).unwrap();
        array.apply(&Change::resize_all([(None, Some(1)); 2]).allow_trim(true)).unwrap();
        array.apply(&Change::resize_all([(None, Some(4)), (None, Some(6))])).unwrap();
        assert_eq!(all(&array), [[1].as_slice(), &[0; 23]].concat());
    }
}

#[test]
fn a_rolling_window_keeps_constant_storage() {
    for forwards in [true, false] {
        let (directory, store) = on_disk();
        let builder = Array::builder(&[10, 4], DataType::Int32).chunks(&[2, 2]).shards(&[4, 2]);
        let mut array = builder.create(&store).unwrap();
        for round in 1..100 {
            let (data, (before, after)) = ([round; 12], if forwards { (3, 0) } else { (0, 3) });
            if forwards { array.append(0, &data) } else { array.prepend(0, &data) }.unwrap();
            array.apply(&Change::trim(0, before, after)).unwrap();
            // The metadata, `c`, and up to four rows of a directory and two shards.
            assert!(tree(directory.path()).len() <= 2 + 4 * 3);
        }
        assert_eq!(array.bounds().range(0), if forwards { 297..307 } else { -297..-287 });
        assert_eq!(all(&array).iter().sum::<i32>(), 12 * (99 + 98 + 97) + 4 * 96);
    }
}

#[test]
fn an_interrupted_trim_says_how_to_finish_and_guards_its_side() {
    let (probe, store) = probed();
    let mut array = Array::builder(&[10], DataType::Int32)
        .chunks(&[2])
        .dimension_names(["t"])
        .create(&store)
        .unwrap();
    array.write(array.bounds(), &[1; 10]).unwrap();
    probe.fail_from(3, false);
    let finish = [r#"resize("t", Some(5), None).allow_trim(true)"#];
    refused(array.apply(&Change::trim("t", 5, 0)), Io, &finish);
    probe.take();

    let mut array = Array::open(&store).unwrap();
    assert!(array.attributes().is_empty());
    refused(array.apply(&Change::grow(0, 1, 0)), Conflict, &finish);
    refused(array.apply(&Change::resize(0, Some(3), None).allow_trim(true)), Conflict, &finish);
    refused(array.write(region([4..5]), &[2]), Conflict, &finish);
    array.append(0, &[3]).unwrap();
    array.apply(&Change::resize(0, Some(5), None).allow_trim(true)).unwrap();
    array.apply(&Change::grow(0, 5, 0)).unwrap();
    assert_eq!(all(&array), [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 3]);
}
