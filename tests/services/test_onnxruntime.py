import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from pytensor._core import dtypes, ffi, lib
from pytensor.services.onnxruntime import api
from tests import onnx_models
from tests.support import ROOT, need, need_onnxruntime_header, need_tool, run_python
from tests.systems import needs_rlimits

WEIGHTS = np.arange(4096, dtype="f4").reshape(64, 64)
PRODUCT = "(float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }"
FIRST_ROW = {"x": np.eye(1, 64, dtype="f4")}
FILLED = """(int64[1] n) => (float y) {
    big = ConstantOfShape <value = float[1] {1}> (n) y = ReduceMax <keepdims = 0> (big) }"""

SIGNATURE_CHECK = """
#include <onnxruntime_c_api.h>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include "run/ort/session.h"

template <class T> constexpr char letter() {
  if constexpr (std::is_void_v<T>) return 'v';
  else if constexpr (std::is_pointer_v<T>) return 'p';
  else if constexpr (std::is_same_v<T, bool>) return 'b';
  else if constexpr (std::is_same_v<T, size_t>) return 'z';
  else return sizeof(T) == sizeof(int) && !std::is_floating_point_v<T> ? 'i' : '?';
}
template <class R, class... A> constexpr bool has(R (*)(A...), std::string_view expected) {
  const char found[] = {letter<R>(), ':', letter<A>()..., 0};
  return expected == found;
}
#define ENTRY(name, place, signature) \\
  static_assert(offsetof(OrtApi, name) == place * sizeof(void *)); \\
  static_assert(has(decltype(OrtApi::name){}, signature));
template <class R, class... A, class S, class... B> constexpr bool alike(R (*)(A...), S (*)(B...)) {
  const char ours[] = {letter<S>(), ':', letter<B>()..., 0};
  return has(static_cast<R (*)(A...)>(nullptr), ours);
}
#define C_ENTRY(name, place) \\
  static_assert(offsetof(OrtApi, name) == place * sizeof(void *)); \\
  static_assert(alike(decltype(OrtApi::name){}, decltype(pt_ort_api::name){}));
#define SLOT(ours, theirs) \\
  static_assert(offsetof(pt_ort_allocator, ours) == offsetof(OrtAllocator, theirs));
SLOT(allocate, Alloc) SLOT(free, Free) SLOT(info, Info) SLOT(reserve, Reserve)
"""


def load(graph, **weights):
    return pt.Computation.load(onnx_models.model(graph, **weights))


