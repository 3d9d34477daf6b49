import base64
import io
import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import pytensor as pt
from tests.support import run_python

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
DTYPES = [*"?bhilBHILefdFD", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]


def out_of_band(tensor):
    buffers = []
    return pickle.dumps(tensor, 5, buffer_callback=buffers.append), buffers


@given(st.data(), st.sampled_from(DTYPES), st.sampled_from(PROTOCOLS))
def test_any_view_comes_back_bit_for_bit(data, dtype, protocol):
    shape = data.draw(arrays.array_shapes(min_dims=0, min_side=0, max_side=4))
    array = np.random.default_rng(0).normal(size=shape).astype(dtype)
    key = data.draw(arrays.basic_indices(shape))
    back = pickle.loads(pickle.dumps(pt.as_tensor(array)[key].transpose(), protocol))
    expected = np.asarray(array[key]).T
    assert (back.shape, back.dtype) == (expected.shape, expected.dtype)
    assert back.numpy().tobytes() == expected.tobytes()
    assert back.is_contiguous and not back.readonly


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "quantization", [pt.Quantization(0.5, -3), pt.Quantization([0.5, 0.1], [1, 2], axis=1)]
)
def test_layout_and_quantization_are_kept(protocol, quantization):
    stored = np.arange(6, dtype=np.int8).reshape(3, 2)
    tensor = pt.as_tensor(stored, layout="NC", quantization=quantization)
    back = pickle.loads(pickle.dumps(tensor, protocol))
    assert (back.layout, back.quantization, back.tolist()) == ("NC", quantization, stored.tolist())


@pytest.mark.parametrize("protocol", [4, 5])
@pytest.mark.parametrize("key", [np.s_[3, :4], np.s_[:4, 3], np.s_[::-250, 0]])
def test_a_view_pickles_only_its_own_elements(protocol, key):
    assert len(pickle.dumps(pt.zeros((1000, 1000))[key], protocol)) < 200


def test_an_out_of_band_buffer_is_the_tensor_s_memory_on_both_sides():
    tensor = pt.zeros((100, 1000), "bfloat16")[10:20]
    stream, buffers = out_of_band(tensor)
    assert len(stream) < 200
    assert [buffer.raw().nbytes for buffer in buffers] == [20000]
    assert pickle.loads(stream, buffers=buffers).address == tensor.address


def test_an_out_of_band_buffer_outlives_its_tensor_and_then_goes():
    with pt.memory.leak_check():
        with pt.empty(1000, "uint8") as tensor:
            tensor.fill(7)
            stream, buffers = out_of_band(tensor)
        pt.zeros(1000, "uint8")
        assert pickle.loads(stream, buffers=buffers).tolist() == [7] * 1000
        buffers.clear()


def test_a_read_only_buffer_gives_a_read_only_tensor():
    stream, _ = out_of_band(pt.zeros(2))
    assert pickle.loads(stream, buffers=[bytes(8)]).readonly
    stream, buffers = out_of_band(pt.as_tensor(b"ab"))
    assert pickle.loads(stream, buffers=buffers).readonly


@pytest.mark.parametrize("nbytes", [0, 7, 12])
def test_a_buffer_of_the_wrong_size_is_refused(nbytes):
    stream, _ = out_of_band(pt.zeros(2))
    with pytest.raises(pt.FormatError, match=rf"f32\[2\].* 8 bytes.* {nbytes}"):
        pickle.loads(stream, buffers=[bytes(nbytes)])


@pytest.mark.parametrize("protocol", [4, 5])
def test_pickling_is_an_explicit_copy(protocol):
    with pt.memory.no_copies():
        back = pickle.loads(pickle.dumps(pt.zeros((4, 4))[:, 1], protocol))
    assert back.tolist() == [0] * 4


def test_a_lazy_tensor_comes_back_as_the_plain_view_of_that_moment():
    array = np.arange(12.0).reshape(3, 4)
    port = pt.IOTensor(pt.TensorInfo((3, 4), "float64", layout="HW"))
    window = pt.SubTensor(port, (1, 2), (1, 1))
    with pytest.raises(pt.StateError):
        pickle.dumps(window)
    port.set_tensor(array)
    back = pickle.loads(pickle.dumps(window))
    assert (type(back), back.layout, back.tolist()) == (pt.Tensor, "HW", [[5, 6]])


def test_plain_pickle_carries_a_shared_tensor_s_data():
    tensor = pt.zeros(3, allocator="shared")
    stream = pickle.dumps(tensor)
    tensor.fill(1)
    code = f"import pickle; print(pickle.loads({stream!r}).tolist())"
    assert run_python(code).strip() == "[0.0, 0.0, 0.0]"


def test_a_pickle_from_the_first_release_loads_and_names_only_one_function():
    named = []

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.append(name)
            return super().find_class(module, name)

    stream = base64.b64decode(
        "gASVVwAAAAAAAACMGXB5dGVuc29yLnRlbnNvcnMucGlja2xpbmeUjAdyZXN0b3JllJOUKEMCAf6UiUsBSwKGlIwE"
        "aW50OJSMAk5DlEc/4AAAAAAAAEr9////ToeUdJRSlC4="
    )
    back = Watcher(io.BytesIO(stream)).load()
    assert (back.tolist(), back.dtype, back.layout) == ([[1, -2]], np.int8, "NC")
    assert back.quantization == pt.Quantization(0.5, -3)
    assert named == ["restore"]
