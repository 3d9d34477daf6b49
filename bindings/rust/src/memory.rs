//! The ledger's totals, and the limit.

use std::mem::size_of;

use crate::error::check;
use crate::sys;

/// The ledger's totals. Sizes are of memory that pytensor allocated, unless a field says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Allocations so far, freed ones included.
    pub num_allocs: u64,
    /// Held now: tensors, runs' working memory, and the weights that the runtime repacks.
    pub bytes_in_use: u64,
    /// The most that was held at once.
    pub peak_bytes_in_use: u64,
    /// The largest single allocation.
    pub largest_alloc_size: u64,
    /// The limit, if there is one.
    pub bytes_limit: Option<u64>,
    /// Freed, and kept by the pool.
    pub bytes_cached: u64,
    /// Slices and vectors that tensors are made of.
    pub bytes_borrowed: u64,
    /// Copies that runs could not avoid, so far.
    pub bytes_copied: u64,
}

impl MemoryStats {
    pub(crate) fn read(fill: impl FnOnce(&mut sys::pt_memory_stats) -> sys::pt_status) -> Self {
        let struct_size = size_of::<sys::pt_memory_stats>();
        let mut stats = sys::pt_memory_stats { struct_size, ..Default::default() };
        check(fill(&mut stats)).expect("only a struct of the wrong size is refused");
        Self {
            num_allocs: stats.num_allocs as u64,
            bytes_in_use: stats.bytes_in_use as u64,
            peak_bytes_in_use: stats.peak_bytes_in_use as u64,
            largest_alloc_size: stats.largest_alloc_size as u64,
            bytes_limit: stats.bytes_limit.try_into().ok(),
            bytes_cached: stats.bytes_cached as u64,
            bytes_borrowed: stats.bytes_borrowed as u64,
            bytes_copied: stats.bytes_copied as u64,
        }
    }
}

/// The totals of the whole process.
///
/// ```
/// let batch = pytensor::TensorMut::zeros(pytensor::DType::Float32, &[1000], "")?;
/// assert_eq!(pytensor::memory_stats().bytes_in_use, 4000);
/// drop(batch);
/// assert_eq!(pytensor::memory_stats().bytes_in_use, 0);
/// # Ok::<(), pytensor::Error>(())
/// ```
pub fn memory_stats() -> MemoryStats {
    // SAFETY: C writes no more than the struct's size.
    MemoryStats::read(|stats| unsafe { sys::pt_memory_get_stats(std::ptr::null(), stats) })
}

/// Makes an allocation fail if it would take the process's `bytes_in_use` past the limit.
///
/// ```
/// use pytensor::{DType, Status, TensorMut};
///
/// pytensor::set_memory_limit(Some(1000));
/// let refused = TensorMut::zeros(DType::Uint8, &[1001], "").unwrap_err();
/// assert_eq!(refused.status(), Status::OutOfMemory);
/// pytensor::set_memory_limit(None);
/// assert!(TensorMut::zeros(DType::Uint8, &[1001], "").is_ok());
/// ```
pub fn set_memory_limit(limit_bytes: Option<u64>) {
    let limit_bytes = limit_bytes.map_or(-1, |limit| limit.try_into().unwrap_or(i64::MAX));
    // SAFETY: any thread may call it, with any number.
    unsafe { sys::pt_memory_set_limit(limit_bytes) }
}

/// Gives the pool's cached memory back to the system.
///
/// ```
/// drop(pytensor::TensorMut::zeros(pytensor::DType::Uint8, &[1_000_000], ""));
/// pytensor::trim_memory();
/// assert_eq!(pytensor::memory_stats().bytes_cached, 0);
/// ```
pub fn trim_memory() {
    // SAFETY: any thread may call it.
    unsafe { sys::pt_memory_trim() }
}
