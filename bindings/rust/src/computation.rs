//! Loaded models.

use std::ffi::CString;
use std::fmt;
use std::mem::size_of;
use std::path::Path;
use std::ptr::null;

use crate::error::{c_pairs, c_string, created, owned_string};
use crate::{sys, Binding, MemoryStats, Port, Result};

/// How to load a model.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoadOptions<'a> {
    /// ONNX Runtime 1.24 or later; by default, the one that the system finds. It is code that runs
    /// in this process, so it is trusted as a library that you link is.
    pub runtime_library: Option<&'a Path>,
    /// For messages and the ledger; by default, the file's name.
    pub name: Option<&'a str>,
    /// How many one run may use. 0 is the cores that the process may use or, under a limit, one.
    pub threads: u16,
    /// The most bytes that its runs and their results may hold at once.
    pub memory_limit: Option<u64>,
    /// Each port's name and its letters, such as `("image", "NCHW")`.
    pub layouts: &'a [(&'a str, &'a str)],
}

/// A loaded model. Its clones are the same model, and any number of threads may use it, each with a
/// [`Binding`] of its own.
///
/// It is freed by [`reset`](Self::reset), or else with the last of its clones and bindings.
pub struct Computation {
    pub(crate) handle: *mut sys::pt_model,
}

// SAFETY: any number of threads may use a model, and its count is atomic.
unsafe impl Send for Computation {}
// SAFETY: as above.
unsafe impl Sync for Computation {}

/// A path's own bytes on Unix, and UTF-8 on Windows, as C wants them.
fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_encoded_bytes())
}

impl Computation {
    /// Loads an `.onnx` or `.ort` file.
    ///
    /// # Errors
    /// [`Format`](crate::Status::Format) if it is missing or damaged, and
    /// [`Service`](crate::Status::Service) if the runtime is missing or cannot run it.
    pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        let path = c_path(path.as_ref())?;
        // SAFETY: the path outlives the call.
        Self::open(options, |options, out| unsafe {
            sys::pt_model_load(path.as_ptr(), options, out)
        })
    }

    /// The same from a file's bytes, which are not needed after the call.
    pub fn load_bytes(file: &[u8], options: &LoadOptions) -> Result<Self> {
        // SAFETY: the size is that of the slice.
        Self::open(options, |options, out| unsafe {
            sys::pt_model_load_bytes(file.as_ptr().cast(), file.len(), options, out)
        })
    }

    fn open(
        how: &LoadOptions,
        load: impl FnOnce(&sys::pt_load_options, *mut *mut sys::pt_model) -> sys::pt_status,
    ) -> Result<Self> {
        let library = how.runtime_library.map(c_path).transpose()?;
        let name = how.name.map(c_string).transpose()?;
        let strings = c_pairs(how.layouts)?;
        let layouts: Vec<_> = strings
            .iter()
            .map(|(name, layout)| sys::pt_port_layout {
                name: name.as_ptr(),
                layout: layout.as_ptr(),
            })
            .collect();
        let options = sys::pt_load_options {
            struct_size: size_of::<sys::pt_load_options>(),
            runtime_library: library.as_ref().map_or(null(), |path| path.as_ptr()),
            name: name.as_ref().map_or(null(), |name| name.as_ptr()),
            // At least 1, since to C a limit of 0 is none.
            memory_limit_bytes: how.memory_limit.map_or(0, |most| most.clamp(1, 1 << 62) as i64),
            threads: how.threads.into(),
            layout_count: layouts.len(),
            layouts: layouts.as_ptr(),
        };
        Ok(Self { handle: created(|out| load(&options, out))? })
    }

    /// Its name in messages and in the ledger.
    pub fn name(&self) -> String {
        // SAFETY: the string is the model's.
        unsafe { owned_string(sys::pt_model_name(self.handle)) }
    }

    /// The descriptions of its inputs, in the model's order.
    pub fn inputs(&self) -> Vec<Port> {
        self.ports(sys::PT_SIDE_INPUT)
    }

    /// The descriptions of its outputs, in the model's order.
    pub fn outputs(&self) -> Vec<Port> {
        self.ports(sys::PT_SIDE_OUTPUT)
    }

    fn ports(&self, side: sys::pt_side) -> Vec<Port> {
        // SAFETY: each port is the model's, and past the last one it is null.
        let read = |index| unsafe {
            sys::pt_model_port_at(self.handle, side, index).as_ref().map(|port| Port::read(port))
        };
        (0..).map_while(read).collect()
    }

    /// The totals of its runs in flight and its live results.
    pub fn memory_stats(&self) -> MemoryStats {
        // SAFETY: the account is the model's, and C writes no more than the struct's size.
        MemoryStats::read(|stats| unsafe {
            sys::pt_account_get_stats(sys::pt_model_account(self.handle), stats)
        })
    }

    /// A new binding, with no memory yet.
    pub fn bind(&self) -> Result<Binding> {
        Binding::new(self, false)
    }

    /// A binding whose runs are [`CopyRequired`](crate::Status::CopyRequired) if they need a copy.
    pub fn bind_without_copies(&self) -> Result<Binding> {
        Binding::new(self, true)
    }

    /// Waits for the runs in flight, and frees the weights and whatever the bindings hold.
    ///
    /// Tensors that you hold stay valid, and so do the descriptions. Using a binding is then
    /// [`State`](crate::Status::State).
    pub fn reset(&self) {
        // SAFETY: any thread may call it. Every tensor in Rust has a reference of its own.
        unsafe { sys::pt_model_reset(self.handle) }
    }
}

impl Clone for Computation {
    fn clone(&self) -> Self {
        // SAFETY: `self` holds a reference, so the handle is live.
        unsafe { sys::pt_model_retain(self.handle) };
        Self { handle: self.handle }
    }
}

impl Drop for Computation {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `self` holds.
        unsafe { sys::pt_model_release(self.handle) }
    }
}

impl fmt::Debug for Computation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Computation").field(&self.name()).finish()
    }
}
