//! The part of the C API that the crate uses. tests/native/test_rust.py checks every item, and the
//! public enums' values, against the headers.
//!
//! An enum is a plain integer here, since a later library may return a value that is new.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

pub type pt_background = c_int;
pub type pt_channels = c_int;
pub type pt_crop_rounding = c_int;
pub type pt_device_kind = c_int;
pub type pt_dtype = c_int;
pub type pt_filter = c_int;
pub type pt_fit = c_int;
pub type pt_index_kind = c_int;
pub type pt_pixel_format = c_int;
pub type pt_port_kind = c_int;
pub type pt_region_kind = c_int;
pub type pt_side = c_int;
pub type pt_size_rule = c_int;
pub type pt_status = c_int;
pub type pt_yuv_matrix = c_int;
pub type pt_yuv_range = c_int;
pub type pt_release_fn = Option<unsafe extern "C" fn(*mut c_void)>;

pub const PT_SIDE_EITHER: pt_side = 0;
pub const PT_SIDE_INPUT: pt_side = 1;
pub const PT_SIDE_OUTPUT: pt_side = 2;

pub const PT_INDEX_AT: pt_index_kind = 0;
pub const PT_INDEX_SLICE: pt_index_kind = 1;
pub const PT_INDEX_NEW_AXIS: pt_index_kind = 2;
pub const PT_INDEX_ELLIPSIS: pt_index_kind = 3;

pub const PT_REGION_WHOLE: pt_region_kind = 0;
pub const PT_REGION_BOX: pt_region_kind = 1;
pub const PT_REGION_QUADRILATERAL: pt_region_kind = 2;

pub const PT_BACKGROUND_WHITE: pt_background = 0;
pub const PT_BACKGROUND_COLOUR: pt_background = 1;
pub const PT_BACKGROUND_NONE: pt_background = 2;

#[repr(C)]
pub struct pt_account([u8; 0]);
#[repr(C)]
pub struct pt_allocator([u8; 0]);
#[repr(C)]
pub struct pt_binding([u8; 0]);
#[repr(C)]
pub struct pt_cancel_token([u8; 0]);
#[repr(C)]
pub struct pt_model([u8; 0]);
#[repr(C)]
pub struct pt_recipe([u8; 0]);
#[repr(C)]
pub struct pt_tensor([u8; 0]);

#[repr(C)]
#[derive(Default)]
pub struct pt_device {
    pub kind: pt_device_kind,
    pub index: i32,
}

#[repr(C)]
pub struct pt_quantization {
    pub axis: i32,
    pub count: i64,
    pub scales: *const f64,
    pub zero_points: *const i64,
}

#[repr(C)]
pub struct pt_tensor_spec {
    pub struct_size: usize,
    pub dtype: pt_dtype,
    pub rank: i32,
    pub shape: *const i64,
    pub layout: *const c_char,
    pub quantization: *const pt_quantization,
}

#[repr(C)]
pub struct pt_tensor_options {
    pub struct_size: usize,
    pub allocator: *mut pt_allocator,
    pub name: *const c_char,
    pub origin: *const c_char,
    pub minor_to_major: *const i32,
    pub padding: *const i64,
    pub zeroed: bool,
}

#[repr(C)]
pub struct pt_wrap_options {
    pub struct_size: usize,
    pub release: pt_release_fn,
    pub release_context: *mut c_void,
    pub device: pt_device,
    pub name: *const c_char,
    pub origin: *const c_char,
    pub allocator_name: *const c_char,
    pub owned: bool,
}

#[repr(C)]
pub struct pt_index {
    pub kind: pt_index_kind,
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
    pub largest_alloc_size: i64,
    pub bytes_limit: i64,
    pub bytes_cached: i64,
    pub bytes_borrowed: i64,
    pub bytes_copied: i64,
}

#[repr(C)]
pub struct pt_frame {
    pub struct_size: usize,
    pub planes: [*const pt_tensor; 3],
    pub format: pt_pixel_format,
    pub matrix: pt_yuv_matrix,
    pub range: pt_yuv_range,
    pub orientation: i64,
    pub whole_height: i64,
    pub whole_width: i64,
}

#[repr(C)]
pub struct pt_region {
    pub kind: pt_region_kind,
    pub coordinates: [f64; 8],
}

