//! Shared tensors, and their views.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::size_of_val;
use std::ops::{Deref, Range};
use std::ptr::null;

use crate::error::{c_rank, c_string, check};
use crate::tensor_ref::{check_count, per_axis, with_spec};
use crate::{sys, Element, Error, Quantization, Result, Status, TensorMut, TensorRef};

/// One part of an index, as in NumPy. A negative entry counts from the end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Index {
    /// `[i]`, which removes the axis.
    At(i64),
    /// `[start:stop]`, clamped to the axis.
    Slice(Range<i64>),
    /// `[start:stop:step]`. `i64::MIN` and `i64::MAX` reach the ends.
    Stepped(i64, i64, i64),
    /// `[:]`
    All,
    /// `[::-1]`
    Reversed,
    /// `[None]`
    NewAxis,
    /// `[...]`
    Ellipsis,
}

impl Index {
    fn to_c(&self) -> sys::pt_index {
        let (kind, start, stop, step) = match *self {
            Self::At(entry) => (sys::PT_INDEX_AT, entry, 0, 0),
            Self::Slice(Range { start, end }) => (sys::PT_INDEX_SLICE, start, end, 1),
            Self::Stepped(start, stop, step) => (sys::PT_INDEX_SLICE, start, stop, step),
            Self::All => (sys::PT_INDEX_SLICE, 0, i64::MAX, 1),
            Self::Reversed => (sys::PT_INDEX_SLICE, i64::MAX, i64::MIN, -1),
            Self::NewAxis => (sys::PT_INDEX_NEW_AXIS, 0, 0, 0),
            Self::Ellipsis => (sys::PT_INDEX_ELLIPSIS, 0, 0, 0),
        };
        sys::pt_index { kind, start, stop, step }
    }
}

/// Elements that do not change during `'a`. Its clones and views share them, with no copy.
///
/// A `Tensor<'static>` keeps its memory alive. Wherever a layout is asked for, `""` is none.
///
/// ```
/// use pytensor::Index::{All, Reversed};
/// use pytensor::Tensor;
///
/// let grid = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], "HW")?;
/// assert_eq!(grid.index(&[All, Reversed])?.to_vec::<i32>()?, [3, 2, 1, 6, 5, 4]);
/// assert_eq!(grid.transpose_to("WH")?.shape(), [3, 2]);
/// # Ok::<(), pytensor::Error>(())
/// ```
///
/// No view outlives a slice that it borrows:
///
/// ```compile_fail,E0505
/// let pixels = vec![0_u8; 6];
/// let row = pytensor::Tensor::from_slice(&pixels, &[2, 3], "")?.reshape(&[6])?;
/// drop(pixels);
/// row.as_slice::<u8>()?;
/// # Ok::<(), pytensor::Error>(())
/// ```
#[derive(Debug)]
pub struct Tensor<'a>(pub(crate) TensorRef, PhantomData<&'a [u8]>);

impl Tensor<'static> {
    /// Takes a vector over, with no copy. It is dropped with the last view of it.
    pub fn from_vec<T: Element>(elements: Vec<T>, shape: &[i64], layout: &str) -> Result<Self> {
        Ok(TensorMut::from_vec(elements, shape, layout)?.freeze())
    }
}

impl<'a> Tensor<'a> {
    /// # Safety
    /// The elements stay valid, and nothing writes them, for as long as `'a` and a holder last.
    pub(crate) unsafe fn sharing(tensor: TensorRef) -> Self {
        Self(tensor, PhantomData)
    }

    /// Borrows row-major elements, with no copy. They must be exactly those of `shape`.
    pub fn from_slice<T: Element>(elements: &'a [T], shape: &[i64], layout: &str) -> Result<Self> {
        check_count::<T>(shape, elements.len())?;
        // SAFETY: the shape covers just the slice.
        unsafe { Self::wrap(elements.as_ptr(), shape, null(), layout) }
    }

