use std::ffi::c_char;

/// A C caller's place for a result: null, or valid for writes. Only a C caller can make one.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Stores the value, or gives `if_null`.
    pub fn set<E>(self, value: T, if_null: E) -> Result<(), E> {
        if self.0.is_null() {
            return Err(if_null);
        }
        // SAFETY: the pointer is not null, so by this type's contract it is valid for writes.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

impl Out<c_char> {
    /// Stores as much of the text as fits, and a terminator.
    ///
    /// # Safety
    /// The caller gave room for `capacity` bytes.
    pub unsafe fn set_text<E>(self, text: &str, capacity: usize, if_no_room: E) -> Result<(), E> {
        if self.0.is_null() || capacity == 0 {
            return Err(if_no_room);
        }
        let length = text.len().min(capacity - 1);
        // SAFETY: `length + 1` is at most `capacity`.
        unsafe {
            self.0.copy_from_nonoverlapping(text.as_ptr().cast(), length);
            self.0.add(length).write(0);
        }
        Ok(())
    }
}