#[repr(C)]
pub struct pt_recipe_spec {
    pub struct_size: usize,
    pub height: i64,
    pub width: i64,
    pub short_side: i64,
    pub fit: pt_fit,
    pub filter: pt_filter,
    pub crop_rounding: pt_crop_rounding,
    pub channels: pt_channels,
    pub pad: [u8; 3],
    pub scale: *const f64,
    pub mean: *const f64,
    pub std: *const f64,
    pub scale_count: i64,
    pub mean_count: i64,
    pub std_count: i64,
    pub background: pt_background,
    pub background_colour: [u8; 3],
    pub pad_alpha: u8,
    pub zero_padding: bool,
    pub size_rule: pt_size_rule,
    pub long_side: i64,
    pub target_height: i64,
    pub target_width: i64,
    pub multiple_of: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct pt_placement {
    pub top: i64,
    pub left: i64,
    pub height: i64,
    pub width: i64,
    pub to_source: [f64; 9],
    pub to_input: [f64; 9],
}

#[repr(C)]
pub struct pt_port {
    pub name: *const c_char,
    pub type_name: *const c_char,
    pub kind: pt_port_kind,
    pub dtype: pt_dtype,
    pub rank: i32,
    pub is_optional: bool,
    pub shape: *const i64,
    pub dimension_names: *const *const c_char,
    pub layout: *const c_char,
    pub quantization: *const pt_quantization,
}

#[repr(C)]
pub struct pt_port_layout {
    pub name: *const c_char,
    pub layout: *const c_char,
}

#[repr(C)]
pub struct pt_load_options {
    pub struct_size: usize,
    pub runtime_library: *const c_char,
    pub name: *const c_char,
    pub memory_limit_bytes: i64,
    pub threads: i32,
    pub layout_count: usize,
    pub layouts: *const pt_port_layout,
}

#[repr(C)]
pub struct pt_binding_options {
    pub struct_size: usize,
    pub forbids_copies: bool,
}

#[repr(C)]
pub struct pt_carry_pair {
    pub output: *const c_char,
    pub input: *const c_char,
}

#[repr(C)]
pub struct pt_run_options {
    pub struct_size: usize,
    pub timeout_ns: i64,
    pub cancel: *mut pt_cancel_token,
    pub output_count: usize,
    pub outputs: *const *const c_char,
}

#[repr(C)]
pub struct pt_port_copy {
    pub port: *const pt_port,
    pub size_bytes: i64,
    pub reason: *const c_char,
}

extern "C" {
    pub fn pt_error_message() -> *const c_char;
    pub fn pt_dtype_name(dtype: pt_dtype) -> *const c_char;
    pub fn pt_shape_calc_size(
        dtype: pt_dtype,
        rank: i32,
        shape: *const i64,
        out_size_bytes: *mut i64,
    ) -> pt_status;
    pub fn pt_shape_calc_extent(
        dtype: pt_dtype,
        rank: i32,
        shape: *const i64,
        strides_bytes: *const i64,
        out_begin_bytes: *mut i64,
        out_end_bytes: *mut i64,
    ) -> pt_status;

    pub fn pt_tensor_allocate(
        spec: *const pt_tensor_spec,
        options: *const pt_tensor_options,
        out_tensor: *mut *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_tensor_wrap(
        spec: *const pt_tensor_spec,
        data: *mut c_void,
        strides_bytes: *const i64,
        read_only: bool,
        options: *const pt_wrap_options,
        out_tensor: *mut *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_tensor_retain(tensor: *mut pt_tensor);
    pub fn pt_tensor_release(tensor: *mut pt_tensor);
    pub fn pt_tensor_dtype(tensor: *const pt_tensor) -> pt_dtype;
    pub fn pt_tensor_rank(tensor: *const pt_tensor) -> i32;
    pub fn pt_tensor_shape(tensor: *const pt_tensor) -> *const i64;
    pub fn pt_tensor_strides_bytes(tensor: *const pt_tensor) -> *const i64;
    pub fn pt_tensor_element_count(tensor: *const pt_tensor) -> i64;
    pub fn pt_tensor_layout(tensor: *const pt_tensor) -> *const c_char;
    pub fn pt_tensor_quantization(tensor: *const pt_tensor) -> *const pt_quantization;
    pub fn pt_tensor_is_read_only(tensor: *const pt_tensor) -> bool;
    pub fn pt_tensor_is_contiguous(tensor: *const pt_tensor) -> bool;
    pub fn pt_tensor_data(tensor: *const pt_tensor) -> *mut c_void;
    pub fn pt_tensor_index(
        tensor: *const pt_tensor,
        count: i32,
        indices: *const pt_index,
        out_view: *mut *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_tensor_window(
        tensor: *const pt_tensor,
        shape: *const i64,
        coords: *const i64,
        out_view: *mut *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_tensor_reshape(
        tensor: *const pt_tensor,
        rank: i32,
        shape: *const i64,
        out_view: *mut *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_tensor_transpose(
        tensor: *const pt_tensor,
        axes: *const i32,
        out_view: *mut *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_tensor_transpose_to(
        tensor: *const pt_tensor,
        layout: *const c_char,
        out_view: *mut *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_tensor_relabel(
        tensor: *const pt_tensor,
        layout: *const c_char,
        quantization: *const pt_quantization,
        out_view: *mut *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_tensor_copy(
        dst: *const pt_tensor,
        src: *const pt_tensor,
        options: *const pt_copy_options,
    ) -> pt_status;
    pub fn pt_tensor_fill(
        dst: *const pt_tensor,
        value_dtype: pt_dtype,
        value: *const c_void,
    ) -> pt_status;

    pub fn pt_memory_get_stats(
        device: *const pt_device,
        out_stats: *mut pt_memory_stats,
    ) -> pt_status;
    pub fn pt_memory_set_limit(limit_bytes: i64);
    pub fn pt_memory_trim();
    pub fn pt_account_get_stats(
        account: *const pt_account,
        out_stats: *mut pt_memory_stats,
    ) -> pt_status;

    pub fn pt_recipe_create(
        spec: *const pt_recipe_spec,
        out_recipe: *mut *mut pt_recipe,
    ) -> pt_status;
    pub fn pt_recipe_release(recipe: *mut pt_recipe);
    pub fn pt_recipe_write(
        recipe: *const pt_recipe,
        dst: *const pt_tensor,
        frame: *const pt_frame,
        region: *const pt_region,
        out_placement: *mut pt_placement,
    ) -> pt_status;
    pub fn pt_recipe_write_batch(
        recipe: *const pt_recipe,
        dst: *const pt_tensor,
        frames: *const *const pt_frame,
        regions: *const pt_region,
        count: i64,
        out_placements: *mut pt_placement,
    ) -> pt_status;
    pub fn pt_recipe_calc_size(
        recipe: *const pt_recipe,
        frame: *const pt_frame,
        region: *const pt_region,
        out_height: *mut i64,
        out_width: *mut i64,
    ) -> pt_status;
    pub fn pt_frame_calc_size(
        frame: *const pt_frame,
        out_height: *mut i64,
        out_width: *mut i64,
    ) -> pt_status;
    pub fn pt_placement_to_source(
        placement: *const pt_placement,
        points: *const f64,
        point_count: i64,
        out_points: *mut f64,
    );
    pub fn pt_placement_map_to_source(
        placement: *const pt_placement,
        input_height: i64,
        input_width: i64,
        map: *const pt_tensor,
        argmax: bool,
        dst: *const pt_tensor,
    ) -> pt_status;
    pub fn pt_placement_to_input(
        placement: *const pt_placement,
        points: *const f64,
        point_count: i64,
        out_points: *mut f64,
    );

    pub fn pt_model_load(
        path: *const c_char,
        options: *const pt_load_options,
        out_model: *mut *mut pt_model,
    ) -> pt_status;
    pub fn pt_model_load_bytes(
        data: *const c_void,
        size_bytes: usize,
        options: *const pt_load_options,
        out_model: *mut *mut pt_model,
    ) -> pt_status;
    pub fn pt_model_retain(model: *mut pt_model);
    pub fn pt_model_release(model: *mut pt_model);
    pub fn pt_model_reset(model: *mut pt_model);
    pub fn pt_model_name(model: *const pt_model) -> *const c_char;
    pub fn pt_model_port_at(model: *const pt_model, side: pt_side, index: usize) -> *const pt_port;
    pub fn pt_model_find_port(
        model: *const pt_model,
        side: pt_side,
        name: *const c_char,
        out_port: *mut *const pt_port,
    ) -> pt_status;
    pub fn pt_model_account(model: *const pt_model) -> *mut pt_account;

    pub fn pt_binding_create(
        model: *mut pt_model,
        options: *const pt_binding_options,
        out_binding: *mut *mut pt_binding,
    ) -> pt_status;
    pub fn pt_binding_destroy(binding: *mut pt_binding);
    pub fn pt_binding_set_tensor(
        binding: *mut pt_binding,
        side: pt_side,
        name: *const c_char,
        tensor: *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_binding_allocate(
        binding: *mut pt_binding,
        side: pt_side,
        name: *const c_char,
        rank: i32,
        shape: *const i64,
        out_tensor: *mut *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_binding_get_tensor(
        binding: *const pt_binding,
        side: pt_side,
        name: *const c_char,
        out_tensor: *mut *mut pt_tensor,
    ) -> pt_status;
    pub fn pt_binding_carry(
        binding: *mut pt_binding,
        count: usize,
        pairs: *const pt_carry_pair,
    ) -> pt_status;
    pub fn pt_binding_restart(binding: *mut pt_binding) -> pt_status;
    pub fn pt_binding_run(binding: *mut pt_binding, options: *const pt_run_options) -> pt_status;
    pub fn pt_binding_copy_at(binding: *const pt_binding, index: usize) -> *const pt_port_copy;

    pub fn pt_cancel_token_create(out_token: *mut *mut pt_cancel_token) -> pt_status;
    pub fn pt_cancel_token_retain(token: *mut pt_cancel_token);
    pub fn pt_cancel_token_release(token: *mut pt_cancel_token);
    pub fn pt_cancel_token_cancel(token: *mut pt_cancel_token);
    pub fn pt_cancel_token_is_cancelled(token: *const pt_cancel_token) -> bool;
}
