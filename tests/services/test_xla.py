"""What is special to XLA: forms of module, names, compiling for each shape, and JAX's habits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pytensor as pt
from tests.services.kits.xla import Models
from tests.support import need, run_python

X = np.array([1, -2, 3, -4], "f4")


@pytest.fixture(scope="module")
def jax():
    return need("jax")


@pytest.fixture
def export(tmp_path):
    return Models(tmp_path).export


@pytest.fixture
def compilations(jax, monkeypatch):
    """The input shapes of each executable that is made."""
    from pytensor.services.xla.runtime import Client

    seen, compile_ = [], Client.compile

    def counting(self, code, parameters, *rest):
        seen.append(tuple(port.shape for port in parameters))
        return compile_(self, code, parameters, *rest)

    monkeypatch.setattr(Client, "compile", counting)
    return seen


def load(module, **options):
    """From an Exported, or from text."""
    data = module.encode() if isinstance(module, str) else module.mlir_module_serialized
    return pt.Computation.load(data, options=options)


def names(model):
    shape = model.program_shape
    return [port.name for port in shape.parameters + shape.results]


@pytest.mark.parametrize("shape", ["4", "n"])
@pytest.mark.parametrize(
    "suffix, form",
    [
        (".mlir", lambda exported: exported.mlir_module().encode()),
        (
            ".mlir",
            lambda exported: exported.mlir_module().replace("\n", "\r\n").encode("utf-8-sig"),
        ),
        (".mlirbc", lambda exported: exported.mlir_module_serialized),
        (".mlirbc", lambda exported: bytes(exported.serialize())),
    ],
    ids=["text", "text from Windows", "bytecode", "Exported"],
)
def test_each_form_of_an_export_loads_with_its_names(export, tmp_path, shape, suffix, form):
    data = form(export(lambda x, y: {"sum": x + y}, shape, shape))
    (path := tmp_path / f"model{suffix}").write_bytes(data)
    assert names(pt.Computation.load(data)) == ["x", "y", "result['sum']"]
    model = pt.Computation.load(path)
    assert_array_equal(model.run({"x": X, "y": X})["result['sum']"], 2 * X)
    model.snapshot().save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == data
    with pytest.raises(pt.FormatError):
        pt.Computation.load(data[: len(data) * 2 // 3], "xla")


def test_ports_are_numbered_where_the_module_has_no_names(jax):
    lowered = jax.jit(lambda params, x: params["w"] * x).lower({"w": X}, X)
    assert names(load(lowered.as_text(debug_info=True))) == ["params['w']", "x", "result"]
    assert names(load(lowered.as_text())) == ["arg0", "arg1", "result"]
    model = load("""
        func.func @main(%a: tensor<4xf32> loc("x"), %b: tensor<4xf32> loc("x")) -> tensor<4xf32> {
          %0 = stablehlo.subtract %a, %b : tensor<4xf32>
          return %0 : tensor<4xf32>
        }""")
    assert_array_equal(model.run({"arg0": 3 * X, "arg1": X})["result0"], 2 * X)


def test_each_shape_is_compiled_once(export, compilations):
    model = load(export(lambda x: x.reshape(2, -1).sum(0), "2 * n"))
    assert compilations == []
    for size in (4, 6, 4, 6):
        values = np.arange(size, dtype="f4")
        assert_array_equal(model.run({"x": values})["result"], values.reshape(2, -1).sum(0))
    assert compilations == [((4,),), ((6,),)]


def test_the_oldest_executable_makes_room_and_its_bindings_still_run(
    export, compilations, monkeypatch
):
    monkeypatch.setattr("pytensor.services.xla.program.MOST_EXECUTABLES", 1)
    model = load(export(lambda x: -x, "n"))
    io = model.bind()
    io.allocate("x", [4])[...] = X
    io.run()
    model.run({"x": X[:2]})
    assert_array_equal(io.run()["result"], -X)
    model.run({"x": X})
    assert compilations == [((4,),), ((2,),), ((4,),)]


def test_a_module_with_large_constants_keeps_fewer_executables(export, compilations, monkeypatch):
    weights = np.random.default_rng(0).random(10_000, "f4")
    monkeypatch.setattr(
        "pytensor.services.xla.program.MOST_CONSTANT_BYTES", 7 * weights.nbytes // 2
    )
    model = load(export(lambda x: x[:, None] * weights, "n"))
    for size in 1, 2, 3, 1, 4, 1:
        assert_array_equal(model.run({"x": X[:size]})["result"], X[:size, None] * weights)
    assert [shapes[0][0] for shapes in compilations] == [1, 2, 3, 4, 1]


def test_shapes_that_break_the_exports_constraints_are_refused(export):
    model = load(export(lambda x, y: x + y, "2 * n", "2 * n"))
    for x, y, error, reason in [
        (X[:3], X[:3], pt.ShapeError, "remainder"),
        (X[:0], X[:0], pt.ShapeError, ">= 1"),
        (X, X[:2], pt.ServiceError, "requires the same shape"),
    ]:
        with pytest.raises(error, match=rf"x: f32\[{len(x)}\].*{reason}") as caught:
            model.run({"x": x, "y": y})
        assert "called from" not in str(caught.value)
    assert_array_equal(model.run({"x": X, "y": X})["result"], 2 * X)


def test_every_dtype_is_shared_at_its_full_width(jax):
    narrow = need("ml_dtypes")
    dtypes = [*"?bhilBHILefdFD", narrow.bfloat16, narrow.float8_e4m3fn, narrow.float8_e5m2]
    arrays = [np.array([0, 1 / 3, 2], "f8").astype(dtype) for dtype in dtypes]
    arrays += [np.array([0, 1, 2**62 + 1]), np.zeros(0, "f4")]
    with jax.enable_x64(True):
        text = jax.jit(lambda *xs: [x[::-1] for x in xs], keep_unused=True).lower(*arrays).as_text()
    io = load(text).bind(copy=False)
    for name, array in zip(io.inputs, arrays, strict=True):
        io[name] = pt.as_tensor(array, copy=True)
    for result, array in zip(io.run().values(), arrays, strict=True):
        assert_array_equal(result.numpy(), array[::-1], strict=True)
    assert not jax.config.jax_enable_x64


def test_a_donated_input_is_not_overwritten(jax):
    text = jax.jit(lambda x: x + 1, donate_argnums=0).lower(X).as_text()
    assert "tf.aliasing_output" in text
    io = load(text).bind(copy=False)
    io["arg0"] = values = pt.as_tensor(X, copy=True)
    for _ in range(2):
        assert_array_equal(io.run()["result"], X + 1)
    assert_array_equal(values, X)


def test_ports_are_row_major_whatever_layout_the_module_asks_for():
    need("jax")
    model = load("""
        func.func @main(%x: tensor<2x3xf32> {mhlo.layout_mode = "{0,1}"})
            -> (tensor<2x3xf32> {mhlo.layout_mode = "{0,1}"}) {
          %0 = stablehlo.reverse %x, dims = [1] : tensor<2x3xf32>
          return %0 : tensor<2x3xf32>
        }""")
    values = np.arange(6, dtype="f4").reshape(2, 3)
    assert_array_equal(model.run({"arg0": values})["result0"], values[:, ::-1])


@pytest.mark.parametrize("shape", ["4", "n"])
def test_the_copy_of_an_input_or_constant_into_a_result_is_counted(export, shape):
    model = load(export(lambda x: (x.reshape(1, -1), X, -x, -x), shape))
    io = model.bind()
    io["x"] = pt.as_tensor(X, copy=True)
    results = io.run()
    assert {name: copy.nbytes for name, copy in io.copies.items()} == {
        "result[0]": 16,
        "result[1]": 16,
    }
    assert len({result.address for result in results.values()} | {io["x"].address}) == 5
    with pytest.raises(pt.CopyRequiredError, match="only an input or a constant"):
        model.bind(copy=False).run({"x": io["x"]})


def test_a_long_run_has_finished_with_its_input_when_it_returns(jax, export):
    def slowly(x):
        return jax.lax.fori_loop(0, 2000, lambda _, total: total + x, 0 * x)

    io = load(export(slowly, "65536")).bind(copy=False)
    values = io.allocate("x")
    values.fill(1)
    result = io.run()["result"]
    values.fill(0)
    assert (result == 2000).all()


def test_an_input_is_let_go_when_its_run_returns(export):
    model = load(export(lambda x: -x, "4"))
    values = pt.as_tensor(X, copy=True)
    result = model.run({"x": values})["result"]
    assert values.describe().has_single_reference
    assert result.describe().allocator_name == "xla"


def test_a_module_for_several_platforms_runs_as_the_cpus(jax, export):
    def which(x):
        return jax.lax.platform_dependent(x, cpu=lambda x: x + 1, default=lambda x: x - 1)

    exported = export(which, "n", platforms=["tpu", "cpu"])
    with pytest.raises(pt.ArgumentError, match="'platform_index'"):
        load(exported)
    for model in (load(exported, platform_index=1), pt.Computation.load(exported.serialize())):
        assert_array_equal(model.run({"x": X})["result"], X + 1)
    with pytest.raises(pt.ServiceError, match="exported for tpu, and not 'cpu'"):
        pt.Computation.load(export(which, "n", platforms=["tpu"]).serialize())


def test_a_module_that_was_sharded_over_one_device_runs(jax):
    mesh = jax.sharding.Mesh(jax.devices("cpu")[:1], "batch")
    rows = jax.sharding.NamedSharding(mesh, jax.P("batch"))
    double = jax.jit(lambda x: jax.lax.with_sharding_constraint(2 * x, rows), in_shardings=rows)
    for model in (
        load(double.lower(X).as_text(debug_info=True)),
        load(jax.export.export(double)(X)),
    ):
        assert_array_equal(model.run({"x": X})["result"], 2 * X)


def test_what_cannot_run_is_refused_with_the_reason(jax):
    def printing(x):
        jax.debug.print("{}", x)
        return x

    def calling(target):
        return f"""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
            %0 = stablehlo.custom_call @{target}(%x) : (tensor<4xf32>) -> tensor<4xf32>
            return %0 : tensor<4xf32> }}"""

    plain = jax.jit(lambda x: -x).lower(X).as_text()
    for text, error, reason in [
        (jax.jit(printing).lower(X).as_text(), pt.ServiceError, "calls back into"),
        (plain.replace("partitions = 1", "partitions = 8"), pt.ServiceError, "needs 8 devices"),
        (calling("my_kernel"), pt.ServiceError, "my_kernel"),
        (plain.replace("@main", "@other"), pt.FormatError, "no function 'main'"),
        (plain.replace("negate", "nonsense"), pt.FormatError, "stablehlo.nonsense"),
    ]:
        with pt.memory.leak_check(), pytest.raises(error, match=reason):
            load(text)


@pytest.mark.parametrize("size", ["4", "?"])
def test_ports_that_pytensor_has_no_dtype_for_leave_the_others_usable(jax, size):
    x = f"tensor<{size}xf32>"
    model = load(f"""
        func.func @main(%token: !stablehlo.token, %packed: tensor<2xi4>, %x: {x})
            -> (!stablehlo.token, tensor<2xi8>, {x}) {{
          %wide, %y = call @inner(%packed, %x) : (tensor<2xi4>, {x}) -> (tensor<2xi8>, {x})
          return %token, %wide, %y : !stablehlo.token, tensor<2xi8>, {x}
        }}
        func.func private @inner(%packed: tensor<2xi4>, %x: {x}) -> (tensor<2xi8>, {x}) {{
          %wide = stablehlo.convert %packed : (tensor<2xi4>) -> tensor<2xi8>
          %y = stablehlo.negate %x : {x}
          return %wide, %y : tensor<2xi8>, {x}
        }}""")
    assert str(model.program_shape).startswith("(arg0: !stablehlo.token, arg1: tensor<2xi4>, arg2")
    assert_array_equal(model.run({"arg2": X}, ["result2"])["result2"], -X)
    for output, cause in (("result0", "is !stablehlo.token"), ("result1", "needs input 'arg1'")):
        with pytest.raises(pt.DTypeError, match=cause):
            model.run({"arg2": X}, [output])


def test_damage_that_would_crash_the_reader_is_refused(export):
    exported = export(lambda x: -x, "4")
    whole, bytecode = bytes(exported.serialize()), exported.mlir_module_serialized
    for data in (whole, bytecode):
        with pytest.raises(pt.FormatError, match="trial process"):
            pt.Computation.load(data.replace(b"negate_v1", b"negat\xff_v1"))
    with pytest.raises(pt.FormatError, match="is damaged"):
        pt.Computation.load(bytecode.replace(b"result\0", b"resul\xff\0"))
    with pytest.raises(pt.FormatError, match="UTF-8"):
        pt.Computation.load(exported.mlir_module().encode("utf-16"), "xla")


def test_a_new_process_runs_lapack_refuses_a_fork_and_leaves_jax_unstarted(jax, export, tmp_path):
    path = tmp_path / "inverse.mlirbc"
    path.write_bytes(export(jax.numpy.linalg.inv, "2, 2").mlir_module_serialized)
    printed = run_python(f"""
        import os, signal, sys
        import numpy as np, pytensor as pt

        sys.modules["jaxlib"] = None  # as if it were not installed
        try:
            pt.Computation.load({str(path)!r})
        except pt.ServiceError as error:
            assert "pip install" in str(error)
            del sys.modules["jaxlib"]
        model = pt.Computation.load({str(path)!r})
        kept_until_exit = model.run({{"a": np.array([[2, 0], [0, 4]], "f4")}})["result"]
        print(*kept_until_exit.numpy().ravel())

        if os.fork() == 0:
            signal.alarm(60)
            try:
                pt.Computation.load({str(path)!r})
            except pt.StateError as error:
                os._exit("spawn" not in str(error))
            os._exit(2)
        assert os.wait()[1] == 0

        import jax
        jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
    """)
    assert_allclose(np.array(printed.split(), float), [0.5, 0, 0, 0.25])