    /// Borrows elements that have gaps, such as a frame whose rows are padded. The first is the
    /// slice's first, and one that would lie outside the slice is [`Status::Capacity`].
    pub fn from_strided<T: Element>(
        elements: &'a [T],
        shape: &[i64],
        strides_bytes: &[i64],
        layout: &str,
    ) -> Result<Self> {
        let strides = per_axis(strides_bytes, shape.len(), "strides_bytes")?;
        let (dtype, rank, mut begin, mut end) = (T::DTYPE as _, c_rank(shape), 0, 0);
        // SAFETY: both arrays have that rank.
        check(unsafe {
            sys::pt_shape_calc_extent(dtype, rank, shape.as_ptr(), strides, &mut begin, &mut end)
        })?;
        let size = size_of_val(elements);
        if begin < 0 || end as u64 > size as u64 {
            let message = format!("the elements span bytes {begin} to {end} of a slice of {size}");
            return Err(Error::new(Status::Capacity, message));
        }
        // SAFETY: every element is in the slice.
        unsafe { Self::wrap(elements.as_ptr(), shape, strides, layout) }
    }

    /// # Safety
    /// The elements are borrowed for `'a`. `strides_bytes` is null, or has the shape's rank.
    unsafe fn wrap<T: Element>(
        first: *const T,
        shape: &[i64],
        strides_bytes: *const i64,
        layout: &str,
    ) -> Result<Self> {
        let data = first.cast_mut().cast::<c_void>();
        with_spec(T::DTYPE, shape, layout, |spec| {
            // SAFETY: the caller says so, and C is told not to write.
            Self::made(|out| unsafe {
                sys::pt_tensor_wrap(spec, data, strides_bytes, true, null(), out)
            })
        })
    }

    /// For a call that gives a view of elements which are shared for `'a`.
    fn made(call: impl FnOnce(*mut *mut sys::pt_tensor) -> sys::pt_status) -> Result<Self> {
        Ok(Self(TensorRef::new(call)?, PhantomData))
    }

    /// A view, by NumPy's basic indexing.
    pub fn index(&self, indices: &[Index]) -> Result<Self> {
        let indices: Vec<_> = indices.iter().map(Index::to_c).collect();
        let count = c_rank(&indices);
        // SAFETY: there are that many, and C checks each.
        Self::made(|out| unsafe { sys::pt_tensor_index(self.handle, count, indices.as_ptr(), out) })
    }

    /// The window of `shape` at `coords`. One that sticks out is [`Status::Bounds`].
    pub fn window(&self, shape: &[i64], coords: &[i64]) -> Result<Self> {
        let shape = per_axis(shape, self.rank(), "shape")?;
        let coords = per_axis(coords, self.rank(), "coords")?;
        // SAFETY: both have an entry for each axis.
        Self::made(|out| unsafe { sys::pt_tensor_window(self.handle, shape, coords, out) })
    }

    /// The same elements in another shape, of which one dimension may be -1. It never copies: if no
    /// strides can express it, it is [`Status::CopyRequired`].
    pub fn reshape(&self, shape: &[i64]) -> Result<Self> {
        let rank = c_rank(shape);
        // SAFETY: the rank is that of the shape.
        Self::made(|out| unsafe { sys::pt_tensor_reshape(self.handle, rank, shape.as_ptr(), out) })
    }

    /// The view whose axis `i` is this one's `axes[i]`.
    pub fn transpose(&self, axes: &[i32]) -> Result<Self> {
        let axes = per_axis(axes, self.rank(), "axes")?;
        // SAFETY: it has an entry for each axis.
        Self::made(|out| unsafe { sys::pt_tensor_transpose(self.handle, axes, out) })
    }

    /// The view whose letters are in the order of `layout`.
    pub fn transpose_to(&self, layout: &str) -> Result<Self> {
        let layout = c_string(layout)?;
        // SAFETY: the string outlives the call.
        Self::made(|out| unsafe { sys::pt_tensor_transpose_to(self.handle, layout.as_ptr(), out) })
    }

    /// The same elements, with this layout and quantization in place of their own.
    pub fn relabel(&self, layout: &str, quantization: Option<&Quantization>) -> Result<Self> {
        let layout = c_string(layout)?;
        let quantization = quantization.map(Quantization::to_c).transpose()?;
        let quantization = quantization.as_ref().map_or(null(), std::ptr::from_ref);
        // SAFETY: the string, the struct and its arrays outlive the call.
        Self::made(|out| unsafe {
            sys::pt_tensor_relabel(self.handle, layout.as_ptr(), quantization, out)
        })
    }
}

impl Clone for Tensor<'_> {
    fn clone(&self) -> Self {
        Self(self.retained(), PhantomData)
    }
}

impl Deref for Tensor<'_> {
    type Target = TensorRef;

    fn deref(&self) -> &TensorRef {
        &self.0
    }
}
