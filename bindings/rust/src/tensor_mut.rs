//! Tensors that can be written.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::size_of;
use std::ops::Deref;
use std::ptr::{null, null_mut};

use crate::error::check;
use crate::tensor_ref::{check_count, with_spec};
use crate::{sys, DType, Element, Index, Number, Quantization, Result, Tensor, TensorRef};

/// `(source * scale - mean) / std`. Each has no value, one, or one for each entry of the C axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Normalization<'a> {
    pub scale: &'a [f64],
    pub mean: &'a [f64],
    pub std: &'a [f64],
}

/// Elements that nothing else reads or writes during `'a`.
///
/// A `TensorMut<'static>` keeps its memory alive. Taking a view uses the tensor up, so to keep the
/// whole, take the view from [`view_mut`](Self::view_mut).
///
/// ```
/// use pytensor::{DType, Index, Tensor, TensorMut};
///
/// let mut batch = TensorMut::zeros(DType::Float32, &[2, 3, 1, 2], "NCHW")?;
/// let pixels = Tensor::from_slice(&[1_u8, 2, 3, 4, 5, 6], &[1, 2, 3], "HWC")?;
/// batch.view_mut().index(&[Index::At(1)])?.copy_from(&pixels)?;
/// assert_eq!(batch.as_slice::<f32>()?[6..], [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
/// # Ok::<(), pytensor::Error>(())
/// ```
///
/// It cannot be written while a view of it is still to be read:
///
/// ```compile_fail,E0502
/// let mut batch = pytensor::TensorMut::zeros(pytensor::DType::Float32, &[2], "")?;
/// let kept = batch.view().clone();
/// batch.fill(1.0)?;
/// kept.as_slice::<f32>()?;
/// # Ok::<(), pytensor::Error>(())
/// ```
#[derive(Debug)]
pub struct TensorMut<'a>(TensorRef, PhantomData<&'a mut [u8]>);

impl TensorMut<'static> {
    /// New, zeroed memory from the pool.
    pub fn zeros(dtype: DType, shape: &[i64], layout: &str) -> Result<Self> {
        let options = sys::pt_tensor_options {
            struct_size: size_of::<sys::pt_tensor_options>(),
            allocator: null_mut(),
            name: null(),
            origin: null(),
            minor_to_major: null(),
            padding: null(),
            zeroed: true,
        };
        let tensor = with_spec(dtype, shape, layout, |spec| {
            // SAFETY: both structs outlive the call.
            TensorRef::new(|out| unsafe { sys::pt_tensor_allocate(spec, &options, out) })
        })?;
        Ok(Self(tensor, PhantomData))
    }

    /// Takes a vector over, with no copy. It is dropped with the last view of it.
    pub fn from_vec<T: Element>(mut elements: Vec<T>, shape: &[i64], layout: &str) -> Result<Self> {
        unsafe extern "C" fn drop_vec<T>(context: *mut c_void) {
            // SAFETY: it is the box that is made below, and this runs once.
            drop(unsafe { Box::from_raw(context.cast::<Vec<T>>()) });
        }

        check_count::<T>(shape, elements.len())?;
        let data = elements.as_mut_ptr().cast();
        let options = sys::pt_wrap_options {
            struct_size: size_of::<sys::pt_wrap_options>(),
            release: Some(drop_vec::<T>),
            release_context: Box::into_raw(Box::new(elements)).cast(),
            device: Default::default(),
            name: null(),
            origin: null(),
            allocator_name: c"Vec".as_ptr(),
            owned: false,
        };
        let tensor = with_spec(T::DTYPE, shape, layout, |spec| {
            // SAFETY: the shape covers just the vector, which lives until C releases it.
            TensorRef::new(|out| unsafe {
                sys::pt_tensor_wrap(spec, data, null(), false, &options, out)
            })
        });
        if tensor.is_err() {
            // SAFETY: C takes the vector over only if it succeeds.
            unsafe { drop_vec::<T>(options.release_context) };
        }
        Ok(Self(tensor?, PhantomData))
    }
}

impl<'a> TensorMut<'a> {
    /// # Safety
    /// The elements are valid, and nothing else reads or writes them, during `'a`.
    pub(crate) unsafe fn exclusive(tensor: TensorRef) -> Self {
        Self(tensor, PhantomData)
    }