def test_our_declarations_match_the_real_header():
    entries = [f'ENTRY({name}, {at}, "{kind}")' for name, (at, kind) in api.FUNCTIONS.items()]
    in_c = re.findall(r"ENTRY\(\w+, \d+\)", (ROOT / "csrc/run/ort/library.c").read_text())
    assert len(in_c) == len(ffi.typeof("pt_ort_api").fields)
    entries += [f"C_{entry}" for entry in in_c]
    folders = need_onnxruntime_header().parent, ROOT / "csrc", ROOT / "csrc/include"
    command = [need_tool("g++"), "-std=c++17", "-fsyntax-only", "-xc++", "-"]
    done = subprocess.run(
        command + [f"-I{folder}" for folder in folders],
        input="\n".join([SIGNATURE_CHECK, *entries]),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_element_types_are_onnxs():
    codes = {element: lib.pt_ort_dtype_of(element) for element in range(1, 30)}
    ours = {element: dtypes.from_code(code) for element, code in codes.items() if code}
    assert len(set(ours.values())) == 17
    assert ours == {each: need("onnx").helper.tensor_dtype_to_np_dtype(each) for each in ours}


@pytest.mark.parametrize("chosen", [None, "1"])
def test_telemetry_is_off_before_the_library_loads_and_its_package_is_not_imported(chosen):
    printed = run_python(f"""
        import os, sys, pytensor as pt
        from tests.systems import is_loaded
        if {chosen!r} is None:
            del os.environ["ORT_DISABLE_TELEMETRY"]
        sys.addaudithook(
            lambda event, args: event == "os.putenv"
            and os.fsdecode(args[0]) == "ORT_DISABLE_TELEMETRY"
            and print("loaded:", is_loaded("onnxruntime"))
        )
        pt.Computation.load({onnx_models.model(FILLED)!r})
        print(os.environ["ORT_DISABLE_TELEMETRY"], "onnxruntime" in sys.modules)
    """)
    assert printed == ("1 False\n" if chosen else "loaded: False\n1 False\n")


def test_results_and_working_memory_are_in_the_ledger_under_the_models_name(tmp_path):
    (path := tmp_path / "filler.onnx").write_bytes(onnx_models.model(FILLED))
    with pt.Computation.load(path) as model:
        pt.memory.reset_peak()
        before = pt.memory.stats().bytes_in_use
        root = model.run({"n": np.array([1 << 20])})["y"].describe()
        assert pt.memory.stats().peak_bytes_in_use - before >= 4 << 20
    assert (root.name, root.requested_bytes) == ("filler.onnx", 4)


@needs_rlimits
def test_a_run_that_needs_more_than_the_machine_has_fails_and_the_next_one_works():
    printed = run_python(f"""
        import resource, numpy as np, pytensor as pt
        model = pt.Computation.load({onnx_models.model(FILLED)!r}, threads=1)
        resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
        try:
            model.run({{"n": np.array([1 << 42])}})
        except pt.OutOfMemoryError as error:
            print(error)
        print(model.run({{"n": np.array([4])}})["y"].item())
    """)
    assert "ran out of working memory" in printed and printed.endswith("1.0\n")


def test_unknown_rank_is_told_from_rank_0():
    model = load("(float[] any, float one) => (float[] y) { y = Add(any, one) }")
    assert [port.shape for port in model.program_shape.parameters] == [None, ()]
    assert model.run({"any": WEIGHTS, "one": np.float32(1)})["y"].shape == (64, 64)


def test_a_result_past_the_highest_rank_is_refused():
    model = load("(float[1] x, int64[n] to) => (float[] y) { y = Reshape(x, to) }")
    with pt.memory.leak_check(), pytest.raises(pt.ShapeError, match="16"):
        model.run({"x": np.ones(1, "f4"), "to": np.ones(17, "i8")})


def test_outputs_that_the_graph_makes_equal_do_not_share_memory():
    model = load("(float[64,64] x) => (float[] a, float[] b) { a = Neg(x) b = Identity(a) }")
    a, b = model.run({"x": WEIGHTS}).values()
    a.fill(0)
    assert_array_equal(b, -WEIGHTS)


def test_metadata_says_what_the_model_is_and_where_it_runs():
    proto = onnx_models.proto(FILLED)
    proto.producer_name = "pen"
    proto.metadata_props.add(key="labels", value="chat, 猫")
    metadata = pt.Computation.load(proto.SerializeToString()).metadata
    assert (metadata["producer"], metadata["custom"]) == ("pen", {"labels": "chat, 猫"})
    assert (metadata["providers"], metadata["version"]) == (["CPUExecutionProvider"], None)


def test_a_provider_that_is_missing_is_an_error():
    with pytest.raises(pt.ServiceError, match=r"'Abacus'.*'CPUExecutionProvider'"):
        pt.Computation.load(onnx_models.model(FILLED), options={"providers": ["Abacus"]})


def test_a_snapshot_holds_external_data(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir(), second.mkdir()
    proto = onnx_models.proto(PRODUCT, w=WEIGHTS)
    need("onnx").save(proto, first / "m.onnx", save_as_external_data=True, location="poids é.bin")
    model = pt.Computation.load(first / "m.onnx")
    snapshot = model.snapshot()
    (first / "poids é.bin").unlink()
    with pytest.raises(pt.StateError, match=r"poids é\.bin"):
        model.snapshot()
    with pytest.raises(pt.FormatError, match=r"poids é\.bin"):
        pt.Computation.load(first / "m.onnx")
    snapshot.save(second / "copy.onnx")
    for source in (snapshot, second / "copy.onnx"):
        assert_array_equal(pt.Computation.load(source).run(FIRST_ROW)["y"], WEIGHTS[:1])


def test_the_ort_format_loads_from_a_file_and_from_bytes(tmp_path):
    ort = need("onnxruntime")
    settings = ort.SessionOptions()
    settings.optimized_model_filepath = str(path := tmp_path / "m.ort")
    settings.log_severity_level = 3
    ort.InferenceSession(onnx_models.model(PRODUCT, w=WEIGHTS), settings)
    for source in (path.read_bytes(), path.rename(tmp_path / "M.ORT")):
        model = pt.Computation.load(source)
        assert model.snapshot().format == "ort"
        assert_array_equal(model.run(FIRST_ROW)["y"], WEIGHTS[:1])
