//! The part of the C API that the wrapper uses.
//!
//! A struct that starts with its size may stop after the last field that is needed.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

#[repr(C)]
pub struct pt_tensor {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct pt_tensor_spec {
    pub struct_size: usize,
    pub dtype: c_int,
    pub rank: i32,
    pub shape: *const i64,
    pub layout: *const c_char,
}

#[repr(C)]
pub struct pt_wrap_options {
    pub struct_size: usize,
    pub release: unsafe extern "C" fn(*mut c_void),
    pub release_context: *mut c_void,
}

#[repr(C)]
pub struct pt_index {
    pub kind: c_int,
    pub start: i64,
    pub stop: i64,
    pub step: i64,
}

#[repr(C)]
pub struct pt_copy_options {
    pub struct_size: usize,
    pub src_layout: *const c_char,
    pub scale: *const f64,
    pub mean: *const f64,
    pub std: *const f64,
    pub scale_count: i64,
    pub mean_count: i64,
    pub std_count: i64,
}

#[repr(C)]
#[derive(Default)]
pub struct pt_memory_stats {
    pub struct_size: usize,
    pub num_allocs: i64,
    pub bytes_in_use: i64,
    pub peak_bytes_in_use: i64,
}

extern "C" {
    pub fn pt_error_message() -> *const c_char;
    pub fn pt_tensor_allocate(
        spec: *const pt_tensor_spec,
        options: *const c_void,
        out: *mut *mut pt_tensor,
    ) -> c_int;
    pub fn pt_tensor_wrap(
        spec: *const pt_tensor_spec,
        data: *mut c_void,
        strides_bytes: *const i64,
        read_only: bool,
        options: *const pt_wrap_options,
        out: *mut *mut pt_tensor,
    ) -> c_int;
    pub fn pt_tensor_retain(tensor: *mut pt_tensor);
    pub fn pt_tensor_release(tensor: *mut pt_tensor);
    pub fn pt_tensor_element_count(tensor: *const pt_tensor) -> i64;
    pub fn pt_tensor_data(tensor: *const pt_tensor) -> *mut c_void;
    pub fn pt_tensor_index(
        tensor: *const pt_tensor,
        count: i32,
        indices: *const pt_index,
        out: *mut *mut pt_tensor,
    ) -> c_int;
    pub fn pt_tensor_copy(
        dst: *const pt_tensor,
        src: *const pt_tensor,
        options: *const pt_copy_options,
    ) -> c_int;
    pub fn pt_tensor_fill(dst: *const pt_tensor, dtype: c_int, value: *const c_void) -> c_int;
    pub fn pt_shape_calc_size(
        dtype: c_int,
        rank: i32,
        shape: *const i64,
        out_bytes: *mut i64,
    ) -> c_int;
    pub fn pt_memory_get_stats(device: *const c_void, out: *mut pt_memory_stats) -> c_int;
}
