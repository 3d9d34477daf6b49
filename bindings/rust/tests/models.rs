//! With the real runtime. `pytest tests/native/test_rust.py` writes the models, and runs these.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, thread};

use pytensor::PortName::{Input, Output};
use pytensor::{Binding, CancelToken, Computation, DType, LoadOptions, PortKind, Result};
use pytensor::{RunOptions, Status, Tensor, TensorMut};

fn path_in(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("tests/native sets {variable}")).into()
}

fn load_with(name: &str, options: LoadOptions) -> Result<Computation> {
    let runtime = path_in("PYTENSOR_TEST_RUNTIME");
    let options = LoadOptions { runtime_library: Some(&runtime), threads: 1, ..options };
    Computation::load(path_in("PYTENSOR_TEST_MODELS").join(name), &options)
}

fn load(name: &str) -> Computation {
    load_with(name, LoadOptions::default()).unwrap()
}

fn status<T>(outcome: Result<T>) -> Option<Status> {
    outcome.err().map(|error| error.status())
}

fn floats(io: &Binding, name: &str) -> Vec<f32> {
    io.tensor(name).unwrap().to_vec().unwrap()
}

fn busy(model: &Computation, size: i64, turns: i64) -> Result<Binding> {
    let mut io = model.bind()?;
    io.allocate("size", &[1])?.fill(size)?;
    io.allocate("turns", &[])?.fill(turns)?;
    io.allocate("state", &[])?;
    io.carry(&[("stateN", "state")])?;
    Ok(io)
}

#[test]
fn ports_are_described_as_the_file_has_them() -> Result<()> {
    let options = LoadOptions { name: Some("mine"), layouts: &[("x", "NC")], ..Default::default() };
    let model = load_with("pair.onnx", options)?;
    let x = &model.inputs()[0];
    assert_eq!((model.name().as_str(), x.name.as_str(), x.layout.as_str()), ("mine", "x", "NC"));
    assert_eq!((x.dtype, x.shape.as_deref()), (Some(DType::Float32), Some(&[-1, 3][..])));
    assert_eq!(x.dimension_names, ["batch", ""]);
    let list = load("odd.onnx").outputs().pop().unwrap();
    assert_eq!((list.kind, list.dtype, list.shape), (PortKind::Opaque, None, None));
    Ok(())
}

#[test]
fn a_model_that_cannot_be_loaded_says_why() {
    let error = load_with("absent.onnx", LoadOptions::default()).unwrap_err();
    assert!(error.status() == Status::Format && error.to_string().contains("absent.onnx"));
    assert_eq!(status(load_with("pair.onnx\0", LoadOptions::default())), Some(Status::Argument));
}

#[test]
fn the_bytes_of_a_model_are_not_needed_after_loading() -> Result<()> {
    let runtime = path_in("PYTENSOR_TEST_RUNTIME");
    let options = LoadOptions { runtime_library: Some(&runtime), ..Default::default() };
    let mut file = fs::read(path_in("PYTENSOR_TEST_MODELS").join("lookup.onnx")).unwrap();
    let mut io = Computation::load_bytes(&file, &options)?.bind()?;
    file.fill(0);
    io.set_input("index", &Tensor::from_vec(vec![4_i64], &[1], "")?)?;
    io.run()?;
    assert_eq!(floats(&io, "row")[1], 4001.0);
    Ok(())
}

#[test]
fn only_memory_that_the_binding_owns_can_be_written() -> Result<()> {
    let mut io = load("counter.onnx").bind()?;
    let shared = Tensor::from_vec(vec![1_f32, 2.0], &[2], "")?;
    io.allocate("x", &[2])?;
    io.set_input("x", &shared)?;
    io.give(Input("state"), TensorMut::zeros(DType::Float32, &[2], "")?)?;
    io.carry(&[("stateN", "state")])?;
    io.tensor_mut("state")?.fill(10)?;
    io.run()?;
    for port in ["x", "state", "stateN"] {
        assert_eq!(status(io.tensor_mut(port)), Some(Status::ReadOnly), "{port}");
    }
    io.restart()?;
    assert_eq!(io.tensor_mut("state")?.as_mut_slice::<f32>()?, [10.0, 10.0]);
    Ok(())
}

#[test]
fn memory_that_runs_overwrite_cannot_be_kept() -> Result<()> {
    let mut io = load("pair.onnx").bind_without_copies()?;
    io.allocate("x", &[1, 3])?.fill(2)?;
    let given = io.allocate(Output("twice"), &[1, 3])?.as_slice::<f32>()?.as_ptr();
    io.run()?;
    assert_eq!(io.tensor("twice")?.as_slice::<f32>()?.as_ptr(), given);
    assert_eq!(floats(&io, "twice"), [4.0; 3]);
    assert_eq!(status(io.result("twice")), Some(Status::State));
    assert_eq!(status(io.result("x")), Some(Status::UnknownName));

    // A refused change leaves the memory bound, so it is still not to be kept.
    assert_eq!(status(io.allocate("twice", &[1, 4])), Some(Status::Shape));
    assert_eq!(status(io.result("twice")), Some(Status::State));
    io.unbind("twice")?;
    assert_eq!(status(io.result("twice")), Some(Status::State));
    io.run()?;
    assert_eq!(io.result("twice")?.as_slice::<f32>()?, [4.0; 3]);
    Ok(())
}

