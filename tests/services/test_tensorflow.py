"""What is special to TensorFlow: graphs, signatures, ops, variables, and who holds which memory."""

import os
import pickle
import runpy
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pytensor as pt
from tests.support import ROOT, aligned, eventually, lacking, need, need_tool, run_python

X = np.array([1, -2, 3, -4], "f4")
KEPT = (16, "the graph may keep the input's memory")


@pytest.fixture(scope="module")
def tf():
    return need("tensorflow")


@contextmanager
def building(tf):
    """A TensorFlow 1 graph, and its input `x`."""
    with tf.Graph().as_default() as graph:
        yield graph, tf.compat.v1.placeholder("float32", [4], name="x")


def bytes_of(graph):
    return graph.as_graph_def().SerializeToString()


def load(graph, threads=None, **options):
    return pt.Computation.load(bytes_of(graph), threads=threads, options=options)


def bound(model, name="x:0", **settings):
    io = model.bind(**settings)
    io[name] = values = pt.as_tensor(X, copy=True)
    return io, values


@pytest.fixture(scope="module")
def saved(tf, tmp_path_factory):
    """A TensorFlow 2 model with a variable, an asset and several signatures."""
    folder = tmp_path_factory.mktemp("saved")
    (folder / "table.txt").write_text("7")
    module = tf.Module()
    module.state = state = tf.Variable(np.zeros(4, "f4"))
    module.table = table = tf.saved_model.Asset(folder / "table.txt")
    inner = tf.function(lambda a, b: (tf.reshape(a, [4]), b), autograph=False)

    def loop(x, times):
        carried = 0, state * 2, x
        return tf.while_loop(lambda at, a, b: at < times, lambda at, a, b: (at + 1, b, a), carried)

    functions = {
        "serving_default": lambda x: {"y": x + state},
        "assign": lambda x: state.assign(x) * 2,
        "assign_through_call": lambda x: state.assign(inner(x, state * 2)[0]) * 2,
        "assign_other_result": lambda x: state.assign(inner(x, state * 2)[1]) + x,
        "assign_in_branch": lambda x: tf.cond(x[0] > 0, lambda: state.assign(x) * 2, lambda: x * 2),
        "assign_after_loop": lambda x: state.assign(loop(x, tf.cast(x[0], "int32"))[1]) * 2,
        "add": lambda x: state.assign_add(x) * 2,
        "sum": lambda x: state.assign(state + x) * 2,
        "asset": lambda x: x * tf.strings.to_number(tf.io.read_file(table.asset_path)),
        "labelled": lambda x: {"score": x * 2, "label": tf.strings.as_string(x)},
    }
    spec = [tf.TensorSpec([4], name="x")]
    signatures = {k: tf.function(f, spec, autograph=False) for k, f in functions.items()}
    tf.saved_model.save(module, str(folder / "model"), signatures=signatures)
    return folder / "model"


def signature(source, name, **options):
    return pt.Computation.load(source, options={"signature": name, **options})


def state_in(source):
    return signature(source, "serving_default").run({"x": np.zeros(4, "f4")})["y"].numpy()


def test_our_declarations_agree_with_the_real_headers(tf, tmp_path):
    from pytensor.services.tensorflow import api

    facts = {
        f"sizeof({kind})": api.ffi.sizeof(kind)
        for kind in ("TF_Output", "TF_Buffer", "TF_Code", "TF_DataType")
    }
    for kind, field in [("TF_Output", "index"), ("TF_Buffer", "data"), ("TF_Buffer", "length")]:
        facts[f"offsetof({kind}, {field})"] = api.ffi.offsetof(kind, field)
    facts |= {"sizeof(TF_TString)": api.STRING_BYTES, "TF_STRING": api.STRING}
    facts |= {"TF_RESOURCE": api.RESOURCE}
    checks = "".join(f'_Static_assert({c} == {ours}, "{c}");\n' for c, ours in facts.items())
    source = tmp_path / "check.c"
    source.write_text(f'#include "tensorflow/c/c_api.h"\n{api.FUNCTIONS}\n{checks}')
    command = [need_tool("cc"), "-fsyntax-only", "-I", tf.sysconfig.get_include(), source]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for code, name in api.DTYPES.items():
        assert np.dtype(tf.as_dtype(code).as_numpy_dtype).name == name


