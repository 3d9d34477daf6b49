//! Tensors, views and copies.

use std::thread;

use pytensor::Index::{All, At, Ellipsis, NewAxis, Reversed, Slice, Stepped};
use pytensor::{DType, Normalization, Quantization, Result, Status, Tensor, TensorMut};

fn status<T>(outcome: Result<T>) -> Option<Status> {
    outcome.err().map(|error| error.status())
}

fn counting(shape: &[i64], layout: &str) -> Tensor<'static> {
    Tensor::from_vec((0..shape.iter().product()).collect::<Vec<i64>>(), shape, layout).unwrap()
}

#[test]
fn views_follow_numpy() -> Result<()> {
    let grid = counting(&[3, 4], "HW");
    assert_eq!(grid.index(&[At(-1), Stepped(0, i64::MAX, 2)])?.to_vec::<i64>()?, [8, 10]);
    assert_eq!(grid.index(&[Reversed, At(1)])?.to_vec::<i64>()?, [9, 5, 1]);
    assert_eq!(grid.index(&[Slice(1..99), NewAxis, Ellipsis])?.shape(), [2, 1, 4]);
    assert_eq!(grid.window(&[2, 1], &[1, 3])?.to_vec::<i64>()?, [7, 11]);
    assert_eq!(grid.transpose(&[1, 0])?.strides_bytes(), [8, 32]);
    assert_eq!(grid.transpose_to("WH")?.layout(), "WH");
    assert_eq!(grid.reshape(&[-1])?.as_slice::<i64>()?.as_ptr(), grid.as_slice()?.as_ptr());
    assert_eq!(format!("{:?}", *grid), "int64[3, 4]HW");
    Ok(())
}

#[test]
fn a_wrong_view_is_refused_with_its_cause() {
    let grid = counting(&[3, 4], "HW");
    let message = grid.index(&[At(3)]).unwrap_err().to_string();
    assert!(message.contains("index 3 is out of bounds for axis 0 of i64[3,4]"), "{message}");
    assert_eq!(status(grid.window(&[2, 2], &[2, 0])), Some(Status::Bounds));
    assert_eq!(status(grid.window(&[2], &[0, 0])), Some(Status::Shape));
    assert_eq!(status(grid.transpose(&[0])), Some(Status::Shape));
    assert_eq!(status(grid.reshape(&[1; 17])), Some(Status::Shape));
    assert_eq!(status(grid.transpose_to("W\0H")), Some(Status::Argument));
}

#[test]
fn a_shape_cannot_reach_outside_its_slice() {
    let six = [0_u16; 6];
    for shape in [&[7][..], &[5], &[-2, -3], &[i64::MAX, 4], &[1 << 32, 1 << 32, 6]] {
        assert_eq!(status(Tensor::from_slice(&six, shape, "")), Some(Status::Shape));
        assert_eq!(status(Tensor::from_vec(six.to_vec(), shape, "")), Some(Status::Shape));
    }
    assert_eq!(status(Tensor::from_vec(six.to_vec(), &[6], "HW")), Some(Status::Shape));
    assert_eq!(status(Tensor::from_strided(&six, &[2, 3], &[8, 2], "")), Some(Status::Capacity));
    assert_eq!(status(Tensor::from_strided(&six, &[2], &[-2], "")), Some(Status::Capacity));
    assert_eq!(status(Tensor::from_strided(&six, &[2, 3], &[2], "")), Some(Status::Shape));
}

#[test]
fn padded_rows_are_read_in_place() -> Result<()> {
    let rows = Tensor::from_strided(&[1_u8, 2, 0, 0, 3, 4], &[2, 2], &[4, 1], "HW")?;
    assert_eq!(rows.to_vec::<f32>()?, [1.0, 2.0, 3.0, 4.0]);
    Ok(())
}

#[test]
fn a_slice_is_given_only_where_it_reads_right() -> Result<()> {
    let grid = counting(&[3, 4], "");
    assert_eq!(status(grid.as_slice::<f64>()), Some(Status::DType));
    assert_eq!(status(grid.index(&[All, At(0)])?.as_slice::<i64>()), Some(Status::CopyRequired));
    let odd = Tensor::from_strided(&[0_u32; 4], &[2], &[5], "")?.index(&[At(1)])?;
    assert_eq!(status(odd.as_slice::<u32>()), Some(Status::CopyRequired));
    assert_eq!(grid.index(&[Slice(0..0)])?.as_slice::<i64>()?, []);
    assert_eq!(Tensor::from_vec(Vec::<f32>::new(), &[0, 3], "")?.as_slice::<f32>()?, []);
    assert_eq!(Tensor::from_slice(&[true], &[], "")?.as_slice::<bool>()?, [true]);
    Ok(())
}

#[test]
fn a_copy_normalises_into_a_borrowed_slice() -> Result<()> {
    let mut planes = [0_f32; 6];
    let how = Normalization { scale: &[2.0], mean: &[0.0, 2.0], std: &[1.0, 4.0] };
    let mut whole = TensorMut::from_slice(&mut planes, &[2, 3], "CW")?;
    whole.fill(9_u8)?;
    whole.window(&[2, 2], &[0, 1])?.normalize_from(&counting(&[2, 2], "WC"), how)?;
    assert_eq!(planes, [9.0, 0.0, 4.0, 9.0, 0.0, 1.0]);
    Ok(())
}

#[test]
fn views_for_writing_reach_the_right_elements() -> Result<()> {
    let mut grid = TensorMut::zeros(DType::Int32, &[6], "")?.reshape(&[2, 3])?;
    grid.view_mut().transpose(&[1, 0])?.index(&[At(0)])?.fill(1)?;
    grid.view_mut().relabel("HW", None)?.transpose_to("WH")?.index(&[At(2), At(1)])?.fill(2)?;
    grid.as_mut_slice::<i32>()?[1] = 3;
    assert_eq!(grid.freeze().as_slice::<i32>()?, [1, 3, 0, 1, 0, 2]);
    Ok(())
}

#[test]
fn a_quantized_tensor_is_copied_as_its_real_values() -> Result<()> {
    let mut labels = Quantization { axis: None, scales: vec![0.5], zero_points: vec![10] };
    let stored = Tensor::from_slice(&[10_u8, 13], &[2], "")?.relabel("", Some(&labels))?;
    assert_eq!(stored.quantization().as_ref(), Some(&labels));
    assert_eq!(stored.to_vec::<f32>()?, [0.0, 1.5]);
    labels.zero_points.clear();
    assert_eq!(status(stored.relabel("", Some(&labels))), Some(Status::Shape));
    Ok(())
}

#[test]
fn a_view_keeps_its_vector_alive_on_another_thread() {
    let row = counting(&[100, 2], "").index(&[At(99)]).unwrap();
    assert_eq!(thread::spawn(move || row.to_vec::<i64>()).join().unwrap(), Ok(vec![198, 199]));
}

#[test]
fn every_type_crosses_threads() {
    use pytensor::{Binding, CancelToken, Computation, Error, Frame, Recipe};
    fn crosses<T: Send + Sync>() {}
    crosses::<(Tensor, TensorMut, Frame, Recipe, Computation, Binding, CancelToken, Error)>();
}
