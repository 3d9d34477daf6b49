//! Frames and recipes, on pictures small enough to work out by hand.

use pytensor::{Background, Channels, DType, Fit, Frame, FrameOptions, PixelFormat, Recipe};
use pytensor::{RecipeOptions, Region, Result, SizeRule, Status, Tensor, TensorMut, YuvRange};

fn grey() -> RecipeOptions<'static> {
    RecipeOptions { channels: Channels::Grey, ..Default::default() }
}

#[test]
fn regions_fill_the_first_entries_of_a_batch() -> Result<()> {
    let pixels = Tensor::from_slice(&[1_u8, 2, 3, 4, 5, 6], &[2, 3], "")?;
    let frame = Frame::new(pixels, PixelFormat::Grey)?;
    let turned = Region::Quadrilateral([[2.0, 1.0], [0.0, 1.0], [0.0, 0.0], [2.0, 0.0]]);
    let sources = [(&frame, Region::Box([1.0, 1.0], [3.0, 2.0])), (&frame, turned)];
    let mut batch = TensorMut::zeros(DType::Uint8, &[3, 1, 2], "NHW")?;
    let places = Recipe::new(&grey())?.write_batch(&mut batch, &sources)?;
    assert_eq!(batch.as_slice::<u8>()?, [5, 6, 2, 1, 0, 0]);
    assert_eq!(places[0].to_input([3.0, 2.0]), [2.0, 1.0]);
    Ok(())
}

#[test]
fn planes_are_read_upright() -> Result<()> {
    let y = Tensor::from_slice(&[1_u8, 2, 3, 4, 5, 6, 7, 8], &[2, 4], "")?;
    let uv = Tensor::from_slice(&[128_u8; 4], &[1, 2, 2], "")?;
    let (format, range) = (PixelFormat::Nv12, YuvRange::Full);
    let turned = FrameOptions { format, range, orientation: 6, ..Default::default() };
    let frame = Frame::from_planes(&[y, uv], turned)?;
    assert_eq!(frame.size(), (4, 2));
    let input = Recipe::new(&grey())?.apply(&frame, DType::Uint8)?;
    assert_eq!(input.as_slice::<u8>()?, [5, 1, 6, 2, 7, 3, 8, 4]);
    Ok(())
}

#[test]
fn a_clear_pixel_shows_the_background() -> Result<()> {
    let pixels = Tensor::from_slice(&[1_u8, 2, 3, 0], &[1, 1, 4], "")?;
    let frame = Frame::new(pixels, PixelFormat::WithAlpha)?;
    for (background, expected) in [
        (Background::White, [255; 3]),
        (Background::Colour([7, 8, 9]), [7, 8, 9]),
        (Background::None, [1, 2, 3]),
    ] {
        let recipe = Recipe::new(&RecipeOptions { background, ..Default::default() })?;
        assert_eq!(recipe.apply(&frame, DType::Uint8)?.as_slice::<u8>()?, expected);
    }
    Ok(())
}

#[test]
fn what_does_not_fit_is_refused() -> Result<()> {
    let pixels = Tensor::from_slice(&[0_u8; 4], &[2, 2], "")?;
    let message = Frame::new(pixels, PixelFormat::Bgr).unwrap_err().to_string();
    assert!(message.contains("BGR has 3"), "{message}");
    assert_eq!(Frame::from_planes(&[], Default::default()).unwrap_err().status(), Status::Argument);
    let two_means = RecipeOptions { mean: &[0.0, 1.0], ..Default::default() };
    assert_eq!(Recipe::new(&two_means).unwrap_err().status(), Status::Shape);
    Ok(())
}

#[test]
fn a_map_of_a_padded_input_comes_back_at_the_pictures_size() -> Result<()> {
    let frame = Frame::new(Tensor::from_slice(&[0_u8; 2], &[1, 2], "")?, PixelFormat::Grey)?;
    let (fit, size_rule) = (Fit::Pad, SizeRule::Sam);
    let recipe = Recipe::new(&RecipeOptions { fit, size_rule, long_side: 4, ..grey() })?;
    assert_eq!(recipe.size_for(&frame)?, (2, 4));
    let place = recipe.write(&mut TensorMut::zeros(DType::Uint8, &[4, 4], "HW")?, &frame)?;
    let scores = Tensor::from_slice(&[1_f32, 0., 0., 9., 0., 1., 9., 0.], &[2, 2, 2], "")?;
    let mut mask = TensorMut::zeros(DType::Uint8, &[1, 2], "")?;
    place.map_to_source(&mut mask, &scores, (4, 4), true)?;
    assert_eq!(mask.as_slice::<u8>()?, [0, 1]);
    Ok(())
}