def test_our_schema_agrees_with_the_real_messages(tf):
    from tensorflow.core.protobuf import config_pb2, saved_model_pb2

    from pytensor.services.tensorflow import messages

    seen = set()

    def compare(ours, real):
        seen.add(ours.name)
        for field in ours.fields:
            theirs = real.fields_by_name[field.name]
            assert (field.number, field.is_repeated) == (theirs.number, theirs.is_repeated)
            same_on_the_wire = {theirs.TYPE_ENUM: theirs.TYPE_INT32}
            if not field.message_type:
                same_on_the_wire[theirs.TYPE_MESSAGE] = theirs.TYPE_BYTES
            assert field.type == same_on_the_wire.get(theirs.type, theirs.type), field.full_name
            if field.message_type:
                compare(field.message_type, theirs.message_type)

    for real in (saved_model_pb2.SavedModel, config_pb2.ConfigProto, config_pb2.RunOptions):
        compare(messages.new(real.__name__).DESCRIPTOR, real.DESCRIPTOR)
    assert seen == set(messages.SCHEMA)


def test_it_runs_quietly_from_a_named_library_without_the_python_package(tf, saved):
    library = next(Path(tf.__file__).parent.glob("libtensorflow_cc.*"))
    code = f"""
        import os, sys
        os.dup2(1, 2)
        os.environ.pop("TF_CPP_MIN_LOG_LEVEL", None)
        sys.modules["tensorflow"] = None  # as if it were not installed
        import numpy as np, pytensor as pt

        def attempt():
            try:
                return pt.Computation.load({str(saved)!r}).run({{"x": np.ones(4, "f4")}})["y"]
            except pt.ServiceError as error:
                return error

        print(attempt())
        for library in (os.devnull, {str(library)!r}):
            os.environ["PYTENSOR_LIBTENSORFLOW"] = library
            kept_until_exit = attempt()
            print(getattr(kept_until_exit, "tolist", lambda: kept_until_exit)())
    """
    absent, wrong, right = run_python(code, env={"TF_ENABLE_ONEDNN_OPTS": "0"}).splitlines()
    assert "pip install" in absent
    assert "does not load as TensorFlow" in wrong
    assert right == "[1.0, 1.0, 1.0, 1.0]"


