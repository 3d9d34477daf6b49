"""What LiteRT and onert have in common: how a file's ports are read, and damage is found."""

import inspect
import re
from enum import EnumType
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pytensor as pt
from pytensor.services.tflite import schema as our_schema
from pytensor.services.tflite.model import Model
from tests.flat_models import Graph, circle, tflite
from tests.services.converted import assert_matches_the_interpreter, converted, interpret
from tests.support import count_open_files, need, need_installed, run_python


@pytest.fixture(params=["litert", "onert"])
def service(request):
    need_installed({"litert": "ai_edge_litert", "onert": "onert"}[request.param])
    return request.param


@pytest.fixture
def encode(service):
    return tflite if service == "litert" else circle


def dequantizer(scale, zero_point, dtype="int8"):
    g = Graph()
    x = g.input("x", (4,), dtype, quantization=([scale], [zero_point], 0))
    return g.output("y", g.op("DEQUANTIZE", x, shape=(4,)))


def quantizer(scale, zero_point):
    g, quantization = Graph(), ([scale], [zero_point], 0)
    y = g.op("QUANTIZE", g.input("x", (4,)), shape=(4,), dtype="uint8", quantization=quantization)
    return g.output("y", y)


def weighted(weights=(1, 2, 3, 4), **fields):
    g = Graph()
    return g.output("y", g.op("ADD", g.input("x", (4,)), g.constant(weights, **fields), shape=(4,)))


def test_our_slots_and_numbers_are_those_of_the_schemas_own_packages():
    theirs, fork = need("ai_edge_litert.schema_py_generated"), need("circle_schema").circle
    tables = [kind for kind in vars(our_schema).values() if isinstance(kind, EnumType)]
    for field in (field for table in tables for field in table):
        adder = f"{type(field).__name__}Add{field.name.title().replace('_', '')}"
        assert re.search(rf"Slot\({field.value},", inspect.getsource(getattr(theirs, adder))), adder
    for code, name in our_schema.OPERATOR_NAMES.items():
        known = fork.BuiltinOperator if code < 0 else theirs
        assert getattr(known.BuiltinOperator, name) == code
    for code in (*our_schema.DTYPES, *our_schema.OTHER_TYPES):
        known = fork.TensorType if code < 0 else theirs
        assert getattr(known.TensorType, our_schema.type_name(code).upper()) == code


def test_the_reader_agrees_with_the_schemas_own_package(tmp_path_factory):
    schema = need("ai_edge_litert.schema_py_generated")
    for name in ("int8", "loop"):
        data = converted(tmp_path_factory, name).read_bytes()
        ours, theirs = Model(name, data, ["tflite"]), schema.ModelT.InitFromPackedBuf(data)
        for graph, expected in zip(ours.graphs, theirs.subgraphs, strict=True):
            for value, tensor in zip(graph.values, expected.tensors, strict=True):
                dims = tensor.shape if tensor.shapeSignature is None else tensor.shapeSignature
                scales = tensor.quantization.scale
                assert (value.name, value.type) == (tensor.name.decode(), tensor.type)
                assert value.dims == tuple(dims)
                assert value.scales == tuple(() if scales is None else scales)
                assert value.is_constant == (theirs.buffers[tensor.buffer].data is not None)
            codes = our_schema.OPERATOR_CODES
            assert [(codes[each.kind], each.inputs) for each in graph.operations] == [
                (theirs.operatorCodes[each.opcodeIndex].builtinCode, tuple(each.inputs))
                for each in expected.operators
            ]


def test_ports_have_the_signatures_names_in_the_graphs_order(encode):
    g = Graph()
    z, a = g.input("z", (2,)), g.input("a", (-1,))
    g.output("minus", g.op("SUB", z, a, shape=(2,))).output("both", g.op("ADD", z, a, shape=(2,)))
    model = pt.Computation.load(encode(g, description="über"))
    assert str(model.program_shape) == "(z: f32[2], a: f32[?]) -> (minus: f32[2], both: f32[2])"
    assert model.metadata["description"] == "über"
    results = model.run({"a": np.ones(1, "f4"), "z": np.array([5, 7], "f4")})
    assert [results[name].tolist() for name in ("minus", "both")] == [[4, 6], [6, 8]]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["p", "q"], ["p", "q"]),
        (["p", "p"], ["input0", "input1"]),
        (["", "q"], ["input0", "input1"]),
    ],
)
def test_with_no_signature_ports_have_their_tensors_names_or_numbers(encode, names, expected):
    g = Graph(signature=None)
    first, second = g.input("0", (1,)), g.input("1", (1,))
    for place, name in zip((first, second), names, strict=True):
        g.tensors[place][-1]["name"] = name
    model = pt.Computation.load(encode(g.output("y", g.op("SUB", first, second, shape=(1,)))))
    values = np.array([9], "f4"), np.array([2], "f4")
    assert model.run(dict(zip(expected, values, strict=True)))["y"].tolist() == [7]


