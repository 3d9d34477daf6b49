//! Stopping runs from another thread.

use crate::error::created;
use crate::{sys, Result};

/// Stops every run that is given it, before it starts or in flight, and stays cancelled. Its clones
/// are the same token.
#[derive(Debug)]
pub struct CancelToken {
    pub(crate) handle: *mut sys::pt_cancel_token,
}

// SAFETY: any thread may use a token.
unsafe impl Send for CancelToken {}
// SAFETY: as above.
unsafe impl Sync for CancelToken {}

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Result<Self> {
        // SAFETY: it needs only somewhere to put the handle.
        Ok(Self { handle: created(|out| unsafe { sys::pt_cancel_token_create(out) })? })
    }

    /// Makes its runs end with [`Cancelled`](crate::Status::Cancelled). It does not wait for them.
    pub fn cancel(&self) {
        // SAFETY: the handle is live.
        unsafe { sys::pt_cancel_token_cancel(self.handle) }
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        // SAFETY: the handle is live.
        unsafe { sys::pt_cancel_token_is_cancelled(self.handle) }
    }
}

impl Clone for CancelToken {
    fn clone(&self) -> Self {
        // SAFETY: `self` holds a reference, so the handle is live.
        unsafe { sys::pt_cancel_token_retain(self.handle) };
        Self { handle: self.handle }
    }
}

impl Drop for CancelToken {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `self` holds.
        unsafe { sys::pt_cancel_token_release(self.handle) }
    }
}