    /// Borrows row-major elements, with no copy. They must be exactly those of `shape`.
    pub fn from_slice<T: Number>(
        elements: &'a mut [T],
        shape: &[i64],
        layout: &str,
    ) -> Result<Self> {
        check_count::<T>(shape, elements.len())?;
        let data = elements.as_mut_ptr().cast();
        let tensor = with_spec(T::DTYPE, shape, layout, |spec| {
            // SAFETY: the shape covers just the slice, and whatever C writes there is a `T`.
            TensorRef::new(|out| unsafe {
                sys::pt_tensor_wrap(spec, data, null(), false, null(), out)
            })
        })?;
        Ok(Self(tensor, PhantomData))
    }

    /// Gives up writing, so that the elements can be shared.
    pub fn freeze(self) -> Tensor<'a> {
        // SAFETY: the only handle that could write them is used up.
        unsafe { Tensor::sharing(self.0) }
    }

    /// The same elements, borrowed for writing.
    pub fn view_mut(&mut self) -> TensorMut<'_> {
        TensorMut(self.retained(), PhantomData)
    }

    /// As [`as_slice`](TensorRef::as_slice), for writing.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        // SAFETY: they are valid, and `self` is the only way to them.
        Ok(unsafe { self.elements()?.as_mut() })
    }

    /// Sets every element, converting as a copy does.
    pub fn fill<T: Element>(&mut self, value: T) -> Result<()> {
        let value = std::ptr::from_ref(&value).cast();
        // SAFETY: the value has the dtype that is named, and `self` is the only way to the elements.
        check(unsafe { sys::pt_tensor_fill(self.handle, T::DTYPE as _, value) })
    }

    /// Copies and converts in one pass. If both have a layout, axes match by letter; otherwise the
    /// source broadcasts as in NumPy. Into an integer, values round half to even and saturate.
    pub fn copy_from(&mut self, source: &TensorRef) -> Result<()> {
        self.normalize_from(source, Normalization::default())
    }

    /// As [`copy_from`](Self::copy_from), normalising in the same pass.
    pub fn normalize_from(&mut self, source: &TensorRef, how: Normalization) -> Result<()> {
        let options = sys::pt_copy_options {
            struct_size: size_of::<sys::pt_copy_options>(),
            src_layout: null(),
            scale: how.scale.as_ptr(),
            mean: how.mean.as_ptr(),
            std: how.std.as_ptr(),
            scale_count: how.scale.len() as i64,
            mean_count: how.mean.len() as i64,
            std_count: how.std.len() as i64,
        };
        // SAFETY: the counts are those of the arrays, and `self` is the only way to the elements.
        check(unsafe { sys::pt_tensor_copy(self.handle, source.handle, &options) })
    }

    /// The view takes the tensor's place, so it is still the only way to its elements.
    fn narrow(self, view: impl FnOnce(&Tensor<'a>) -> Result<Tensor<'a>>) -> Result<Self> {
        Ok(Self(view(&self.freeze())?.0, PhantomData))
    }

    /// As [`Tensor::index`].
    pub fn index(self, indices: &[Index]) -> Result<Self> {
        self.narrow(|whole| whole.index(indices))
    }

    /// As [`Tensor::window`].
    pub fn window(self, shape: &[i64], coords: &[i64]) -> Result<Self> {
        self.narrow(|whole| whole.window(shape, coords))
    }

    /// As [`Tensor::reshape`].
    pub fn reshape(self, shape: &[i64]) -> Result<Self> {
        self.narrow(|whole| whole.reshape(shape))
    }

    /// As [`Tensor::transpose`].
    pub fn transpose(self, axes: &[i32]) -> Result<Self> {
        self.narrow(|whole| whole.transpose(axes))
    }

    /// As [`Tensor::transpose_to`].
    pub fn transpose_to(self, layout: &str) -> Result<Self> {
        self.narrow(|whole| whole.transpose_to(layout))
    }

    /// As [`Tensor::relabel`].
    pub fn relabel(self, layout: &str, quantization: Option<&Quantization>) -> Result<Self> {
        self.narrow(|whole| whole.relabel(layout, quantization))
    }
}

impl Deref for TensorMut<'_> {
    type Target = TensorRef;

    fn deref(&self) -> &TensorRef {
        &self.0
    }
}
