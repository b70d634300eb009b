//! The order of names in which `a2` comes before `a10`.

use std::cmp::Ordering;

use ambizarr_image::formats::stem;

/// A path's place in that order, folder by folder. Letter case, leading zeros and an image's
/// extension make no difference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::ingest) struct Natural(Vec<Name>);

#[derive(Clone, Debug, Eq)]
struct Name(String);

impl Natural {
    pub fn of(path: &str) -> Self {
        // Stored volumes were numbered without signs, so a sign is parted from its digits.
        let path =
            stem(path).unwrap_or(path).to_lowercase().replace('-', "-\0").replace('+', "+\0");
        Self(path.split('/').map(|name| Name(name.to_owned())).collect())
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        numeric_sort::cmp(&self.0, &other.0)
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

#[test]
fn numbers_sort_by_value() {
    let mut names = ["b1.tif", "a10.tif", "A2.png", "a/9.tif", "a2_1.tif"];
    names.sort_by_key(|name| Natural::of(name));
    assert_eq!(names, ["a/9.tif", "A2.png", "a2_1.tif", "a10.tif", "b1.tif"]);
    assert!(Natural::of("a_-1.tif") < Natural::of("a_-2.tif"));
    assert_eq!(Natural::of("GFP_007.png"), Natural::of("gfp_7.tif"));
}
