//! Lazy globals that survive `fork`.

use once_cell::race::OnceBox;

/// A value that each process makes for itself, on first use.
///
/// A forked child inherits its parent's pools without their threads, and perhaps with their locks
/// held. It therefore leaves them alone, and adds its own to the chain. Nothing here blocks.
pub(crate) struct PerProcess<T>(OnceBox<Link<T>>);

struct Link<T> {
    process: u32,
    value: Option<T>,
    next: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    pub fn get(&self, make: impl FnOnce() -> T) -> &T {
        match self.try_get(|| Ok::<_, std::convert::Infallible>(make())) {
            Ok(value) => value,
        }
    }

    pub fn try_get<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let process = std::process::id();
        let mut chain = self;
        while let Some(link) = chain.0.get().filter(|link| link.process != process) {
            chain = &link.next;
        }
        let link = chain.0.get_or_try_init(|| {
            Ok(Box::new(Link { process, value: Some(make()?), next: Self::new() }))
        })?;
        Ok(link.value.as_ref().expect("taken only on drop"))
    }
}

impl<T> Drop for Link<T> {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // Its destructor might wait for a thread that only the parent has.
            std::mem::forget(self.value.take());
        }
    }
}
