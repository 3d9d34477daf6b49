"""ONNX Runtime's options, and the files that a model names."""

import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from pytensor.services.onnxruntime import external_data
from pytensor.services.onnxruntime.settings import DATA_FOLDER, read_settings
from tests import onnx_models
from tests.services.test_onnxruntime_in_place import attention
from tests.support import ROOT, need, need_onnxruntime_header, need_tool, run_python
from tests.systems import build_library, make_link, needs_proc

SUM = "(float[512] x) => (float[512] y) { y = Add(x, w) }"
ZEROS = {"x": np.zeros(512, "f4")}


def save_apart(folder, value):
    folder.mkdir()
    proto = onnx_models.proto(SUM, w=np.full(512, value, "f4"))
    need("onnx").save(proto, folder / "m.onnx", save_as_external_data=True, location="w.bin")
    return folder / "m.onnx"


@pytest.mark.parametrize("as_bytes", [True, False])
def test_a_snapshot_has_the_weights_of_the_folder_that_the_config_names(tmp_path, as_bytes):
    path, other = save_apart(tmp_path / "a", 1), save_apart(tmp_path / "b", 2)
    options = {"config": {DATA_FOLDER: other.parent}}
    with pt.Computation.load(path.read_bytes() if as_bytes else path, options=options) as model:
        assert model.run(ZEROS)["y"][0].item() == 2
        snapshot = model.snapshot()
    (other.parent / "w.bin").write_bytes(bytes(2048))
    assert pt.Computation.load(snapshot).run(ZEROS)["y"][0].item() == 2


def test_bytes_whose_weights_are_elsewhere_are_refused_with_the_way_out(tmp_path):
    with pytest.raises(
        pt.FormatError, match=r"w\.bin', which is not there.* load it from its path"
    ):
        pt.Computation.load(save_apart(tmp_path / "a", 1).read_bytes())


def test_external_data_is_found_in_attributes_subgraphs_and_functions_and_not_in_weights():
    onnx = need("onnx")

    def apart(name):
        tensor = onnx.numpy_helper.from_array(np.zeros(4, "f4"), name)
        onnx.external_data_helper.set_external_data(tensor, name)
        return tensor

    def constant(name):
        return onnx.helper.make_node("Constant", [], [name], value=apart(name))

    decoy = np.frombuffer(apart("decoy").SerializeToString() * 1000, "u1")
    model = onnx_models.proto(SUM, w=decoy)
    branch = onnx.helper.make_graph([constant("deep")], "branch", [], [], [apart("inner")])
    model.graph.node.append(onnx.helper.make_node("If", [], [], then_branch=branch))
    model.graph.sparse_initializer.add(values=apart("sparse"))
    model.functions.add(node=[constant("function")])
    data = model.SerializeToString()
    found = sorted(record[b"location"] for record in external_data.records(data))
    assert found == [b"deep", b"function", b"inner", b"sparse"]
    assert onnx.load_from_string(external_data.with_records(data, dict)) == model
    for length in range(0, 600, 7):
        assert len(list(external_data.records(data[:length]))) < len(found)


EDITED = {
    "zipmap": """(float[1,512] x) => (float[1,512] y, seq(map(int64, float)) chances) {
        y = Add(x, w)  chances = ai.onnx.ml.ZipMap <classlabels_int64s = CLASSES> (y) }""",
    "sequence": """(float[1,512] x, seq(float[2]) all) => (float[1,512] y, int64 n) {
        y = Add(x, w)  n = SequenceLength(all) }""",
}


def save_linked(tmp_path, kind, links):
    """A model that has to be edited, whose files are links, as in Hugging Face's cache.

    `links` has the folder in which each file really lies.
    """
    graph = EDITED[kind].replace("CLASSES", str(list(range(512))))
    proto = onnx_models.proto(graph, w=np.arange(512, dtype="f4"))
    proto.opset_import.add(domain="ai.onnx.ml", version=1)
    path = tmp_path / "snapshots/abc/m.onnx"
    (path.parent / "data").mkdir(parents=True)
    need("onnx").save(proto, path, save_as_external_data=True, location="data/w.bin")
    for number, (name, folder) in enumerate(links.items()):
        (tmp_path / folder).mkdir(exist_ok=True)
        make_link(path.parent / name, (path.parent / name).rename(tmp_path / folder / str(number)))
    return path