def test_with_onednn_a_reset_gives_memory_back_and_only_the_notice_is_printed(tf, tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder("float32", [None], name="x")
        tf.reduce_sum(tf.nn.relu(x[:, None] * x))
    (path := tmp_path / "hungry.pb").write_bytes(bytes_of(graph))
    code = f"""
        import os
        os.dup2(1, 2)
        os.environ.pop("TF_CPP_MIN_LOG_LEVEL", None)
        del os.environ["TF_ONEDNN_USE_SYSTEM_ALLOCATOR"]
        import numpy as np, pytensor as pt
        from tests.support import resident_bytes

        def resident_after(size):
            with pt.Computation.load({str(path)!r}) as model:
                model.run({{"x:0": np.ones(size, "f4")}})
            return resident_bytes()

        before = resident_after(8)
        print(resident_after(8192) - before)  # 256 MB at work
    """
    *logged, kept = run_python(code, env={"TF_ENABLE_ONEDNN_OPTS": "1"}).splitlines()
    assert int(kept) < 24 << 20
    assert [line for line in logged if "oneDNN" not in line and "InitializeLog" not in line] == []


def test_a_frozen_graph_has_its_placeholders_and_ends_as_ports(tf, tmp_path):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    weight = tf.Variable(X)
    function = tf.function(lambda x: x * weight, [tf.TensorSpec([None, 4])], autograph=False)
    frozen = bytes_of(convert_variables_to_constants_v2(function.get_concrete_function()).graph)
    (path := tmp_path / "frozen.pb").write_bytes(frozen)
    model = pt.Computation.load(path)
    assert str(model.program_shape) == "(x:0: f32[?,4]) -> (Identity:0: f32[?,4])"
    assert_array_equal(model.run({"x:0": X[None]})["Identity:0"], [X * X])
    model.snapshot().save(tmp_path / "again.pb")
    assert (tmp_path / "again.pb").read_bytes() == frozen
    for keep in range(len(frozen) // 10, len(frozen) // 2, 7):
        with pytest.raises(pt.FormatError):
            pt.Computation.load(frozen[:keep] + b"\xff", "tensorflow")


def test_options_name_any_tensor_as_a_port(tf):
    with building(tf) as (graph, x):
        halves = tf.split(tf.nn.relu(x, name="positive"), 2, name="halves")
        tf.add(*halves, name="sum")
    model = load(graph, inputs="positive:0", outputs=["halves:1", "sum", "positive:0"])
    results = model.run({"positive:0": X})
    assert [result.tolist() for result in results.values()] == [[3, -4], [4, -6], X.tolist()]
    for wrong in ("halves:2", "halves:one", "^sum", "nothing", "sum\0"):
        with pytest.raises(pt.UnknownNameError, match="'halves:1'"):
            load(graph, outputs=[wrong])
    with pytest.raises(pt.ArgumentError, match="list of names"):
        load(graph, outputs=[3])
    with pytest.raises(pt.ArgumentError, match="no 'tags'"):
        load(graph, tags=["serve"])


def test_a_run_needs_only_the_inputs_that_it_reads(tf):
    with building(tf) as (graph, x):
        other = tf.compat.v1.placeholder("float32", None, name="other")
        gain = tf.compat.v1.placeholder_with_default(2.0, [], name="gain")
        tf.multiply(x, gain, name="scaled")
        tf.negative(other, name="negated")
    model = load(graph)
    assert model.program_shape.optional == {"gain:0"}
    assert model.program_shape.parameters[1].shape is None
    assert_array_equal(model.run({"x:0": X}, ["scaled:0"])["scaled:0"], 2 * X)
    assert_array_equal(model.run({"x:0": X, "gain:0": X[2]}, ["scaled:0"])["scaled:0"], 3 * X)
    assert model.run({}, []) == {}
    with pytest.raises(pt.StateError, match="input 'other:0' has no memory"):
        model.run({"x:0": X})


def test_every_dtype_goes_in_and_out(tf):
    from pytensor.services.tensorflow.api import DTYPES

    with tf.Graph().as_default() as graph:
        for code, name in DTYPES.items():
            tf.identity(tf.compat.v1.placeholder(tf.as_dtype(code), [2], name), f"same_{name}")
    inputs = {name: np.array([0, 1], tf.as_dtype(c).as_numpy_dtype) for c, name in DTYPES.items()}
    results = load(graph).run({f"{name}:0": array for name, array in inputs.items()})
    for name, array in inputs.items():
        assert_array_equal(results[f"same_{name}:0"].numpy(), array, strict=True)


def test_signatures_and_tags_are_chosen_by_name(saved):
    model = pt.Computation.load(saved / "saved_model.pb", options={"tags": "serve"})
    assert str(model.program_shape) == "(x: f32[4]) -> (y: f32[4])"
    assert (model.metadata["signature"], model.metadata["tags"]) == ("serving_default", ["serve"])
    assert "assign" in model.metadata["signatures"]
    with pytest.raises(pt.UnknownNameError, match=r"no signature 'predict'.*'serving_default'"):
        signature(saved, "predict")
    with pytest.raises(pt.UnknownNameError, match="no tags 'train'; it has 'serve'"):
        pt.Computation.load(saved, options={"tags": ["train"]})


def test_a_tensorflow_1_saved_model_loads_by_its_tags_even_as_text(tf, tmp_path):
    v1 = tf.compat.v1
    for as_text in (False, True):
        builder = v1.saved_model.Builder(str(folder := tmp_path / str(as_text)))
        with building(tf) as (_, x), v1.Session() as session:
            y = x * v1.Variable(X)
            session.run(v1.global_variables_initializer())
            predict = {"predict": v1.saved_model.predict_signature_def({"in": x}, {"out": y})}
            builder.add_meta_graph_and_variables(session, ["train"])
            builder.add_meta_graph(["serve"], predict)
        builder.save(as_text)
        model = pt.Computation.load(pt.Computation.load(folder).snapshot())
        assert_array_equal(model.run({"in": X})["out"], X * X)
        model = pt.Computation.load(folder, options={"tags": ["train"]})
        assert_array_equal(model.run({"x:0": X})[y.name], X * X)


def test_a_signature_gives_strings_beside_numbers(saved):
    results = signature(saved, "labelled").run({"x": X})
    assert results["label"].tolist() == [f"{value:f}" for value in X]
    assert_array_equal(results["score"], 2 * X)


def test_strings_of_any_shape_and_bytes_go_in_and_out_and_outlive_their_run(tf):
    with tf.Graph().as_default() as graph:
        text = tf.compat.v1.placeholder("string", None, name="text")
        tf.strings.join([text, "!"], name="loud"), tf.strings.length(text, name="length")
        queue = tf.queue.FIFOQueue(2, "string")
        queue.enqueue(text, name="keep"), queue.dequeue(name="kept")
    io = load(graph, outputs=["loud", "length", "text", "kept"]).bind()
    for given, loud, length in [
        (
            [["über", ""], ["a\0b", "c" * 99]],
            [["über!", "!"], ["a\0b!", "c" * 99 + "!"]],
            [[5, 0], [3, 99]],
        ),
        (np.array(["wide"]), ["wide!"], [4]),
        (b"\x89PNG", b"\x89PNG!", 4),
        ([], [], []),
    ]:
        results = io.run({"text:0": given}, ["loud", "length", "text"])
        assert (results["loud"].tolist(), results["length"].tolist()) == (loud, length)
        assert results["text"].tolist() == np.array(given, object).tolist()
        assert set(io.copies) == {"text:0", "loud", "text"}
    for letter in "ab":
        io.run({"text:0": [letter * 99]}, [], ops=["keep"])
    assert io.run(outputs=["kept"])["kept"].tolist() == ["a" * 99]


def test_a_model_with_no_signature_is_refused(tf, tmp_path):
    tf.saved_model.save(tf.Module(), str(tmp_path))
    with pytest.raises(pt.FormatError, match="signatures="):
        pt.Computation.load(tmp_path)


def test_sparse_and_variant_ports_leave_the_others_usable(tf, tmp_path):
    v1 = tf.compat.v1
    with building(tf) as (_, x), v1.Session() as session:
        sparse = v1.sparse_placeholder("float32")
        outputs = {
            "dense": tf.sparse.to_dense(sparse),
            "items": tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=-1),
            "sparse": tf.sparse.from_dense(x),
            "y": -x,
        }
        v1.saved_model.simple_save(session, str(tmp_path / "m"), {"s": sparse, "x": x}, outputs)
    model = pt.Computation.load(tmp_path / "m")
    assert str(model.program_shape) == (
        "(s: sparse tensor, x: f32[4]) -> "
        "(dense: f32[...], items: variant, sparse: sparse tensor, y: f32[4])"
    )
    assert_array_equal(model.run({"x": X}, ["y"])["y"], -X)
    for output, cause in (("dense", "'s' is sparse"), ("items", "'items' is variant")):
        with pytest.raises(pt.DTypeError, match=cause):
            model.run({"x": X}, [output])


def test_the_real_batch_of_an_output_wins_over_a_declared_one(tf):
    with tf.Graph().as_default() as graph:
        y = tf.negative(tf.compat.v1.placeholder("float32", [None, 4], name="x"), name="y")
        y.set_shape([1, 4])
    model = pt.Computation.load(graph.as_graph_def(add_shapes=True).SerializeToString())
    assert model.program_shape.results[0].shape == (1, 4)
    io = model.bind()
    io["y:0"].set_user_tensor(pt.empty(12))
    assert_array_equal(io.run({"x:0": np.stack([X] * 3)})["y:0"], [-X] * 3)


def test_keras_3_saved_by_tensorflow_runs_trains_and_restarts(tf, tmp_path):
    keras = need("keras")
    module = tf.Module()
    module.network = network = keras.Sequential([keras.Input([4]), keras.layers.Dense(2)])

    @tf.function(input_signature=[tf.TensorSpec([None, 4])], autograph=False)
    def step(x):
        y = network(x)
        network.layers[0].bias.assign_add([1, 1])
        return {"y": y}

    tf.saved_model.save(network, str(tmp_path / "plain"))
    expected, model = network(X[None]).numpy(), pt.Computation.load(tmp_path / "plain")
    assert_allclose(model.run({"inputs": X[None]})["output_0"], expected, atol=1e-6)
    assert not model.is_stateful
    tf.saved_model.save(module, str(tmp_path / "counting"), signatures=step)
    model = pt.Computation.load(tmp_path / "counting")
    model.run({"x": X[None]})
    trained = pt.Computation.load(model.snapshot())
    assert_allclose(trained.run({"x": X[None]})["y"], expected + 1, atol=1e-6)
    model.restart()
    assert_allclose(model.run({"x": X[None]})["y"], expected, atol=1e-6)


def test_a_variable_that_the_checkpoint_lacks_is_refused_at_loading(tf, saved, tmp_path):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    path = shutil.copytree(saved, tmp_path / "model") / "saved_model.pb"
    stored = SavedModel.FromString(path.read_bytes())
    stored.meta_graphs[0].saver_def.restore_op_name = "Const"
    path.write_bytes(stored.SerializeToString())
    with pytest.raises(pt.FormatError, match=r"variable 'Variable.*model\.export"):
        pt.Computation.load(path)


def test_a_restart_puts_variables_back_unless_their_file_has_changed(saved, tmp_path):
    assert not any(signature(saved, name).is_stateful for name in ("serving_default", "asset"))
    model = signature(shutil.copytree(saved, tmp_path / "model"), "add")
    assert model.is_stateful
    with pytest.raises(pt.ArgumentError, match="state inside its runtime"):
        model.streams({}, {}, slots=2)
    io, _ = bound(model, "x")
    for _ in range(2):
        assert [io.run()["output_0"][0] for _ in range(2)] == [2, 4]
        model.restart()
    io.run()
    model.snapshot().save(tmp_path / "model")
    with pytest.raises(pt.StateError, match="has changed"):
        model.restart()
    assert io.run()["output_0"][0] == 4


def test_a_snapshot_that_would_lack_a_tables_entries_is_refused(tf):
    with building(tf) as (graph, x):
        table = tf.lookup.experimental.MutableHashTable("int64", "float32", 0.0)
        tf.group(table.insert(np.arange(4), x), name="insert")
    data = bytes_of(graph)  # the order of a map's entries varies
    model = pt.Computation.load(data, options={"outputs": ["x:0"]})
    model.run({"x:0": X}, outputs=[], ops=["insert"])
    with pytest.raises(pt.StateError, match=r"written a table.*SavedModel"):
        model.snapshot()
    model.restart()
    assert model.snapshot().data == data


def test_a_restart_puts_back_tables_and_random_sequences(tf):
    with building(tf) as (graph, x):
        table = tf.lookup.experimental.MutableHashTable("int64", "float32", 0.0)
        tf.group(table.insert(np.arange(4), x), name="insert")
        (
            tf.identity(table.size(), name="size"),
            tf.add(tf.random.uniform([], seed=1), 0, name="drawn"),
        )
    model = load(graph, outputs=["size", "drawn"])
    assert model.is_stateful
    io, _ = bound(model)
    first = {name: result.item() for name, result in io.run().items()}
    io.run(outputs=[], ops=["insert"])
    assert all(result.item() != first[name] for name, result in io.run().items())
    model.restart()
    assert {name: result.item() for name, result in io.run().items()} == first


def test_a_timeout_stops_a_loop_and_is_refused_without_one(tf, saved):
    with building(tf) as (graph, x):
        tf.identity(tf.while_loop(lambda y: y[0] < 100, lambda y: [2 * y], [x])[0], name="y")
    model = load(graph, outputs=["y"])
    with pytest.raises(pt.DeadlineError):
        model.run({"x:0": 0 * X}, timeout=0.05)
    assert_array_equal(model.run({"x:0": X}, timeout=60)["y"], 128 * X)
    with pytest.raises(pt.ArgumentError, match="cannot cancel"):
        model.bind().cancel()
    with pytest.raises(pt.ArgumentError, match="only inside a loop"):
        pt.Computation.load(saved).run({"x": X}, timeout=1)


@pytest.mark.parametrize("file", ["variables.index", "variables.data-00000-of-00001"])
@pytest.mark.parametrize("keep", [None, 8])
def test_missing_or_truncated_weights_are_refused(saved, tmp_path, file, keep):
    path = shutil.copytree(saved, tmp_path / "model") / "variables" / file
    path.unlink() if keep is None else os.truncate(path, keep)
    with pt.memory.leak_check(), pytest.raises(pt.FormatError, match="'model'"):
        pt.Computation.load(tmp_path / "model")


@pytest.mark.parametrize(
    "name", ["assign", "assign_through_call", "assign_in_branch", "assign_after_loop"]
)
def test_an_input_that_a_variable_would_keep_is_staged(saved, name):
    with pt.memory.leak_check(), signature(saved, name) as model:
        io, values = bound(model, "x")
        io.run()
        assert io.copies == {"x": KEPT}
        values.fill(99)
        values.release()
        assert_array_equal(state_in(model.snapshot()), X)
        with pytest.raises(pt.CopyRequiredError, match="may keep"):
            bound(model, "x", copy=False)[0].run()


@pytest.mark.parametrize("name, state", [("add", X), ("sum", X), ("assign_other_result", 0 * X)])
def test_an_input_that_only_updates_a_variable_is_shared(saved, name, state):
    model = signature(saved, name)
    io, values = bound(model, "x", copy=False)
    io.run()
    values.fill(99)
    assert_array_equal(state_in(model.snapshot()), state)


def test_only_the_runs_that_keep_an_input_stage_it(tf):
    with building(tf) as (graph, x):
        state = tf.Variable(X)
        state.assign(x * 1, name="assign")  # the optimizer removes the product
        queue = tf.queue.FIFOQueue(2, "float32", [4])
        queue.enqueue(x, name="enqueue")
        tf.negative(x, name="y"), tf.identity(state, name="state"), queue.dequeue(name="next")
    io, values = bound(load(graph, outputs=["y", "state", "next", "x"]))
    io.run(outputs=["y"])
    assert io.copies == {}
    for op, output in (("assign", "state"), ("enqueue", "next")):
        values[...] = X
        io.run(outputs=[], ops=[op])
        assert io.copies == {"x:0": KEPT}
        io.run(outputs=["x"], ops=[op])["x"].fill(99)
        values.fill(99)
        assert_array_equal(io.run(outputs=[output])[output], X)


def test_operations_that_are_trusted_to_keep_nothing_give_the_input_back(tf):
    v1, raw = tf.compat.v1, tf.raw_ops
    with building(tf) as (graph, x):
        old, new = (v1.Variable(X, use_resource=kind) for kind in (False, True))
        table = tf.lookup.experimental.MutableHashTable("int64", "float32", 0.0)
        ops = [
            v1.assign(old, x),
            v1.scatter_update(old, [0, 1, 2, 3], x),
            new[:].assign(x),
            new.scatter_update(tf.IndexedSlices(x, [0, 1, 2, 3])),
            new.assign(new * x),
            new.assign(tf.nn.relu(tf.nn.relu(x))),
            raw.ResourceApplyGradientDescent(var=new.handle, alpha=1.0, delta=x),
            table.insert(np.arange(4), x),
        ]
        names = [tf.group(op, name="step").name for op in ops]
        v1.variables_initializer([old, new], name="init")
    model = load(graph, outputs=[])
    model.run({}, ops=["init"])
    values = pt.as_tensor(X, copy=True)
    for name in names:
        model.bind(copy=False).run({"x:0": values}, ops=[name])
        assert values.describe().has_single_reference, name
    assert_array_equal(values, X)


def test_an_input_that_the_graph_would_overwrite_is_staged(tf):
    with building(tf) as (graph, x):
        tf.raw_ops.InplaceAdd(x=tf.reshape(x, [2, 2]), i=[1], v=[[10.0, 10.0]], name="y")
    io, values = bound(load(graph))
    for _ in range(2):
        assert io.run()["y:0"].tolist() == [[1, -2], [13, 6]]
        assert io.copies["x:0"] == (16, "the graph may overwrite the input")
    assert_array_equal(values, X)


def test_results_that_share_memory_with_anything_are_copied(tf):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder("float32", [2, 16], name="x")
        state = tf.Variable(X, name="w")
        fresh = tf.negative(x)
        ends = {"row": x[1], "weight": state, "constant": X, "one": fresh, "twin": fresh}
        for name, value in {**ends, "own": tf.abs(x)}.items():
            tf.identity(value, name=name)
    model = load(graph, outputs=[*ends, "own"])
    model.run({}, [], ops=[state.initializer.name])
    io = model.bind()
    values = io.allocate("x:0")
    values[1] = 5
    for _ in range(2):
        results = io.run()
        assert set(io.copies) == set(ends)
        assert io.copies["row"] == (64, "the result is an input's own memory")
        assert results["own"].describe().allocator_name == "tensorflow"
        expected = {"row": [5] * 16, "weight": X, "constant": X, "twin": -values.numpy()}
        for name, result in results.items():
            if name in expected:
                assert_array_equal(result, expected[name])
            result.fill(99)


def test_two_results_that_show_one_staged_input_do_not_share_memory(tf):
    with building(tf) as (graph, x):
        tf.identity(x, name="same"), tf.reshape(x, [2, 2], name="square")
    values = aligned((4,), offset=16)
    values[:] = X
    first, *others = load(graph, outputs=["x", "same", "square"]).run({"x:0": values}).values()
    first.fill(0)
    assert [each.numpy().ravel().tolist() for each in others] == [X.tolist()] * 2
    assert_array_equal(values, X)


def test_a_snapshot_has_the_values_of_its_moment_and_the_assets(tf, saved, tmp_path):
    model = signature(shutil.copytree(saved, tmp_path / "model"), "add")
    model.run({"x": X})
    snapshot = pickle.loads(pickle.dumps(model.snapshot()))
    model.run({"x": X})
    assert_array_equal(state_in(model.snapshot()), 2 * X)
    assert_array_equal(state_in(tmp_path / "model"), 0 * X)
    snapshot.save(tmp_path / "model")
    assert_array_equal(tf.saved_model.load(str(tmp_path / "model")).state, X)
    model.snapshot().save(tmp_path / "model")
    assert_array_equal(state_in(tmp_path / "model"), 2 * X)
    (tmp_path / "model/assets/table.txt").write_text("8")
    with pytest.raises(pt.StateError, match=r"table\.txt"):
        model.snapshot()
    shutil.rmtree(tmp_path / "model")
    assert_array_equal(signature(snapshot, "asset").run({"x": X})["output_0"], 7 * X)


@pytest.mark.parametrize("use_resource", [True, False])
def test_a_graph_with_variables_becomes_a_saved_model(tf, tmp_path, use_resource):
    v1 = tf.compat.v1
    with building(tf) as (graph, x):
        total = v1.Variable(0 * X, name="total", use_resource=use_resource)
        tf.group(total.assign_add(x), name="add")
        tf.identity(total * 2, name="y")
        v1.variables_initializer([total], name="init")
        v1.train.Saver()
    model = load(graph)
    assert str(model.program_shape) == "(x:0: f32[4]) -> (y:0: f32[4])"
    assert {"add", "init"} <= set(model.metadata["ops"])
    with pytest.raises(pt.UnknownNameError, match=r"'inti'.*'init'"):
        model.run({}, ops=["inti"])
    with pytest.raises(pt.ServiceError, match=r"cannot save.*total"):
        model.snapshot()
    model.run({}, [], ops=["init"])
    bound(model, copy=False)[0].run(outputs=[], ops=["add"])
    again = pt.Computation.load(model.snapshot())
    assert again.program_shape == model.program_shape
    again.run({"x:0": X}, [], ops=["add"])
    again.snapshot().save(tmp_path / "trained")
    with v1.Session(graph=tf.Graph()) as session:
        v1.saved_model.load(session, ["serve"], str(tmp_path / "trained"))
        assert_array_equal(session.run("y:0"), 4 * X)


def test_each_model_has_the_threads_that_it_asked_for_until_it_is_reset(tf):
    def running():
        return set(map(str, Path("/proc/self/task").iterdir()))

    if not Path("/proc/self/task").exists():
        lacking("/proc")
    with building(tf) as (graph, x):
        tf.while_loop(lambda at, y: at < 20_000, lambda at, y: (at + 1, -y), (0, x), name="loop")
    started = {}
    for threads in (1, 5):
        before = running()
        with load(graph, threads) as model:
            started[threads] = running() - before
            assert_array_equal([*model.run({"x:0": X}).values()][-1], X)
    assert len(started[5]) - len(started[1]) == 4
    # /proc can list a thread for a moment after it was joined.
    assert eventually(lambda: not started[5] & running())


def test_the_training_example_finds_the_line(tf, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["train_tensorflow.py", str(tmp_path / "trained")])
    runpy.run_path(str(ROOT / "examples/train_tensorflow.py"), run_name="__main__")
    assert "reloaded: w = 0.500, b = -1.000" in capsys.readouterr().out
    trained = pt.Computation.load(tmp_path / "trained", options={"outputs": ["y:0"]})
    assert_allclose(trained.run({"x:0": X})["y:0"], 0.5 * X - 1, atol=1e-3)