def test_an_older_files_outputs_get_their_shapes_from_the_runtime(encode):
    g = Graph()
    y = g.op("RELU", g.input("x", (2, 3)), shape=())
    g.tensors[y][-1]["hasRank"] = False
    model = pt.Computation.load(encode(g.output("y", y)))
    assert model.program_shape.results[0].shape == (2, 3)


def test_copy_from_quantizes_floats_straight_into_an_int8_port(encode):
    io = pt.Computation.load(encode(dequantizer(0.5, -3))).bind(copy=False)
    port = io.allocate("x")
    assert port.quantization == pt.Quantization(0.5, -3)
    port.copy_from(np.array([-100, -0.8, 0.3, 100], "f4"))
    assert port.tolist() == [-128, -5, -2, 127]
    assert io.run()["y"].tolist() == [-62.5, -1, 0.5, 65]


def test_a_result_goes_only_to_an_input_of_the_same_quantization(encode):
    x = np.array([1, 0, 0.5, 2], "f4")
    result = pt.Computation.load(encode(quantizer(0.25, 1))).run({"x": x})["y"]
    assert result.tolist() == [5, 1, 3, 9]
    same = pt.Computation.load(encode(dequantizer(0.25, 1, "uint8")))
    assert_array_equal(same.run({"x": result})["y"], x)
    io = pt.Computation.load(encode(dequantizer(0.5, 1, "uint8"))).bind()
    with pytest.raises(pt.DTypeError, match=r"(?s)0\.5.*0\.25"):
        io["x"] = result


def test_an_int8_network_from_the_converter_takes_a_float_image(service, tmp_path_factory):
    io = pt.Computation.load(converted(tmp_path_factory, "int8"), service).bind(copy=False)
    for batch in (2, 1, 2):
        image = np.random.default_rng(batch).random((batch, 8, 8, 3), "f4")
        io.allocate("image", image.shape).copy_from(image)
        (logits,) = io.run().values()
        (expected,) = interpret(converted(tmp_path_factory, "flatten"), image)
        assert logits.dtype == np.int8
        assert_allclose(logits.to("float32"), expected, atol=0.05)


def test_keras_flatten_on_an_open_batch_runs_with_no_copy(service, tmp_path_factory):
    path = converted(tmp_path_factory, "flatten")
    model = pt.Computation.load(path, service)
    with pt.memory.no_copies():
        assert_matches_the_interpreter(model, path)
    model.snapshot().save(saved := tmp_path_factory.mktemp("snapshot") / "model.tflite")
    assert saved.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", ["loop", "echo"])
def test_loops_and_repeated_outputs_from_the_converter(service, tmp_path_factory, name):
    path = converted(tmp_path_factory, name)
    assert_matches_the_interpreter(pt.Computation.load(path, service), path)


def test_an_output_that_the_runtime_copies_is_counted_or_refused(encode):
    g = Graph()
    x = g.input("x", (4,))
    y = g.op("RELU", x, shape=(4,))
    g.output("y", y).output("y2", y).output("echo", x).output("weight", g.constant([7, 8]))
    model, values = pt.Computation.load(encode(g)), pt.as_tensor([-1, 2, -3, 4]).to("float32")
    io = model.bind()
    results = [result.tolist() for result in io.run({"x": values}).values()]
    assert results == [[0, 2, 0, 4], [0, 2, 0, 4], [-1, 2, -3, 4], [7, 8]]
    assert {name: copy.nbytes for name, copy in io.copies.items()} == {
        "y2": 16,
        "echo": 16,
        "weight": 8,
    }
    with pytest.raises(pt.CopyRequiredError, match="'y2'"):
        model.bind(copy=False).run({"x": values})


def test_a_reshape_by_an_input_takes_the_shape_of_each_run(encode):
    g = Graph()
    y = g.op("RESHAPE", g.input("x", (6,)), g.input("to", (2,), "int32"), shape=(-1, -1))
    model, x = pt.Computation.load(encode(g.output("y", y))), np.arange(6, dtype="f4")
    for shape in ((2, 3), (6, 1), (3, 2)):
        result = model.run({"x": x, "to": np.array(shape, "i4")})["y"]
        assert_array_equal(result, x.reshape(shape), strict=True)


