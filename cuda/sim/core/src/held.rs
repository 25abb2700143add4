//! What a C caller holds, and passes back.

use std::ffi::{CStr, c_char};

use crate::hooks::Handle;

/// Gives a value to the caller as a handle.
pub fn into_handle<T>(value: T) -> Handle {
    Box::into_raw(Box::new(value)) as Handle
}

/// A handle to a `T`, as a C caller passes it back: null, or from [`into_handle`] and not yet destroyed.
/// The few numbers that name a default stream count as null.
#[repr(transparent)]
pub struct Held<T>(*mut T);

impl<T> Clone for Held<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Held<T> {}

impl<T> Held<T> {
    pub fn get(&self) -> Option<&T> {
        const LAST_DEFAULT_STREAM: Handle = 2;
        // SAFETY: by this type's contract any other pointer is live.
        (self.handle() > LAST_DEFAULT_STREAM).then(|| unsafe { &*self.0 })
    }

    pub fn handle(self) -> Handle {
        self.0 as Handle
    }

    /// `None` if it was null.
    pub fn destroy(self) -> Option<()> {
        self.get()?;
        // SAFETY: it came from `into_handle`, and a caller may not use a handle that it has destroyed.
        drop(unsafe { Box::from_raw(self.0) });
        Some(())
    }
}

/// A C caller's text: null, or a C string. Only a C caller can make one.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub fn read(self) -> Option<String> {
        // SAFETY: by this type's contract a pointer that is not null is to a C string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into_owned())
    }
}
