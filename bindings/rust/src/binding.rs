//! Memory for a model's ports, and running.
//!
//! C lets any tensor be bound to any port. What makes that safe here is one rule: memory that a run
//! or `tensor_mut` may write is *owned* by the binding. It arrived as a `TensorMut<'static>` or was
//! allocated here, it is on one port only, and it is handed out only as a borrow of the binding.
//! Everything else on a port, a shared input or a result, is never written again.

use std::mem::size_of;
use std::ptr::{null, null_mut};
use std::time::Duration;

use crate::error::{c_pairs, c_rank, c_string, check, created, owned_string};
use crate::{sys, CancelToken, Computation, Error, PortName, Result, Status};
use crate::{Tensor, TensorMut, TensorRef};

/// How to make one run.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions<'a> {
    /// Inputs that are borrowed for this run alone, with no copy. They have no memory after it,
    /// even if it fails, so none may be a carried one.
    pub inputs: &'a [(&'a str, &'a TensorRef)],
    /// The outputs that are wanted. With none named, it is all that hold numbers.
    pub outputs: &'a [&'a str],
    /// Waiting for memory counts.
    pub timeout: Option<Duration>,
    /// Lets another thread stop the run.
    pub cancel: Option<&'a CancelToken>,
}

/// A copy that a run could not avoid.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortCopy {
    /// The port's name.
    pub port: String,
    /// How much was copied.
    pub size_bytes: u64,
    /// Such as "the memory is strided".
    pub reason: String,
}

/// A port that the model has. Its description's address tells it from every other, whichever side
/// it was asked for by.
#[derive(Clone, Copy, Debug)]
struct Place {
    side: sys::pt_side,
    port: *const sys::pt_port,
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.port == other.port
    }
}

/// Memory for a model's inputs and outputs. It keeps the model alive.
///
/// ```
/// # use pytensor::{Computation, LoadOptions};
/// # let runtime = std::path::PathBuf::from(std::env::var_os("PYTENSOR_TEST_RUNTIME").unwrap());
/// # std::env::set_current_dir(std::env::var_os("PYTENSOR_TEST_MODELS").unwrap()).unwrap();
/// # let options = LoadOptions { runtime_library: Some(&runtime), ..Default::default() };
/// // stateN = state + x
/// let mut io = Computation::load("counter.onnx", &options)?.bind()?;
/// io.allocate("x", &[2])?.as_mut_slice()?.copy_from_slice(&[1.0_f32, 10.0]);
/// io.allocate("state", &[2])?;
/// io.carry(&[("stateN", "state")])?;
/// io.run()?;
/// let first = io.result("stateN")?;
/// io.run()?;
/// assert_eq!(first.as_slice::<f32>()?, [1.0, 10.0]);
/// assert_eq!(io.tensor("stateN")?.as_slice::<f32>()?, [2.0, 20.0]);
/// # Ok::<(), pytensor::Error>(())
/// ```
///
/// A borrowed tensor cannot stay bound. Lend it to one run, with [`RunOptions::inputs`].
///
/// ```compile_fail,E0597
/// # fn dangling(mut io: pytensor::Binding) -> pytensor::Result<()> {
/// let x = vec![1.0_f32, 2.0];
/// io.set_input("x", &pytensor::Tensor::from_slice(&x, &[2], "")?)
/// # }
/// ```
#[derive(Debug)]
pub struct Binding {
    handle: *mut sys::pt_binding,
    model: Computation,
    owned: Vec<Place>,
    carried_inputs: Vec<Place>,
}

// SAFETY: C wants one thread at a time to run a binding, which `&mut self` ensures.
unsafe impl Send for Binding {}
// SAFETY: the calls on `&self` only read.
unsafe impl Sync for Binding {}

impl Binding {
    pub(crate) fn new(model: &Computation, forbids_copies: bool) -> Result<Self> {
        let struct_size = size_of::<sys::pt_binding_options>();
        let options = sys::pt_binding_options { struct_size, forbids_copies };
        // SAFETY: the model is live.
        let handle = created(|out| unsafe { sys::pt_binding_create(model.handle, &options, out) })?;
        Ok(Self { handle, model: model.clone(), owned: Vec::new(), carried_inputs: Vec::new() })
    }

    fn find(&self, name: PortName) -> Result<Place> {
        let (side, name) = match name {
            PortName::Either(name) => (sys::PT_SIDE_EITHER, name),
            PortName::Input(name) => (sys::PT_SIDE_INPUT, name),
            PortName::Output(name) => (sys::PT_SIDE_OUTPUT, name),
        };
        let (name, mut port) = (c_string(name)?, null());
        // SAFETY: the name outlives the call.
        check(unsafe {
            sys::pt_model_find_port(self.model.handle, side, name.as_ptr(), &mut port)
        })?;
        Ok(Place { side, port })
    }