def test_a_run_that_breaks_a_declared_shape_is_an_error(encode):
    g = Graph()
    y = g.op("RESHAPE", g.input("x", (6,)), g.input("to", (2,), "int32"), shape=(2, 3))
    model, x = pt.Computation.load(encode(g.output("y", y))), np.arange(6, dtype="f4")
    assert_array_equal(model.run({"x": x, "to": np.array([2, 3], "i4")})["y"], x.reshape(2, 3))
    with pytest.raises(pt.ServiceError, match=r"\(2, 3\), but the run gave \(3, 2\)"):
        model.run({"x": x, "to": np.array([3, 2], "i4")})


def test_a_varying_output_needs_little_address_space(encode, tmp_path):
    g = Graph()
    y = g.op("RESHAPE", g.input("x", (6,)), g.input("to", (2,), "int32"), shape=(-1, -1))
    (path := tmp_path / "model").write_bytes(encode(g.output("y", y)))
    printed = run_python(f"""
        import resource, numpy as np, pytensor as pt
        model = pt.Computation.load(open({str(path)!r}, "rb").read())
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**28,) * 2)
        print(model.run({{"x": np.ones(6, "f4"), "to": np.array([3, 2], "i4")}})["y"].shape)
    """)
    assert printed == "(3, 2)\n"


def test_a_file_cut_at_any_length_is_refused(service, encode):
    data = encode(weighted())
    padding = len(data) - len(data.rstrip(b"\0"))
    with pt.memory.leak_check():
        for length in range(1, len(data) - padding):
            with pytest.raises(pt.FormatError):
                pt.Computation.load(data[:length], service)


@pytest.mark.parametrize("name", ["int8", "appended"])
def test_a_converted_file_cut_short_is_refused(service, tmp_path_factory, name):
    data = converted(tmp_path_factory, name).read_bytes()
    for length in range(16, len(data.rstrip(b"\0")) - 64, 61):
        with pytest.raises(pt.FormatError, match=f"truncated: it has {length} bytes"):
            pt.Computation.load(data[:length], service)


