//! Pictures, parts of them, and where they go in an input.

use std::mem::size_of;
use std::ptr::null;

use crate::error::check;
use crate::{sys, Error, Result, Status, Tensor, TensorMut, TensorRef};

/// How a picture's bytes stand for pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelFormat {
    /// Grey, grey with alpha, RGB or RGBA, for 1 to 4 channels. An alpha that is 0 everywhere is
    /// refused, unless the recipe drops it.
    #[default]
    ByChannels = 0,
    /// Red, green and blue.
    Rgb = 1,
    /// Blue, green and red.
    Bgr = 2,
    /// RGB, and a fourth byte that is ignored.
    Rgba = 3,
    /// BGR, and a fourth byte that is ignored.
    Bgra = 4,
    /// One channel.
    Grey = 5,
    /// `[H, W, 2]`
    Yuyv = 6,
    /// `[3H/2, W]`, or the planes Y, U and V.
    I420 = 7,
    /// `[3H/2, W]`, or the planes Y and UV.
    Nv12 = 8,
    /// As `Nv12`, with V before U.
    Nv21 = 9,
    /// Grey or RGB, and then an alpha that may be 0 everywhere.
    WithAlpha = 10,
}

/// The standard that turns YUV into RGB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum YuvMatrix {
    /// That of standard-definition video, and of JPEG.
    #[default]
    Bt601 = 0,
    /// That of high-definition video.
    Bt709 = 1,
}

/// The values that Y takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum YuvRange {
    /// 16 to 235.
    #[default]
    Limited = 0,
    /// 0 to 255.
    Full = 1,
}

/// How to read a picture's planes.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameOptions {
    /// How its bytes stand for pixels.
    pub format: PixelFormat,
    /// For YUV.
    pub matrix: YuvMatrix,
    /// For YUV.
    pub range: YuvRange,
    /// Which way is up, by EXIF's numbers 1 to 8. 0 and 1 are as it is stored.
    pub orientation: u8,
}

/// A picture and its format. It holds its planes, and copies nothing.
///
/// Each plane is `u8`, with any strides. Its axes are HW or HWC, unless its layout says otherwise.
#[derive(Clone, Debug)]
pub struct Frame<'a> {
    planes: Vec<Tensor<'a>>,
    options: FrameOptions,
    size: (i64, i64),
}

impl<'a> Frame<'a> {
    /// A picture in one tensor.
    pub fn new(pixels: Tensor<'a>, format: PixelFormat) -> Result<Self> {
        Self::from_planes(&[pixels], FrameOptions { format, ..Default::default() })
    }

    /// A picture in one tensor, or in `[y, uv]` or `[y, u, v]`.
    pub fn from_planes(planes: &[Tensor<'a>], options: FrameOptions) -> Result<Self> {
        if !(1..=3).contains(&planes.len()) {
            let message = format!("a frame has 1 to 3 planes, not {}", planes.len());
            return Err(Error::new(Status::Argument, message));
        }
        let mut frame = Self { planes: planes.to_vec(), options, size: (0, 0) };
        // SAFETY: the planes are live.
        check(unsafe {
            sys::pt_frame_calc_size(&frame.to_c(), &mut frame.size.0, &mut frame.size.1)
        })?;
        Ok(frame)
    }

    /// The height and width of the upright picture.
    pub fn size(&self) -> (i64, i64) {
        self.size
    }

    /// The struct borrows the planes.
    pub(crate) fn to_c(&self) -> sys::pt_frame {
        let plane = |index: usize| self.planes.get(index).map_or(null(), |plane| plane.handle);
        sys::pt_frame {
            struct_size: size_of::<sys::pt_frame>(),
            planes: [0, 1, 2].map(plane),
            format: self.options.format as _,
            matrix: self.options.matrix as _,
            range: self.options.range as _,
            orientation: self.options.orientation.into(),
            whole_height: 0,
            whole_width: 0,
        }
    }
}

/// A part of a frame, in points `[x, y]`. What it has outside the frame is the recipe's `pad`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Region {
    /// All of it.
    Whole,
    /// The top left and bottom right corners, which are rounded to whole pixels.
    Box([f64; 2], [f64; 2]),
    /// Four corners, clockwise from the top left.
    Quadrilateral([[f64; 2]; 4]),
}

impl Region {
    pub(crate) fn to_c(self) -> sys::pt_region {
        let (kind, corners) = match self {
            Self::Whole => (sys::PT_REGION_WHOLE, [[0.0; 2]; 4]),
            Self::Box(first, last) => (sys::PT_REGION_BOX, [first, last, [0.0; 2], [0.0; 2]]),
            Self::Quadrilateral(corners) => (sys::PT_REGION_QUADRILATERAL, corners),
        };
        sys::pt_region { kind, coordinates: std::array::from_fn(|i| corners[i / 2][i % 2]) }
    }
}

/// Where a picture went in an input. Pixel (0, 0) covers 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Placement(pub(crate) sys::pt_placement);

impl Placement {
    /// The top and left of the part of the input that is not padding.
    pub fn origin(&self) -> (i64, i64) {
        (self.0.top, self.0.left)
    }

    /// The height and width of that part.
    pub fn size(&self) -> (i64, i64) {
        (self.0.height, self.0.width)
    }

    /// Maps `[x, y]` from the input to the frame.
    pub fn to_source(&self, point: [f64; 2]) -> [f64; 2] {
        let mut mapped = [0.0; 2];
        // SAFETY: each array is one point.
        unsafe { sys::pt_placement_to_source(&self.0, point.as_ptr(), 1, mapped.as_mut_ptr()) };
        mapped
    }

    /// Fills `dst`, which has the picture's size, from a `map` of `[h, w]` or `[C, h, w]` that
    /// covers an input of this height and width. `dst` is float32 with the map's channels, or with
    /// `argmax` the winning channel. Where the model did not see the picture, a value is 0, and a
    /// channel is 255 or -1.
    pub fn map_to_source(
        &self,
        dst: &mut TensorMut,
        map: &TensorRef,
        (height, width): (i64, i64),
        argmax: bool,
    ) -> Result<()> {
        // SAFETY: both are live, and `dst` is the only way to its elements.
        check(unsafe {
            sys::pt_placement_map_to_source(&self.0, height, width, map.handle, argmax, dst.handle)
        })
    }

    /// Maps `[x, y]` from the frame to the input.
    pub fn to_input(&self, point: [f64; 2]) -> [f64; 2] {
        let mut mapped = [0.0; 2];
        // SAFETY: each array is one point.
        unsafe { sys::pt_placement_to_input(&self.0, point.as_ptr(), 1, mapped.as_mut_ptr()) };
        mapped
    }
}