    /// # Safety
    /// `tensor` is null, or its elements stay as they are while it is bound, but for the binding's
    /// own writes if it `is_owned`. An output's is owned.
    unsafe fn bind(
        &mut self,
        place: Place,
        tensor: *mut sys::pt_tensor,
        is_owned: bool,
    ) -> Result<()> {
        // SAFETY: the name is the model's, and the caller answers for the tensor.
        check(unsafe {
            sys::pt_binding_set_tensor(self.handle, place.side, (*place.port).name, tensor)
        })?;
        self.set_owned(place, is_owned);
        Ok(())
    }

    fn set_owned(&mut self, place: Place, is_owned: bool) {
        self.owned.retain(|&other| other != place);
        self.owned.extend(is_owned.then_some(place));
    }

    fn read(&self, place: Place) -> Result<TensorRef> {
        // SAFETY: the name is the model's.
        TensorRef::new(|out| unsafe {
            sys::pt_binding_get_tensor(self.handle, place.side, (*place.port).name, out)
        })
    }

    /// Checks a shared tensor against the graph, and binds it to an input with no copy.
    pub fn set_input(&mut self, name: &str, tensor: &Tensor<'static>) -> Result<()> {
        let place = self.find(PortName::Input(name))?;
        // SAFETY: the elements never change, and a run only reads an input.
        unsafe { self.bind(place, tensor.handle, false) }
    }

