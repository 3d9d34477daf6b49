//! Tensors, image recipes and ONNX models, with checked ports and no hidden copies.
//!
//! This is a safe layer over pytensor's C libraries, so its checks, messages and results are those
//! of the Python package. It links them statically, and finds them with `pkg-config`. ONNX Runtime
//! is opened when a model is loaded.
//!
//! ```
//! use pytensor::{Computation, Frame, LoadOptions, PixelFormat, Recipe, RecipeOptions, Tensor};
//! # let runtime = std::path::PathBuf::from(std::env::var_os("PYTENSOR_TEST_RUNTIME").unwrap());
//! # std::env::set_current_dir(std::env::var_os("PYTENSOR_TEST_MODELS").unwrap()).unwrap();
//!
//! let options = LoadOptions {
//!     runtime_library: Some(&runtime),
//!     layouts: &[("image", "NCHW")],
//!     ..Default::default()
//! };
//! let model = Computation::load("channel_means.onnx", &options)?;
//! let recipe = Recipe::new(&RecipeOptions { scale: &[0.5], ..Default::default() })?;
//! let mut io = model.bind()?;
//! io.allocate("image", &[1, 3, 8, 8])?;
//!
//! let blue = [200_u8, 0, 0].repeat(48 * 64);
//! let frame = Frame::new(Tensor::from_slice(&blue, &[48, 64, 3], "HWC")?, PixelFormat::Bgr)?;
//! recipe.write(&mut io.tensor_mut("image")?, &frame)?;
//! io.run()?;
//! assert_eq!(io.tensor("means")?.as_slice::<f32>()?, [0.0, 0.0, 100.0]);
//! # Ok::<(), pytensor::Error>(())
//! ```
//!
//! # Who may write
//!
//! Memory is either shared or writable, and the compiler checks which.
//!
//! | type | is like | elements |
//! |---|---|---|
//! | [`Tensor<'a>`] | `&'a [T]`, or `Arc<[T]>` if `'static` | shared, and never change |
//! | [`TensorMut<'a>`] | `&'a mut [T]`, or `Box<[T]>` if `'static` | this handle's alone |
//!
//! A run may write the memory of its [`Binding`], so it takes `&mut self`, and that memory is only
//! ever borrowed from the binding. A slice of it cannot be held across a run:
//!
//! ```compile_fail,E0502
//! # fn stale(mut io: pytensor::Binding) -> pytensor::Result<f32> {
//! let logits = io.tensor("logits")?;
//! io.run()?;
//! Ok(logits.as_slice::<f32>()?[0])
//! # }
//! ```
//!
//! [`Binding::result`] gives a result that can be kept. Every type is `Send` and `Sync`.

mod binding;
mod cancel;
mod computation;
mod dtype;
mod error;
mod frame;
mod memory;
mod port;
mod recipe;
mod sys;
mod tensor;
mod tensor_mut;
mod tensor_ref;

pub use binding::{Binding, PortCopy, RunOptions};
pub use cancel::CancelToken;
pub use computation::{Computation, LoadOptions};
pub use dtype::{DType, Element, Number};
pub use error::{Error, Result, Status};
pub use frame::{Frame, FrameOptions, PixelFormat, Placement, Region, YuvMatrix, YuvRange};
pub use memory::{memory_stats, set_memory_limit, trim_memory, MemoryStats};
pub use port::{Port, PortKind, PortName, Quantization};
pub use recipe::{
    Background, Channels, CropRounding, Filter, Fit, Recipe, RecipeOptions, SizeRule,
};
pub use tensor::{Index, Tensor};
pub use tensor_mut::{Normalization, TensorMut};
pub use tensor_ref::TensorRef;
