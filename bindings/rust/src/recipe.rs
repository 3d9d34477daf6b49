//! From a frame to a model's input, in one pass.

use std::mem::size_of;
use std::ptr::null;

use crate::error::{check, created};
use crate::{sys, DType, Frame, Placement, Region, Result, TensorMut};

/// How a picture goes into an input of another aspect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fit {
    /// It fills the input.
    #[default]
    Stretch = 0,
    /// All of it, in its own aspect, centred in padding.
    Letterbox = 1,
    /// The same, at the top left.
    Pad = 2,
    /// It is resized to `short_side`, and then the centre is cut out.
    Crop = 3,
    /// The largest centred box of the input's aspect.
    Cover = 4,
    /// As `Crop`, but both sides are resized to `short_side`.
    Squash = 5,
}

/// The library whose arithmetic gives the size that a picture is resized to. The fit then only
/// places it. docs/images.md says which options each needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SizeRule {
    /// No rule: the fit works it out from the input's size.
    #[default]
    ByFit = 0,
    Detr = 1,
    DetrMax = 2,
    Yolos = 3,
    Vilt = 4,
    Sam = 5,
    Janus = 6,
    Dpt = 7,
    Glpn = 8,
    Pixtral = 9,
    Ultralytics = 10,
    Paddleocr = 11,
}

/// How to resize. Each gives the same pixels as the library that it is named after.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Filter {
    #[default]
    PillowBilinear = 0,
    PillowBicubic = 1,
    PillowLanczos = 2,
    PillowBox = 3,
    PillowNearest = 4,
    TorchBilinear = 5,
    TorchBicubic = 6,
    OpencvLinear = 7,
    OpencvNearest = 8,
}

/// Where a crop starts if an odd number of pixels is spare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CropRounding {
    /// Half rounds to even.
    #[default]
    Even = 0,
    /// Half rounds down.
    Down = 1,
}

/// The channels that the model wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Channels {
    #[default]
    Rgb = 0,
    Bgr = 1,
    Grey = 2,
    Rgba = 3,
    Bgra = 4,
}

/// What a picture with alpha is laid over, before it is resized.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Background {
    /// White.
    #[default]
    White,
    /// This colour, in the order of the recipe's channels.
    Colour([u8; 3]),
    /// Nothing: the alpha is dropped.
    None,
}

/// What a recipe does. `pytensor inspect --rust` prints a published one.
///
/// A value is `(pixel * scale - mean) / std`. Each of those has no value, one, or one per channel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct RecipeOptions<'a> {
    /// Of the input; 0 is whatever the destination has.
    pub height: i64,
    /// Of the input; 0 is whatever the destination has.
    pub width: i64,
    /// For a size rule, or for a crop or a squash, where 0 is the input's longer side.
    pub short_side: i64,
    pub fit: Fit,
    pub filter: Filter,
    pub crop_rounding: CropRounding,
    pub channels: Channels,
    /// The colour of padding, before normalisation.
    pub pad: [u8; 3],
    pub scale: &'a [f64],
    pub mean: &'a [f64],
    pub std: &'a [f64],
    pub background: Background,
    /// The fourth channel of `pad`.
    pub pad_alpha: u8,
    /// The fit pads with 0 after normalising, and `pad` is only for regions.
    pub zero_padding: bool,
    pub size_rule: SizeRule,
    /// This and the next three are for the size rules that use them, and otherwise 0.
    pub long_side: i64,
    pub target_height: i64,
    pub target_width: i64,
    pub multiple_of: i64,
}

/// Fits, resizes, pads and normalises in one pass. Make it once, since it keeps the tables of the
/// sizes that it last resized. Many threads may use it at once.
///
/// ```
/// use pytensor::{DType, Fit, Frame, PixelFormat, Recipe, RecipeOptions, Tensor, TensorMut};
///
/// let recipe = Recipe::new(&RecipeOptions { fit: Fit::Letterbox, ..Default::default() })?;
/// let pixels = Tensor::from_vec(vec![255_u8; 720 * 1280 * 3], &[720, 1280, 3], "HWC")?;
/// let mut input = TensorMut::zeros(DType::Float32, &[1, 3, 320, 320], "NCHW")?;
/// let place = recipe.write(&mut input, &Frame::new(pixels, PixelFormat::Bgr)?)?;
/// assert_eq!((place.origin(), place.size()), ((70, 0), (180, 320)));
/// assert_eq!(place.to_source([160.0, 160.0]), [640.0, 360.0]);
/// # Ok::<(), pytensor::Error>(())
/// ```
#[derive(Debug)]
pub struct Recipe {
    handle: *mut sys::pt_recipe,
    channel_count: i64,
}

