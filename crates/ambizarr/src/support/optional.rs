/// Keeps a builder's chain whole where a setting may be absent.
pub trait Optional: Sized {
    /// Applies `set` if there is a value.
    #[must_use]
    fn maybe<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<T> Optional for T {}
