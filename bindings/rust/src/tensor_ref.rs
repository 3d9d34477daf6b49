//! The handle inside every tensor, and what can be asked of it.

use std::ffi::CStr;
use std::fmt;
use std::mem::{align_of, size_of};
use std::ptr::NonNull;

use crate::error::{c_array, c_rank, c_string, check, created};
use crate::{sys, DType, Element, Error, Quantization, Result, Status, Tensor, TensorMut};

/// What a [`Tensor`] and a [`TensorMut`] dereference to: the description, and reading.
///
/// It is only ever borrowed, and its elements do not change while it is.
//
// The lifetimes are on the two wrappers and `Drop` is here, since letting go touches no element. So
// a borrow ends at a tensor's last use, as a slice's does, and not at the end of its scope.
pub struct TensorRef {
    pub(crate) handle: *mut sys::pt_tensor,
}

// SAFETY: a description is immutable, its count is atomic, and any thread may release it. The
// wrappers' borrows rule the elements.
unsafe impl Send for TensorRef {}
// SAFETY: as above.
unsafe impl Sync for TensorRef {}

impl Drop for TensorRef {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `self` holds.
        unsafe { sys::pt_tensor_release(self.handle) }
    }
}

/// Calls `body` with a spec, whose arrays last as long as that call.
pub(crate) fn with_spec<R>(
    dtype: DType,
    shape: &[i64],
    layout: &str,
    body: impl FnOnce(&sys::pt_tensor_spec) -> Result<R>,
) -> Result<R> {
    let layout = c_string(layout)?;
    body(&sys::pt_tensor_spec {
        struct_size: size_of::<sys::pt_tensor_spec>(),
        dtype: dtype as _,
        rank: c_rank(shape),
        shape: shape.as_ptr(),
        layout: layout.as_ptr(),
        quantization: std::ptr::null(),
    })
}

/// Checks that `count` elements are exactly those of `shape`.
pub(crate) fn check_count<T: Element>(shape: &[i64], count: usize) -> Result<()> {
    let mut size_bytes = 0;
    // SAFETY: the rank is that of the shape.
    check(unsafe {
        sys::pt_shape_calc_size(T::DTYPE as _, c_rank(shape), shape.as_ptr(), &mut size_bytes)
    })?;
    let needed = size_bytes as u64 / size_of::<T>() as u64;
    if needed == count as u64 {
        return Ok(());
    }
    Err(Error::new(
        Status::Shape,
        format!("the shape {shape:?} has {needed} elements, not {count}"),
    ))
}

/// C takes one rank for several arrays, so it cannot see one that is too short.
pub(crate) fn per_axis<T>(values: &[T], rank: usize, name: &str) -> Result<*const T> {
    if values.len() == rank {
        return Ok(values.as_ptr());
    }
    let message = format!("'{name}' has {} entries, but the tensor has rank {rank}", values.len());
    Err(Error::new(Status::Shape, message))
}

impl TensorRef {
    /// Takes over the reference that `call` hands out.
    pub(crate) fn new(
        call: impl FnOnce(*mut *mut sys::pt_tensor) -> sys::pt_status,
    ) -> Result<Self> {
        Ok(Self { handle: created(call)? })
    }

    pub(crate) fn retained(&self) -> Self {
        // SAFETY: `self` holds a reference, so the handle is live.
        unsafe { sys::pt_tensor_retain(self.handle) };
        Self { handle: self.handle }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        // SAFETY: the handle is live.
        let code = unsafe { sys::pt_tensor_dtype(self.handle) };
        DType::from_code(code).expect("the C library has a dtype that this crate does not know")
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        // SAFETY: the handle is live.
        unsafe { sys::pt_tensor_rank(self.handle) as usize }
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[i64] {
        // SAFETY: the handle has one for each axis, and never changes them.
        unsafe { c_array(sys::pt_tensor_shape(self.handle), self.rank()) }
    }

    /// From one entry of each axis to the next.
    pub fn strides_bytes(&self) -> &[i64] {
        // SAFETY: the handle has one for each axis, and never changes them.
        unsafe { c_array(sys::pt_tensor_strides_bytes(self.handle), self.rank()) }
    }

    /// The product of the shape.
    pub fn element_count(&self) -> i64 {
        // SAFETY: the handle is live.
        unsafe { sys::pt_tensor_element_count(self.handle) }
    }

    /// A capital letter for each axis, such as `"NCHW"`, or `""`.
    pub fn layout(&self) -> &str {
        // SAFETY: the string, if there is one, is the handle's.
        let letters = unsafe {
            let letters = sys::pt_tensor_layout(self.handle);
            (!letters.is_null()).then(|| CStr::from_ptr(letters))
        };
        letters.and_then(|letters| letters.to_str().ok()).unwrap_or("")
    }

    /// How its integers stand for real numbers, if they do.
    pub fn quantization(&self) -> Option<Quantization> {
        // SAFETY: the struct, if there is one, is the handle's.
        unsafe { Quantization::read(sys::pt_tensor_quantization(self.handle)) }
    }

    /// Whether it is dense and row-major.
    pub fn is_contiguous(&self) -> bool {
        // SAFETY: the handle is live.
        unsafe { sys::pt_tensor_is_contiguous(self.handle) }
    }

    /// The same elements, borrowed.
    pub fn view(&self) -> Tensor<'_> {
        // SAFETY: they do not change while `self` is borrowed.
        unsafe { Tensor::sharing(self.retained()) }
    }

    /// The elements as they are stored, with no copy.
    ///
    /// # Errors
    /// [`Status::DType`] unless they are of type `T`, and [`Status::CopyRequired`] unless they are
    /// dense and aligned.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        // SAFETY: they are valid, and do not change while `self` is borrowed.
        Ok(unsafe { self.elements()?.as_ref() })
    }

    /// A copy of the elements in row-major order, converted to `T`. A quantized tensor gives its
    /// real values.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let mut dense = TensorMut::zeros(T::DTYPE, self.shape(), "")?;
        dense.copy_from(self)?;
        Ok(dense.as_slice()?.to_vec())
    }

    /// Where the elements are, once it is certain that they are a valid `[T]`.
    pub(crate) fn elements<T: Element>(&self) -> Result<NonNull<[T]>> {
        if self.dtype() != T::DTYPE {
            let message = format!("the tensor is '{}', not '{}'", self.dtype(), T::DTYPE);
            return Err(Error::new(Status::DType, message));
        }
        // SAFETY: the handle is live. No tensor of this crate is on a device.
        let first = unsafe { sys::pt_tensor_data(self.handle) }.cast::<T>();
        let count = self.element_count() as usize;
        let Some(start) = NonNull::new(first).filter(|_| count > 0) else {
            return Ok(NonNull::slice_from_raw_parts(NonNull::dangling(), 0));
        };
        if !self.is_contiguous() || first as usize % align_of::<T>() != 0 {
            let message = "the tensor is strided or misaligned: use to_vec, or copy it first";
            return Err(Error::new(Status::CopyRequired, message));
        }
        // SAFETY: a dense tensor has at least a byte for each element.
        let bytes = unsafe { c_array(first.cast::<u8>(), count) };
        if T::DTYPE == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
            let message = "the tensor has a bool that is neither 0 nor 1: use to_vec::<u8>";
            return Err(Error::new(Status::DType, message));
        }
        Ok(NonNull::slice_from_raw_parts(start, count))
    }
}

impl fmt::Debug for TensorRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{:?}{}", self.dtype(), self.shape(), self.layout())
    }
}