@pytest.mark.parametrize("kind", EDITED)
@pytest.mark.parametrize("linked", [["m.onnx", "data/w.bin"], ["m.onnx"], []], ids=str)
def test_an_edited_model_finds_its_external_data_through_links(tmp_path, kind, linked):
    path = save_linked(tmp_path, kind, dict.fromkeys(linked, "blobs"))
    plain, cached = (pt.Computation.load(path, cache=each) for each in (None, tmp_path / "cache"))
    assert cached.metadata["cache"] == "stored"
    for model in plain, cached, pt.Computation.load(plain.snapshot()):
        assert_array_equal(model.run({"x": np.ones((1, 512), "f4")}, ["y"])["y"][0], range(1, 513))


@pytest.mark.parametrize("kind", EDITED)
def test_an_edited_model_follows_no_link_that_the_runtime_would_refuse(tmp_path, kind):
    path = save_linked(tmp_path, kind, {"m.onnx": "blobs", "data/w.bin": "elsewhere"})
    with pytest.raises(Exception, match="escapes"):
        need("onnxruntime").InferenceSession(path)
    with pytest.raises(pt.FormatError, match="escapes"):
        pt.Computation.load(path)


def test_only_a_model_that_is_edited_needs_the_package_onnx(tmp_path):
    (tmp_path / "attention.onnx").write_bytes(attention())
    printed = run_python(f"""
        import sys, pytensor as pt
        sys.modules["onnx"] = sys.modules["google.protobuf"] = None
        for path in {str(save_apart(tmp_path / "a", 1))!r}, {str(tmp_path / "attention.onnx")!r}:
            print(pt.Computation.load(path, cache={str(tmp_path / "cache")!r}).metadata["cache"])
        try:
            pt.Computation.load({str(save_linked(tmp_path, "zipmap", {}))!r})
        except pt.ServiceError as error:
            print(error)
    """)
    assert printed.startswith("stored\nstored\nloading a model that has a ZipMap needs the package")


@pytest.mark.parametrize("value", [True, np.True_, 1, 1.0, "1"], ids=repr)
def test_every_way_to_say_yes_turns_a_setting_on(value):
    data = onnx_models.model(SUM, w=np.ones(512, "f4"))
    with pytest.raises(pt.Error, match="fallback to CPU EP has been explicitly disabled"):
        pt.Computation.load(data, options={"config": {"session.disable_cpu_ep_fallback": value}})
    pt.Computation.load(data, options={"config": {"session.disable_cpu_ep_fallback": False}})


def test_a_providers_booleans_are_written_as_it_reads_them():
    providers = [
        ("QNNExecutionProvider", {"enable_htp_fp16_precision": True, "device_id": np.int64(10)}),
        ("OpenVINOExecutionProvider", {"disable_dynamic_shapes": True}),
        ("CUDAExecutionProvider", {"enable_cuda_graph": False}),
    ]
    assert list(read_settings(1, {"providers": providers}).providers.values()) == [
        {"enable_htp_fp16_precision": "1", "device_id": "10"},
        {"disable_dynamic_shapes": "true"},
        {"enable_cuda_graph": "0"},
        {},
    ]


@pytest.mark.parametrize("value", [None, b"1", [1]], ids=repr)
def test_a_setting_that_has_no_text_is_refused(value):
    with pytest.raises(pt.ArgumentError, match=r"'a\.b' in 'config' must be text"):
        pt.Computation.load(onnx_models.model(SUM), options={"config": {"a.b": value}})


