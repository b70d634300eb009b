//! The order of names in which `a2` comes before `a10`.

/// A name's place in that order. Letter case and leading zeros make no difference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::ingest) struct Natural(Vec<Vec<Part>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Part {
    /// Its number of digits, and those.
    Number(usize, String),
    Text(String),
}

impl Natural {
    pub fn of(path: &str) -> Self {
        let parts = |name: &str| {
            let letters: Vec<_> = name.to_lowercase().chars().collect();
            let part = |run: &[char]| match String::from_iter(run) {
                text if !run[0].is_ascii_digit() => Part::Text(text),
                digits => Part::Number(
                    digits.trim_start_matches('0').len(),
                    digits.trim_start_matches('0').to_owned(),
                ),
            };
            letters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(part).collect()
        };
        Self(ambizarr_image::formats::stem(path).unwrap_or(path).split('/').map(parts).collect())
    }
}

#[test]
fn numbers_sort_by_value() {
    let mut names = ["b1.tif", "a10.tif", "A2.png", "a/9.tif", "a2_1.tif"];
    names.sort_by_key(|name| Natural::of(name));
    assert_eq!(names, ["a/9.tif", "A2.png", "a2_1.tif", "a10.tif", "b1.tif"]);
}