def test_changed_bytes_give_a_result_or_an_error_and_leak_no_file(service, encode):
    data, random = encode(weighted()), np.random.default_rng(0)
    pt.Computation.load(data).reset()
    files, refused = count_open_files(), 0
    for at in random.choice(len(data), 40, replace=False):
        changed = bytearray(data)
        changed[at] ^= 1 << random.integers(8)
        try:
            with pt.Computation.load(changed, service) as model:
                model.run({"x": np.ones(4, "f4")})
        except pt.Error:
            refused += 1
    assert 5 < refused < 40
    assert count_open_files() <= files


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (lambda: weighted(buffer=9), "refers to buffer 9, and has 2"),
        (lambda: weighted().output("z", 77), "refers to tensor 77, and has 3"),
        (lambda: dequantizer(-1, 0), "input 'x' is not valid.*positive"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(encode, graph, cause):
    with pytest.raises(pt.FormatError, match=cause):
        pt.Computation.load(encode(graph()))


def test_a_weight_that_is_shorter_than_its_shape_is_refused(encode):
    g = Graph()
    weight = g.tensor((1000,), data=bytes(16))
    g.output("y", g.op("ADD", g.input("x", (1000,)), weight, shape=(1000,)))
    with pytest.raises(pt.FormatError, match=r"has 16 bytes for the shape \[1000\]"):
        pt.Computation.load(encode(g))


def test_too_many_axes_or_elements_are_refused(encode):
    g = Graph()
    with pytest.raises(pt.FormatError, match="input 'x' has 9 axes"):
        pt.Computation.load(encode(g.output("y", g.input("x", (1,) * 9))))
    g = Graph()
    g.output("y", g.op("RELU", g.input("x", (-1, -1)), shape=(-1, -1)))
    with pytest.raises(pt.ShapeError, match="at most 2147483647 elements"):
        pt.Computation.load(encode(g)).run({"x": pt.empty((0, 2**31))})


def test_a_model_goes_on_working_when_its_file_is_overwritten(service, encode, tmp_path):
    (path := tmp_path / "model.bin").write_bytes(encode(weighted()))
    model = pt.Computation.load(path, service)
    path.write_bytes(b"")
    assert model.run({"x": np.ones(4, "f4")})["y"].tolist() == [2, 3, 4, 5]


def test_threads_reach_the_runtime(encode):
    g, shape = Graph(), (1, 64, 64, 64)
    operands = g.input("x", shape), g.constant(np.ones((1, 3, 3, 64))), g.constant([0] * 64)
    y = g.op("DEPTHWISE_CONV_2D", *operands, shape=shape, strideW=1, strideH=1, depthMultiplier=1)
    data = encode(g.output("y", y))

    def threads_started(threads):
        before = set(Path("/proc/self/task").iterdir())
        with pt.Computation.load(data, threads=threads) as model:
            model.run({"x": pt.zeros(shape)})
            return len(set(Path("/proc/self/task").iterdir()) - before)

    assert [threads_started(threads) for threads in (2, 1)] == [1, 0]


def test_a_missing_runtime_gives_the_command_that_installs_it(service):
    printed = run_python(f"""
        import sys
        sys.modules.update(dict.fromkeys(["ai_edge_litert", "onert", "flatbuffers"]))
        import pytensor as pt
        try:
            pt.Computation.load(b"any", {service!r})
        except pt.ServiceError as error:
            print(error)
    """)
    assert f"[{service}]" in printed


def test_a_model_may_ignore_an_input_or_have_none(encode):
    g = weighted()
    g.input("unused", (-1,))
    inputs = {"x": np.ones(4, "f4"), "unused": np.ones(3, "f4")}
    assert pt.Computation.load(encode(g)).run(inputs)["y"].tolist() == [2, 3, 4, 5]
    g = Graph()
    g.output("y", g.op("ADD", g.constant([1, 2]), g.constant([3, 4]), shape=(2,)))
    model = pt.Computation.load(encode(g))
    assert [model.run({})["y"].tolist() for _ in range(2)] == [[4, 6]] * 2


def batch_of_one():
    g = Graph()
    weights = g.constant(np.eye(3, 4)), g.constant([1, 1, 1])
    return g.output("y", g.op("FULLY_CONNECTED", g.input("x", (1, 4)), *weights, shape=(1, 3)))


@pytest.mark.parametrize("resize", [True, "batch"])
def test_a_model_for_a_batch_of_one_takes_others_with_the_option_resize(encode, resize):
    data, x = encode(batch_of_one()), np.arange(16, dtype="f4").reshape(4, 4)
    with pytest.raises(pt.ShapeError, match='"resize"'):
        pt.Computation.load(data).run({"x": x})
    model = pt.Computation.load(pt.Computation.load(data, options={"resize": resize}).snapshot())
    io = model.bind()
    io["y"].set_user_tensor(pt.empty(12))
    for rows in (4, 1, 3):
        assert_array_equal(io.run({"x": x[:rows]})["y"], x[:rows, :3] + 1, strict=True)
    assert not model.is_stateful
    with pytest.raises(pt.ArgumentError, match="'resize' must be True, False or 'batch'"):
        pt.Computation.load(data, options={"resize": 4})


@pytest.mark.parametrize("depends_on_data", [False, True])
def test_the_real_batch_of_an_output_wins_over_a_declared_one(encode, depends_on_data):
    g = Graph()
    x, to = g.input("x", (-1, 2)), g.input("to", (2,), "int32")
    y = g.op("RESHAPE", x, to, shape=(1, 2)) if depends_on_data else g.op("RELU", x, shape=(1, 2))
    io = pt.Computation.load(encode(g.output("y", y))).bind()
    for buffer in (None, pt.empty(16)):
        if buffer is not None:
            io["y"].set_user_tensor(buffer)
        for rows in (1, 5, 1):
            inputs = {"x": np.ones((rows, 2), "f4"), "to": np.array([rows, 2], "i4")}
            assert io.run(inputs)["y"].tolist() == [[1, 1]] * rows


def test_ports_that_hold_no_numbers_leave_the_others_usable(encode):
    g = Graph()
    items, x = g.input("items", (1,), "variant"), g.input("x", (2,))
    g.output("same", items).output("length", g.op("RANK", items, shape=(), dtype="int32"))
    model = pt.Computation.load(encode(g.output("y", g.op("NEG", x, shape=(2,)))))
    assert str(model.program_shape) == (
        "(items: variant, x: f32[2]) -> (same: variant, length: i32[], y: f32[2])"
    )
    inputs = {"x": np.ones(2, "f4")}
    assert model.run(inputs, ["y"])["y"].tolist() == [-1, -1]
    for output, cause in (("same", "'same' is variant"), ("length", "needs input 'items'")):
        with pytest.raises(pt.DTypeError, match=cause):
            model.run(inputs, [output])
    g = Graph()
    model = pt.Computation.load(encode(g.output("same", g.input("items", (1,), "variant"))))
    with pytest.raises(pt.DTypeError, match="'same' is variant"):
        model.run({})
    assert model.run({}, []) == {}
