//! Crops a BGR frame and normalises it into one slot of a batch.

use pytensor::Index::{At, Reversed, Slice};
use pytensor::{Result, Tensor};

fn test_pattern() -> Result<Tensor<u8>> {
    let pixels = (0..480 * 640 * 3).map(|i| (i / 3 % 640 + 2 * (i / 1920) + 50 * (i % 3)) as u8);
    Tensor::from_vec(pixels.collect(), &[480, 640, 3], "HWC")
}

fn main() -> Result<()> {
    let batch = Tensor::<f32>::zeros(&[4, 3, 224, 224], "NCHW")?;
    let crop = test_pattern()?.index(&[Slice(128..352), Slice(208..432), Reversed])?;
    let (mean, std) = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]);
    batch
        .index(&[At(2)])?
        .copy_from(&crop, &[1.0 / 255.0], &mean, &std)?;

    let kept = batch.clone();
    drop(batch);
    let channel = |c| kept.get(&[2, c, 10, 20]);
    println!(
        "pixel (10, 20): {:.4} {:.4} {:.4}",
        channel(0)?,
        channel(1)?,
        channel(2)?
    );
    if let Err(error) = channel(3) {
        println!("refused: {}", error.0);
    }
    drop(kept);

    let (peak, in_use) = pytensor::memory_stats()?;
    println!("peak {peak} bytes, {in_use} in use");
    Ok(())
}
