//! Code that a setting holds, with the name that results record in its place.

use std::fmt;
use std::sync::Arc;

/// Two are equal if their names are.
pub(crate) struct Named<T: ?Sized> {
    pub name: String,
    pub code: Arc<T>,
}

impl<T: ?Sized> Clone for Named<T> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), code: self.code.clone() }
    }
}

impl<T: ?Sized> PartialEq for Named<T> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl<T: ?Sized> fmt::Debug for Named<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}
