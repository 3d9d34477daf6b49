//! Errors, and the plumbing that every call to C shares.

use std::ffi::{c_char, CStr, CString};
use std::fmt;
use std::ptr::null_mut;

use crate::sys;

/// Declares an enum whose values are C's, with a way back from a number.
macro_rules! c_enum {
    ($(#[$about:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$doc])* $variant = $code,)* }

        impl $name {
            pub(crate) fn from_code(code: std::ffi::c_int) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }
        }
    };
}
pub(crate) use c_enum;

c_enum! {
    /// The kind of a failure.
    pub enum Status {
        /// A value that makes no sense.
        Argument = 1,
        /// Shapes, ranks or layouts that do not agree.
        Shape = 2,
        /// The wrong element type or quantization.
        DType = 3,
        /// An index or a window outside its tensor.
        Bounds = 4,
        /// Elements that do not fit in their memory.
        Capacity = 5,
        /// A write to memory that is shared or read-only.
        ReadOnly = 6,
        /// Memory on the wrong device.
        Target = 7,
        /// It cannot be done without a copy.
        CopyRequired = 8,
        /// Past a limit, or more than the machine has.
        OutOfMemory = 9,
        /// Right in itself, but not possible now.
        State = 10,
        /// The model has no such port.
        UnknownName = 11,
        /// A model's file is missing or damaged.
        Format = 12,
        /// The runtime is missing, or it failed.
        Service = 13,
        /// A run did not end within its timeout.
        Deadline = 14,
        /// A run was cancelled.
        Cancelled = 15,
    }
}

/// Why a call failed. It displays as a sentence that names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    status: Status,
    message: String,
}

/// The result of any call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// The kind of failure, to match on.
    pub fn status(&self) -> Status {
        self.status
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) fn check(status: sys::pt_status) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the message is this thread's, and lasts until its next call.
    let message = unsafe { owned_string(sys::pt_error_message()) };
    Err(Error::new(Status::from_code(status).unwrap_or(Status::Service), message))
}

/// Calls a function whose last argument receives a handle, which is then never null.
pub(crate) fn created<T>(call: impl FnOnce(*mut *mut T) -> sys::pt_status) -> Result<*mut T> {
    let mut handle = null_mut();
    check(call(&mut handle))?;
    Ok(handle)
}

pub(crate) fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|error| {
        let text = String::from_utf8_lossy(&error.into_vec()).into_owned();
        Error::new(Status::Argument, format!("{text:?} has a NUL character"))
    })
}

pub(crate) fn c_pairs(pairs: &[(&str, &str)]) -> Result<Vec<(CString, CString)>> {
    pairs.iter().map(|&(first, second)| Ok((c_string(first)?, c_string(second)?))).collect()
}

/// A length as C's count of axes. C refuses one that is too large before it reads any.
pub(crate) fn c_rank<T>(axes: &[T]) -> i32 {
    axes.len().try_into().unwrap_or(i32::MAX)
}

/// # Safety
/// `text` is a C string, or null, which gives an empty one.
pub(crate) unsafe fn owned_string(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller says so.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// # Safety
/// `first` points at `count` values that do not change during `'a`, or `count` is 0.
pub(crate) unsafe fn c_array<'a, T>(first: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: the caller says so.
    unsafe { std::slice::from_raw_parts(first, count) }
}
