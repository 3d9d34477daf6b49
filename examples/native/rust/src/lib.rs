//! A small safe wrapper over libpytensor.

mod sys;

use std::ffi::{c_int, c_void, CStr, CString};
use std::marker::PhantomData;
use std::mem::{size_of, size_of_val};
use std::ops::Range;
use std::ptr::{null, null_mut};

/// The library's message.
#[derive(Debug)]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

fn check(status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the message is this thread's, and is copied before the next call.
    let message = unsafe { CStr::from_ptr(sys::pt_error_message()) };
    Err(Error(message.to_string_lossy().into_owned()))
}

/// # Safety
/// `DTYPE` must be the `pt_dtype` of this type, and every bit pattern must be a value of it.
pub unsafe trait Element: Copy + Default + Send + 'static {
    const DTYPE: c_int;
}

unsafe impl Element for u8 {
    const DTYPE: c_int = 6;
}

unsafe impl Element for f32 {
    const DTYPE: c_int = 11;
}

pub enum Index {
    At(i64),
    Slice(Range<i64>),
    Reversed,
}

/// A counted reference: clones and views share the memory. Like a `Cell`, it is written through
/// `&self`, lends no references to its elements, and stays on one thread.
pub struct Tensor<T: Element> {
    handle: *mut sys::pt_tensor,
    element: PhantomData<T>,
}

impl<T: Element> Tensor<T> {
    fn make(call: impl FnOnce(*mut *mut sys::pt_tensor) -> c_int) -> Result<Self> {
        let mut handle = null_mut();
        check(call(&mut handle))?;
        Ok(Self {
            handle,
            element: PhantomData,
        })
    }

    fn with_spec<R>(
        shape: &[i64],
        layout: &str,
        body: impl FnOnce(&sys::pt_tensor_spec) -> Result<R>,
    ) -> Result<R> {
        let layout = CString::new(layout).map_err(|error| Error(error.to_string()))?;
        body(&sys::pt_tensor_spec {
            struct_size: size_of::<sys::pt_tensor_spec>(),
            dtype: T::DTYPE,
            rank: shape.len().try_into().unwrap_or(i32::MAX),
            shape: shape.as_ptr(),
            layout: layout.as_ptr(),
        })
    }

    pub fn zeros(shape: &[i64], layout: &str) -> Result<Self> {
        // SAFETY: the spec's arrays outlive the call.
        let tensor = Self::with_spec(shape, layout, |spec| {
            Self::make(|out| unsafe { sys::pt_tensor_allocate(spec, null(), out) })
        })?;
        let zero: *const T = &T::default();
        // SAFETY: the value has the dtype that is named.
        check(unsafe { sys::pt_tensor_fill(tensor.handle, T::DTYPE, zero.cast()) })?;
        Ok(tensor)
    }

    /// Takes the vector over without a copy. It is dropped with the last view of it.
    pub fn from_vec(mut elements: Vec<T>, shape: &[i64], layout: &str) -> Result<Self> {
        unsafe extern "C" fn drop_vec<T>(context: *mut c_void) {
            drop(Box::from_raw(context.cast::<Vec<T>>()));
        }
        Self::with_spec(shape, layout, |spec| {
            let (given, mut needed) = (size_of_val(&elements[..]), 0);
            // SAFETY: the spec's arrays outlive the call.
            check(unsafe {
                sys::pt_shape_calc_size(spec.dtype, spec.rank, spec.shape, &mut needed)
            })?;
            if needed as u64 != given as u64 {
                return Err(Error(format!(
                    "shape {shape:?} needs {needed} bytes, not {given}"
                )));
            }
            let data = elements.as_mut_ptr().cast();
            let options = sys::pt_wrap_options {
                struct_size: size_of::<sys::pt_wrap_options>(),
                release: drop_vec::<T>,
                release_context: Box::into_raw(Box::new(elements)).cast(),
            };
            // SAFETY: the shape fits the vector. The library drops it only if the call succeeds.
            Self::make(|out| unsafe {
                sys::pt_tensor_wrap(spec, data, null(), false, &options, out)
            })
            .inspect_err(|_| unsafe { drop_vec::<T>(options.release_context) })
        })
    }

    /// A view, as by NumPy's basic indexing.
    pub fn index(&self, indices: &[Index]) -> Result<Self> {
        let raw = |kind, start, stop, step| sys::pt_index {
            kind,
            start,
            stop,
            step,
        };
        let indices: Vec<_> = indices
            .iter()
            .map(|index| match index {
                Index::At(entry) => raw(0, *entry, 0, 0),
                Index::Slice(range) => raw(1, range.start, range.end, 1),
                Index::Reversed => raw(1, i64::MAX, i64::MIN, -1),
            })
            .collect();
        let count = indices.len().try_into().unwrap_or(i32::MAX);
        // SAFETY: there are at least `count` indices, and the library checks each.
        Self::make(|out| unsafe { sys::pt_tensor_index(self.handle, count, indices.as_ptr(), out) })
    }

    /// `self = (src * scale - mean) / std`, with axes matched by letter.
    pub fn copy_from<S: Element>(
        &self,
        src: &Tensor<S>,
        scale: &[f64],
        mean: &[f64],
        std: &[f64],
    ) -> Result<()> {
        let options = sys::pt_copy_options {
            struct_size: size_of::<sys::pt_copy_options>(),
            src_layout: null(),
            scale: scale.as_ptr(),
            mean: mean.as_ptr(),
            std: std.as_ptr(),
            scale_count: scale.len() as i64,
            mean_count: mean.len() as i64,
            std_count: std.len() as i64,
        };
        // SAFETY: no reference to either side's elements exists.
        check(unsafe { sys::pt_tensor_copy(self.handle, src.handle, &options) })
    }

    pub fn get(&self, coords: &[i64]) -> Result<T> {
        let view = self.index(&coords.iter().map(|&at| Index::At(at)).collect::<Vec<_>>())?;
        // SAFETY: the view is live, and is read only if it has an element.
        unsafe {
            match sys::pt_tensor_element_count(view.handle) {
                1 => Ok(sys::pt_tensor_data(view.handle).cast::<T>().read()),
                count => Err(Error(format!("{coords:?} names {count} elements, not 1"))),
            }
        }
    }
}

impl<T: Element> Clone for Tensor<T> {
    fn clone(&self) -> Self {
        // SAFETY: `self` holds a reference, so the handle is live.
        unsafe { sys::pt_tensor_retain(self.handle) };
        Self {
            handle: self.handle,
            element: PhantomData,
        }
    }
}

impl<T: Element> Drop for Tensor<T> {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `self` holds.
        unsafe { sys::pt_tensor_release(self.handle) }
    }
}

/// The peak, and the bytes in use now.
pub fn memory_stats() -> Result<(i64, i64)> {
    let mut stats = sys::pt_memory_stats {
        struct_size: size_of::<sys::pt_memory_stats>(),
        ..Default::default()
    };
    // SAFETY: the library writes no more than `struct_size` bytes.
    check(unsafe { sys::pt_memory_get_stats(null(), &mut stats) })?;
    Ok((stats.peak_bytes_in_use, stats.bytes_in_use))
}