@pytest.mark.parametrize(
    "options",
    [
        {"providers": [("CUDAExecutionProvider", {"enable_cuda_graph": True})]},
        {"providers": [("TensorrtExecutionProvider", {"trt_cuda_graph_enable": "True"})]},
        {"providers": [("ROCMExecutionProvider", {"enable_hip_graph": 1})]},
        {"providers": [("WebGpuExecutionProvider", {"enableGraphCapture": "1"})]},
        {"config": {"ep.cudaexecutionprovider.enable_cuda_graph": "1"}},
        {"config": {"ep.dml.enable_graph_capture": True}},
    ],
)
def test_replaying_a_captured_graph_is_refused(options):
    with pytest.raises(pt.ArgumentError, match="would ignore later inputs"):
        pt.Computation.load(onnx_models.model(SUM), options=options)


def test_optimization_can_be_turned_off():
    """Folding the constants makes the model smaller to run: it no longer builds the big tensor."""
    graph = """() => (float y) {
        big = ConstantOfShape <value = float[1] {3}> (n) y = ReduceMax <keepdims = 0> (big) }"""
    data, peaks = onnx_models.model(graph, n=np.array([10_000])), {}
    for level in "none", "basic", "extended", "all":
        with pt.Computation.load(data, options={"optimization": level}) as model:
            assert model.run({})["y"].item() == 3
            peaks[level] = model.memory_stats().peak_bytes_in_use
    assert peaks.pop("none") >= 40_000 > max(peaks.values())
    with pytest.raises(pt.ArgumentError, match="'none', 'basic', 'extended', 'all', got 2"):
        pt.Computation.load(data, options={"optimization": 2})


def test_a_library_of_custom_operators_is_loaded(tmp_path):
    library, source = tmp_path / "twice.so", ROOT / "tests/services/twice_operator.c"
    build_library(source, library, f"-I{need_onnxruntime_header().parent}")
    proto = onnx_models.proto("(float[2] x) => (float[2] y) { y = test.Twice(x) }")
    proto.opset_import.add(domain="test", version=1)
    data = proto.SerializeToString()
    with pytest.raises(pt.Error, match=r"Twice.*'custom_ops'"):
        pt.Computation.load(data)
    for given, cache in (library, None), ([str(library)], tmp_path / "cache"):
        with pt.Computation.load(data, options={"custom_ops": given}, cache=cache) as model:
            assert_array_equal(model.run({"x": np.array([1, 4], "f4")})["y"], [2, 8])
    with pytest.raises(FileNotFoundError, match=r"absent\.so"):
        pt.Computation.load(data, options={"custom_ops": tmp_path / "absent.so"})
    with pytest.raises(pt.ServiceError, match=r"twice_operator\.c' does not load"):
        pt.Computation.load(data, options={"custom_ops": source})


@needs_proc
def test_nvidias_libraries_are_loaded_from_the_wheels_that_suit_the_runtime(tmp_path):
    names = ["cu13/lib/libcublas.so.13", "cublas/lib/libcublas.so.12", "cudnn/lib/libcudnn.so.9"]
    for name in names:
        (path := tmp_path / "nvidia" / name).parent.mkdir(parents=True)
        subprocess.run([need_tool("cc"), "-shared", "-xc", "/dev/null", "-o", path], check=True)
    (tmp_path / "nvidia/__init__.py").touch()
    for version in "13.0", "12.8":
        (tmp_path / version).mkdir()
        (tmp_path / version / "build_and_package_info.py").write_text(f"cuda_version = '{version}'")
    printed = run_python(f"""
        import re, sys
        from pathlib import Path
        from pytensor.services.onnxruntime.cuda_wheels import load_cuda_libraries
        sys.path.insert(0, {str(tmp_path)!r})
        for version in "13.0", "12.8":
            load_cuda_libraries(Path({str(tmp_path)!r}, version))
            print(*sorted(set(re.findall("nvidia/(.*)", Path("/proc/self/maps").read_text()))))
    """)
    assert [line.split() for line in printed.splitlines()] == [names[::2], names]