// SAFETY: many threads may use a recipe at once, and any may release it.
unsafe impl Send for Recipe {}
// SAFETY: as above.
unsafe impl Sync for Recipe {}

impl Recipe {
    /// Checks the options, and copies them.
    pub fn new(how: &RecipeOptions) -> Result<Self> {
        let (background, background_colour) = match how.background {
            Background::White => (sys::PT_BACKGROUND_WHITE, [0; 3]),
            Background::Colour(colour) => (sys::PT_BACKGROUND_COLOUR, colour),
            Background::None => (sys::PT_BACKGROUND_NONE, [0; 3]),
        };
        let spec = sys::pt_recipe_spec {
            struct_size: size_of::<sys::pt_recipe_spec>(),
            height: how.height,
            width: how.width,
            short_side: how.short_side,
            fit: how.fit as _,
            filter: how.filter as _,
            crop_rounding: how.crop_rounding as _,
            channels: how.channels as _,
            pad: how.pad,
            scale: how.scale.as_ptr(),
            mean: how.mean.as_ptr(),
            std: how.std.as_ptr(),
            scale_count: how.scale.len() as i64,
            mean_count: how.mean.len() as i64,
            std_count: how.std.len() as i64,
            background,
            background_colour,
            pad_alpha: how.pad_alpha,
            zero_padding: how.zero_padding,
            size_rule: how.size_rule as _,
            long_side: how.long_side,
            target_height: how.target_height,
            target_width: how.target_width,
            multiple_of: how.multiple_of,
        };
        // SAFETY: the counts are those of the arrays.
        let handle = created(|out| unsafe { sys::pt_recipe_create(&spec, out) })?;
        let channel_count = match how.channels {
            Channels::Grey => 1,
            Channels::Rgb | Channels::Bgr => 3,
            Channels::Rgba | Channels::Bgra => 4,
        };
        Ok(Self { handle, channel_count })
    }

    /// Fills `input`, which may have any strides and dtype. Its layout has H, W and, unless the
    /// recipe is grey, C. Its other axes have size 1.
    pub fn write(&self, input: &mut TensorMut, frame: &Frame) -> Result<Placement> {
        self.write_region(input, frame, Region::Whole)
    }

    /// The same, from a part of the frame.
    pub fn write_region(
        &self,
        input: &mut TensorMut,
        frame: &Frame,
        region: Region,
    ) -> Result<Placement> {
        let mut placement = sys::pt_placement::default();
        // SAFETY: the planes are live, and `input` is the only way to its elements.
        check(unsafe {
            sys::pt_recipe_write(
                self.handle,
                input.handle,
                &frame.to_c(),
                &region.to_c(),
                &mut placement,
            )
        })?;
        Ok(Placement(placement))
    }

    /// Fills the first entries of the N axis, one for each source, and leaves the others alone. A
    /// frame may repeat.
    pub fn write_batch(
        &self,
        batch: &mut TensorMut,
        sources: &[(&Frame, Region)],
    ) -> Result<Vec<Placement>> {
        let (frames, regions): (Vec<_>, Vec<_>) =
            sources.iter().map(|(frame, region)| (frame.to_c(), region.to_c())).unzip();
        let pointers: Vec<_> = frames.iter().map(std::ptr::from_ref).collect();
        let mut placements = vec![sys::pt_placement::default(); sources.len()];
        // SAFETY: each array has an entry for each source, and `batch` is the only way to its
        // elements.
        check(unsafe {
            sys::pt_recipe_write_batch(
                self.handle,
                batch.handle,
                pointers.as_ptr(),
                regions.as_ptr(),
                sources.len() as i64,
                placements.as_mut_ptr(),
            )
        })?;
        Ok(placements.into_iter().map(Placement).collect())
    }

    /// The input's height and width, where a side of 0 follows the size rule, or else the
    /// picture's aspect.
    pub fn size_for(&self, frame: &Frame) -> Result<(i64, i64)> {
        let (mut height, mut width) = (0, 0);
        // SAFETY: the planes are live.
        check(unsafe {
            sys::pt_recipe_calc_size(self.handle, &frame.to_c(), null(), &mut height, &mut width)
        })?;
        Ok((height, width))
    }

    /// A new CHW tensor of that size.
    pub fn apply(&self, frame: &Frame, dtype: DType) -> Result<TensorMut<'static>> {
        let (height, width) = self.size_for(frame)?;
        let mut input = TensorMut::zeros(dtype, &[self.channel_count, height, width], "CHW")?;
        self.write(&mut input, frame)?;
        Ok(input)
    }
}

impl Drop for Recipe {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `self` holds.
        unsafe { sys::pt_recipe_release(self.handle) }
    }
}