#[test]
fn a_kept_result_shares_nothing_with_an_input_or_a_given_output() -> Result<()> {
    let mut io = load("odd.onnx").bind()?;
    io.allocate("x", &[2])?.fill(1)?;
    io.allocate("same", &[2])?.fill(1)?;
    io.allocate("y", &[2])?;
    io.run()?;
    let kept = ["same", "echo", "alias", "row"].map(|name| io.result(name).unwrap());
    assert_eq!(io.tensor("positive")?.as_slice::<bool>()?, [true, true]);
    for port in ["x", "same", "y"] {
        io.tensor_mut(port)?.fill(7)?;
    }
    io.run()?;
    drop(io);
    assert_eq!(kept.map(|result| result.as_slice::<f32>().unwrap()[0]), [1.0, 1.0, -1.0, -1.0]);
    Ok(())
}

#[test]
fn a_lent_input_is_unbound_however_the_run_ends() -> Result<()> {
    let mut io = load("counter.onnx").bind()?;
    let values = vec![1_f32, 2.0];
    let x = Tensor::from_slice(&values, &[2], "")?;
    io.run_with(&RunOptions { inputs: &[("x", &x), ("state", &x)], ..Default::default() })?;
    assert_eq!(floats(&io, "stateN"), [2.0, 4.0]);
    assert_eq!(status(io.tensor("x")), Some(Status::State));

    io.allocate("state", &[2])?;
    io.carry(&[("stateN", "state")])?;
    for (second, expected) in [("state", Status::State), ("absent", Status::UnknownName)] {
        let how = RunOptions { inputs: &[("x", &x), (second, &x)], ..Default::default() };
        assert_eq!(status(io.run_with(&how)), Some(expected));
        assert_eq!(status(io.tensor("x")), Some(Status::State));
    }
    assert_eq!(floats(&io, "state"), [0.0, 0.0]);
    Ok(())
}

#[test]
fn copies_are_listed_or_forbidden() -> Result<()> {
    let model = load("pair.onnx");
    let strided = Tensor::from_slice(&[1_f32; 6], &[3, 2], "")?.transpose(&[1, 0])?;
    let how = RunOptions { inputs: &[("x", &strided)], outputs: &["total"], ..Default::default() };
    let mut io = model.bind()?;
    io.run_with(&how)?;
    assert_eq!(
        (floats(&io, "total"), status(io.tensor("twice"))),
        (vec![6.0], Some(Status::State))
    );
    let copies = io.copies();
    let listed: Vec<_> = copies.iter().map(|c| (&*c.port, c.size_bytes, &*c.reason)).collect();
    assert_eq!(listed, [("x", 24, "the memory is strided")]);
    assert_eq!(status(model.bind_without_copies()?.run_with(&how)), Some(Status::CopyRequired));
    Ok(())
}

#[test]
fn a_run_is_stopped_by_a_timeout_or_a_token() -> Result<()> {
    let model = load("busy.onnx");
    let mut io = busy(&model, 1000, 1 << 50)?;
    for timeout in [Duration::ZERO, Duration::from_millis(5)].map(Some) {
        let outcome = io.run_with(&RunOptions { timeout, ..Default::default() });
        assert_eq!(status(outcome), Some(Status::Deadline));
    }
    let token = CancelToken::new()?;
    let how =
        RunOptions { timeout: Some(Duration::MAX), cancel: Some(&token), ..Default::default() };
    thread::scope(|scope| {
        let running = scope.spawn(|| io.run_with(&how));
        while model.memory_stats().bytes_in_use < 4000 && !running.is_finished() {
            thread::yield_now();
        }
        token.clone().cancel();
        assert_eq!(status(running.join().unwrap()), Some(Status::Cancelled));
    });
    assert!(token.is_cancelled() && floats(&io, "state") == [0.0]);
    Ok(())
}

#[test]
fn threads_share_a_model_within_its_limit() -> Result<()> {
    let limited = |most| LoadOptions { memory_limit: Some(most), ..Default::default() };
    let model = load_with("busy.onnx", limited(450_000))?;
    let workers = [1, 2, 3, 4].map(|turns| {
        let model = model.clone();
        thread::spawn(move || {
            let mut io = busy(&model, 25_000, turns)?;
            (0..10).try_for_each(|_| io.run())?;
            Result::Ok(floats(&io, "state")[0])
        })
    });
    assert_eq!(workers.map(|worker| worker.join().unwrap().unwrap()), [10.0, 20.0, 30.0, 40.0]);
    assert!(model.memory_stats().peak_bytes_in_use <= 450_000);
    let no_room = load_with("busy.onnx", limited(0))?;
    assert_eq!(status(busy(&no_room, 25_000, 1)?.run()), Some(Status::OutOfMemory));
    Ok(())
}

#[test]
fn a_slice_stays_valid_through_a_reset() -> Result<()> {
    let model = load("lookup.onnx");
    let mut io = model.bind()?;
    io.allocate("index", &[1])?.fill(5)?;
    io.run()?;
    let row = io.tensor("row")?;
    let values = row.as_slice::<f32>()?;
    model.reset();
    assert_eq!(values[1], 5001.0);
    assert_eq!(status(io.run()), Some(Status::State));
    assert_eq!(model.inputs()[0].name, "index");
    Ok(())
}
