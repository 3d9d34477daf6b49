//! A model's inputs and outputs: naming one, and its description.

use crate::error::{c_array, c_enum, owned_string};
use crate::{sys, DType, Error, Result, Status};

/// `real = (stored - zero_point) * scale`
#[derive(Clone, Debug, PartialEq)]
pub struct Quantization {
    /// The axis that has a scale for each entry, or `None` for one scale in all.
    pub axis: Option<u8>,
    /// Positive and finite.
    pub scales: Vec<f64>,
    /// One for each scale.
    pub zero_points: Vec<i64>,
}

impl Quantization {
    /// # Safety
    /// `found` is null, or one that C made.
    pub(crate) unsafe fn read(found: *const sys::pt_quantization) -> Option<Self> {
        // SAFETY: both of its arrays have `count` entries.
        unsafe {
            found.as_ref().map(|found| Self {
                axis: found.axis.try_into().ok(),
                scales: c_array(found.scales, found.count as usize).to_vec(),
                zero_points: c_array(found.zero_points, found.count as usize).to_vec(),
            })
        }
    }

    /// The struct borrows the arrays.
    pub(crate) fn to_c(&self) -> Result<sys::pt_quantization> {
        let (scales, zero_points) = (self.scales.len(), self.zero_points.len());
        if scales != zero_points {
            let message = format!("the scales number {scales}, and the zero points {zero_points}");
            return Err(Error::new(Status::Shape, message));
        }
        Ok(sys::pt_quantization {
            axis: self.axis.map_or(-1, i32::from),
            count: scales as i64,
            scales: self.scales.as_ptr(),
            zero_points: self.zero_points.as_ptr(),
        })
    }
}

c_enum! {
    /// What a port holds. Only numbers can be used from Rust, and runs leave other outputs out.
    pub enum PortKind {
        /// A tensor of numbers.
        Numbers = 0,
        /// A tensor of strings.
        Text = 1,
        /// Anything else, such as a sequence or a map.
        Opaque = 2,
    }
}

/// The description of one input or output.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Port {
    /// As the model has it.
    pub name: String,
    /// Such as `f32[batch,3]`.
    pub type_name: String,
    /// What it holds.
    pub kind: PortKind,
    /// `None` unless it holds numbers.
    pub dtype: Option<DType>,
    /// `None` if even the rank is open. An open dimension is -1.
    pub shape: Option<Vec<i64>>,
    /// For each axis, an open dimension's name, or `""`.
    pub dimension_names: Vec<String>,
    /// Its letters, or `""`.
    pub layout: String,
    /// How its integers stand for real numbers, if they do.
    pub quantization: Option<Quantization>,
    /// An input may be left out, and an output may have no value.
    pub is_optional: bool,
}

impl Port {
    /// # Safety
    /// `port` is one of a live model's.
    pub(crate) unsafe fn read(port: &sys::pt_port) -> Self {
        let rank = usize::try_from(port.rank).ok();
        // SAFETY: its strings are C's or null, and its arrays have an entry for each axis.
        unsafe {
            let names = c_array(port.dimension_names, rank.unwrap_or(0));
            Self {
                name: owned_string(port.name),
                type_name: owned_string(port.type_name),
                kind: PortKind::from_code(port.kind).unwrap_or(PortKind::Opaque),
                dtype: DType::from_code(port.dtype),
                shape: rank.map(|rank| c_array(port.shape, rank).to_vec()),
                dimension_names: names.iter().map(|&name| owned_string(name)).collect(),
                layout: owned_string(port.layout),
                quantization: Quantization::read(port.quantization),
                is_optional: port.is_optional,
            }
        }
    }
}

/// Which port is meant. A `&str` converts to `Either`, which is all that most models need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortName<'a> {
    /// The input of this name or, if there is none, the output.
    Either(&'a str),
    /// The input of this name.
    Input(&'a str),
    /// The output of this name.
    Output(&'a str),
}

impl<'a, Name: AsRef<str> + ?Sized> From<&'a Name> for PortName<'a> {
    fn from(name: &'a Name) -> Self {
        Self::Either(name.as_ref())
    }
}
