//! Element types.

use std::fmt;

use crate::error::{c_enum, owned_string};
use crate::sys;

c_enum! {
    /// The type of a tensor's elements. Those that Rust lacks are read and written by a
    /// [copy](crate::TensorMut::copy_from), which converts.
    #[allow(missing_docs)]
    pub enum DType {
        Bool = 1,
        Int8 = 2,
        Int16 = 3,
        Int32 = 4,
        Int64 = 5,
        Uint8 = 6,
        Uint16 = 7,
        Uint32 = 8,
        Uint64 = 9,
        Float16 = 10,
        Float32 = 11,
        Float64 = 12,
        Complex64 = 13,
        Complex128 = 14,
        Bfloat16 = 15,
        Float8E4m3fn = 16,
        Float8E5m2 = 17,
    }
}

/// NumPy's name, such as `float32`.
impl fmt::Display for DType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the name is a static string.
        out.write_str(&unsafe { owned_string(sys::pt_dtype_name(*self as _)) })
    }
}

mod private {
    pub trait Sealed {}
}

/// A Rust type that a tensor can hold: `bool`, `f32`, `f64` or an integer of up to 64 bits.
pub trait Element: private::Sealed + Copy + Send + Sync + 'static {
    /// The same type, as a value.
    const DTYPE: DType;
}

/// An element for which any bits are a value: all but `bool`.
pub trait Number: Element {}

impl private::Sealed for bool {}
impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

macro_rules! numbers {
    ($($number:ty => $dtype:ident),*) => {$(
        impl private::Sealed for $number {}
        impl Number for $number {}
        impl Element for $number {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

numbers!(i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64, f32 => Float32, f64 => Float64);
numbers!(u8 => Uint8, u16 => Uint16, u32 => Uint32, u64 => Uint64);
