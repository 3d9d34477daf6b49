// From `pytensor inspect --rust`. Give &RECIPE to pytensor::Recipe::new.
const RECIPE: pytensor::RecipeOptions = pytensor::RecipeOptions {
    height: 224,
    width: 224,
    short_side: 256,
    fit: pytensor::Fit::Crop,
    filter: pytensor::Filter::PillowBicubic,
    crop_rounding: pytensor::CropRounding::Down,
    channels: pytensor::Channels::Rgb,
    pad: [0, 0, 0],
    scale: &[0.00392156862745098],
    mean: &[0.485, 0.456, 0.406],
    std: &[0.229, 0.224, 0.225],
    background: pytensor::Background::Colour([255, 255, 255]),
};