    /// Checks a tensor against the graph, and gives it to a port with no copy. Each run overwrites
    /// an output's, and an input's can be refilled through [`tensor_mut`](Self::tensor_mut).
    pub fn give<'n>(
        &mut self,
        port: impl Into<PortName<'n>>,
        tensor: TensorMut<'static>,
    ) -> Result<()> {
        let place = self.find(port.into())?;
        // SAFETY: the only other way to the elements is used up.
        unsafe { self.bind(place, tensor.handle, true) }
    }

    /// Gives a port new, zeroed memory, which a run uses with no copy.
    pub fn allocate<'n>(
        &mut self,
        port: impl Into<PortName<'n>>,
        shape: &[i64],
    ) -> Result<TensorMut<'_>> {
        let place = self.find(port.into())?;
        // SAFETY: the name is the model's, and the rank is that of the shape.
        let tensor = TensorRef::new(|out| unsafe {
            let (name, rank) = ((*place.port).name, c_rank(shape));
            sys::pt_binding_allocate(self.handle, place.side, name, rank, shape.as_ptr(), out)
        })?;
        self.set_owned(place, true);
        // SAFETY: the memory is owned, and the binding stays borrowed.
        Ok(unsafe { TensorMut::exclusive(tensor) })
    }

    /// Lets go of what a port has. An output then gets a new result from each run.
    pub fn unbind<'n>(&mut self, port: impl Into<PortName<'n>>) -> Result<()> {
        let place = self.find(port.into())?;
        // SAFETY: null binds nothing.
        unsafe { self.bind(place, null_mut(), false) }
    }

    /// What a port has now: its memory, or the last result. [`Status::State`] if it has neither.
    pub fn tensor<'n>(&self, port: impl Into<PortName<'n>>) -> Result<Tensor<'_>> {
        let tensor = self.read(self.find(port.into())?)?;
        // SAFETY: whatever writes a port's memory takes `&mut self`.
        Ok(unsafe { Tensor::sharing(tensor) })
    }

    /// The memory that a port was [given](Self::give) or [allocated](Self::allocate), for writing.
    /// Anything else that it has is shared, and so [`Status::ReadOnly`].
    pub fn tensor_mut<'n>(&mut self, port: impl Into<PortName<'n>>) -> Result<TensorMut<'_>> {
        let place = self.find(port.into())?;
        let tensor = self.read(place)?;
        // SAFETY: the handle is live. Once a carried input has moved on from its own memory to a
        // result, C marks it read-only.
        if !self.owned.contains(&place) || unsafe { sys::pt_tensor_is_read_only(tensor.handle) } {
            let message = "this port has a shared tensor or a result: allocate or give it memory";
            return Err(Error::new(Status::ReadOnly, message));
        }
        // SAFETY: the memory is owned, and the binding stays borrowed.
        Ok(unsafe { TensorMut::exclusive(tensor) })
    }

    /// An output's last result, to keep: later runs and the model's end leave it alone.
    ///
    /// An output that has memory of its own is [`Status::State`], since the next run overwrites it.
    pub fn result(&self, name: &str) -> Result<Tensor<'static>> {
        let place = self.find(PortName::Output(name))?;
        if self.owned.contains(&place) {
            let message =
                format!("the next run overwrites output '{name}': borrow it with tensor()");
            return Err(Error::new(Status::State, message));
        }
        // SAFETY: a result has memory of its own, which nothing writes again.
        Ok(unsafe { Tensor::sharing(self.read(place)?) })
    }

    /// After each successful run, points each pair's input, the second name, at the result of its
    /// output. What the inputs hold now is their initial state. No pairs stops carrying.
    pub fn carry(&mut self, pairs: &[(&str, &str)]) -> Result<()> {
        let inputs = pairs.iter().map(|(_, input)| self.find(PortName::Input(input)));
        let inputs = inputs.collect::<Result<_>>()?;
        let strings = c_pairs(pairs)?;
        let pairs: Vec<_> = strings
            .iter()
            .map(|(output, input)| sys::pt_carry_pair {
                output: output.as_ptr(),
                input: input.as_ptr(),
            })
            .collect();
        // SAFETY: the strings outlive the call.
        check(unsafe { sys::pt_binding_carry(self.handle, pairs.len(), pairs.as_ptr()) })?;
        self.carried_inputs = inputs;
        Ok(())
    }

    /// Puts the carried inputs back to their initial state.
    pub fn restart(&mut self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::pt_binding_restart(self.handle) })
    }

    /// Runs the model on what the inputs hold now. A run that fails advances no carried state.
    ///
    /// # Errors
    /// [`Status::State`] if an input has no memory, [`Status::OutOfMemory`] if the run is too large
    /// for a limit by itself, and [`Status::Service`] if the runtime fails.
    pub fn run(&mut self) -> Result<()> {
        // SAFETY: it writes only owned memory, of which no borrow can be live.
        check(unsafe { sys::pt_binding_run(self.handle, null()) })
    }

    /// As [`run`](Self::run), but it may also be [`Status::Deadline`] or [`Status::Cancelled`].
    pub fn run_with(&mut self, how: &RunOptions) -> Result<()> {
        let names = how.outputs.iter().map(|&name| c_string(name)).collect::<Result<Vec<_>>>()?;
        let outputs: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let options = sys::pt_run_options {
            struct_size: size_of::<sys::pt_run_options>(),
            // At least 1, since to C a timeout of 0 is none.
            timeout_ns: how.timeout.map_or(0, |time| time.as_nanos().clamp(1, 1 << 62) as i64),
            cancel: how.cancel.map_or(null_mut(), |token| token.handle),
            output_count: outputs.len(),
            outputs: if outputs.is_empty() { null() } else { outputs.as_ptr() },
        };
        let mut loan = Loan { places: Vec::with_capacity(how.inputs.len()), binding: self };
        for (name, tensor) in how.inputs {
            loan.add(name, tensor)?;
        }
        // SAFETY: as in `run`. The strings and the token outlive the call.
        check(unsafe { sys::pt_binding_run(loan.binding.handle, &options) })
    }

    /// The copies that the last successful run could not avoid.
    pub fn copies(&self) -> Vec<PortCopy> {
        // SAFETY: an entry lasts until the next run, and past the last one it is null.
        let read = |index| unsafe {
            sys::pt_binding_copy_at(self.handle, index).as_ref().map(|copy| PortCopy {
                port: owned_string((*copy.port).name),
                size_bytes: copy.size_bytes as u64,
                reason: owned_string(copy.reason),
            })
        };
        (0..).map_while(read).collect()
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        // SAFETY: nothing else can be using it.
        unsafe { sys::pt_binding_destroy(self.handle) }
    }
}

/// Inputs that are bound for one call, and unbound however that call ends.
struct Loan<'a> {
    binding: &'a mut Binding,
    places: Vec<Place>,
}

impl<'a> Loan<'a> {
    fn add(&mut self, name: &str, tensor: &'a TensorRef) -> Result<()> {
        let place = self.binding.find(PortName::Input(name))?;
        if self.binding.carried_inputs.contains(&place) {
            let message = format!("input '{name}' is carried: use set_input to change its state");
            return Err(Error::new(Status::State, message));
        }
        // SAFETY: the elements do not change while the loan lasts.
        unsafe { self.binding.bind(place, tensor.handle, false) }?;
        self.places.push(place);
        Ok(())
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        for &place in &self.places {
            // SAFETY: null binds nothing. It fails only once the model is reset, and from then on
            // no port can be read.
            let _ = unsafe { self.binding.bind(place, null_mut(), false) };
        }
    }
}
