//! classify.c in Rust:  classify_rust MODEL.onnx FRAMES.rgb [LIBONNXRUNTIME]
//!
//! recipe.rs is what `pytensor inspect --rust` prints for the model's preprocessor_config.json.

use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pytensor::{Computation, Frame, LoadOptions, PixelFormat, Recipe, Tensor};

include!("recipe.rs");

fn print_best(scores: &[f32]) {
    let best = scores.iter().enumerate().rev().max_by(|a, b| a.1.total_cmp(b.1));
    if let Some((class, logit)) = best {
        println!("class {class}, logit {logit:.6}");
    }
}

fn classify(path: &Path, frames: &Path, runtime: Option<&Path>) -> Result<(), Box<dyn Error>> {
    let mut frames =
        File::open(frames).map_err(|error| format!("{}: {error}", frames.display()))?;
    let options = LoadOptions {
        runtime_library: runtime,
        memory_limit: Some(500_000_000),
        layouts: &[("image", "NCHW")],
        ..Default::default()
    };
    let mut io = Computation::load(path, &options)?.bind_without_copies()?;
    io.allocate("image", &[1, 3, 224, 224])?;

    let recipe = Recipe::new(&RECIPE)?;
    let mut pixels = vec![0_u8; 480 * 640 * 3];
    while frames.read_exact(&mut pixels).is_ok() {
        let picture = Tensor::from_slice(&pixels, &[480, 640, 3], "HWC")?;
        recipe.write(&mut io.tensor_mut("image")?, &Frame::new(picture, PixelFormat::Rgb)?)?;
        io.run()?;
        print_best(io.tensor("logits")?.as_slice()?);
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let outcome = match &arguments[..] {
        [model, frames] => classify(model, frames, None),
        [model, frames, runtime] => classify(model, frames, Some(runtime)),
        _ => Err("usage: classify_rust MODEL.onnx FRAMES.rgb [LIBONNXRUNTIME]".into()),
    };
    if let Err(error) = outcome {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    let stats = pytensor::memory_stats();
    println!("peak {} bytes, {} in use", stats.peak_bytes_in_use, stats.bytes_in_use);
    ExitCode::SUCCESS
}
