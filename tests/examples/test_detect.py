import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from pytensor.image import Recipe
from tests.support import need, need_installed, run_python

pytestmark = pytest.mark.download


@pytest.fixture(scope="module")
def example():
    for package in ("av", "huggingface_hub", "matplotlib", "onnx", "onnxruntime"):
        need_installed(package)
    return need("examples.detect")


@pytest.fixture(scope="module")
def video(example, tmp_path_factory):
    path = tmp_path_factory.mktemp("detect") / "video.mp4"
    example.write_sample_video(path, frames=6)
    return path


def detr_of_transformers():
    """With transformers' own ResNet for a backbone: the published one is timm's."""
    torch, transformers = need("torch"), need("transformers")
    from examples.models import detr, download, resnet

    backbone = transformers.ResNetConfig(out_features=["stage4"])
    with torch.device("meta"):
        model = transformers.DetrForObjectDetection(
            transformers.DetrConfig(backbone_config=backbone, num_labels=91)
        )

    def published_name(name):
        if inner := re.fullmatch(r"model\.backbone\.model\.(.*)", name):
            return f"model.backbone.conv_encoder.model.{resnet.timm_name(inner[1])}"
        return name.replace("o_proj", "out_proj").replace("mlp.", "")

    weights = need("safetensors.torch").load_file(download(detr.REPOSITORY, "model.safetensors"))
    renamed = {name: weights[published_name(name)] for name in model.state_dict()}
    model.load_state_dict(renamed, assign=True)
    return model.eval()


def test_it_finds_what_transformers_finds_with_no_hidden_copy(example, video):
    torch, transformers = need("torch"), need("transformers")
    frame = next(example.read_frames(video))
    assert frame.format.name == "yuv420p"
    with (
        pt.memory.no_copies(),
        pt.Computation.load(example.export_detr(750, 1333)) as model,
    ):
        found = example.Detector(model, Recipe.from_file(example.published_recipe()))(frame)

    cv2 = need("cv2")
    picture = Image.fromarray(cv2.cvtColor(frame.to_ndarray(), cv2.COLOR_YUV2RGB_I420))
    processor = transformers.DetrImageProcessorPil.from_pretrained("facebook/detr-resnet-50")
    with torch.no_grad():
        outputs = detr_of_transformers()(**processor(picture, return_tensors="pt"))
    (expected,) = processor.post_process_object_detection(outputs, 0.9, [(720, 1280)])
    names = [example.class_names()[label] for label in expected["labels"].tolist()]
    assert [each.name for each in found] == names and "person" in names
    np.testing.assert_allclose([each.chance for each in found], expected["scores"], atol=1e-4)
    np.testing.assert_allclose([each.box for each in found], expected["boxes"], atol=0.1)


def test_the_script_follows_the_admiral_and_draws_her_box(example, video, tmp_path):
    out = tmp_path / "boxes.png"
    printed = run_python(f"""
        import runpy, sys
        sys.argv[1:] = [{str(video)!r}, "--every", "5", "--out", {str(out)!r}]
        runpy.run_path({example.__file__!r}, run_name="__main__")
    """)
    assert "0 bytes of hidden copies" in printed
    boxes = [list(map(int, box.split(","))) for box in re.findall(r"person +\[(.*)\]", printed)]
    # She is as wide as the photo, which is 512 x 600 at (40, 100) and moves 10 pixels a frame.
    # The slack is DETR's own.
    np.testing.assert_allclose(boxes, [[40, 125, 552, 700], [90, 125, 602, 700]], atol=45)
    with Image.open(out) as drawn:
        assert drawn.size == (1280, 720)
        assert (255, 255, 0) in [drawn.getpixel((box[2] - 1, 300)) for box in boxes]


def write_phone_video(path, photo):
    """A portrait, stored on its side with a display rotation, as phones do."""
    av = need("av")
    stored = np.rot90(photo.resize((720, 1280))).copy()
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 30, width=1280, height=720, bit_rate=8_000_000)
        stream.set_display_rotation(-90)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(stored)), *stream.encode()])


def test_a_portrait_phone_video_gives_the_answer_that_opencv_gives(example, tmp_path):
    cv2, video = need("cv2"), tmp_path / "phone.mp4"
    with Image.open(f"{need('matplotlib').get_data_path()}/sample_data/grace_hopper.jpg") as photo:
        write_phone_video(video, photo)
    capture = cv2.VideoCapture(video)
    picture = Image.fromarray(capture.read()[1][..., ::-1])
    capture.release()
    assert picture.size == (720, 1280)
    (frame,) = example.read_frames(video)
    assert (frame.format.name, frame.width) == ("yuv420p", 1280)

    recipe = replace(Recipe.from_file(example.published_recipe()), short_side=360)  # for speed
    assert recipe.size_for(frame) == (640, 360)
    with pt.Computation.load(example.export_detr(640, 360)) as model:
        with pt.memory.no_copies():
            found = example.Detector(model, recipe)(frame)
        pixels = np.asarray(picture.resize((360, 640), Image.BILINEAR)) / 255
        normalised = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        outputs = model.run({"image": normalised.transpose(2, 0, 1)[None].astype(np.float32)})
        odds, boxes = np.exp(outputs["logits"].numpy()[0]), outputs["boxes"].numpy()[0].copy()
    chances = (odds / odds.sum(axis=1, keepdims=True))[:, :-1]
    guesses, kinds = np.nonzero(chances >= 0.9)
    centres, sizes = np.split(boxes[guesses] * (720, 1280, 720, 1280), 2, 1)
    names = [example.class_names()[kind] for kind in kinds]
    assert [each.name for each in found] == names and "person" in names
    # The slack is for FFmpeg's conversion from YUV, which differs by a level here and there.
    np.testing.assert_allclose([each.chance for each in found], chances[guesses, kinds], atol=0.01)
    expected = np.hstack([centres - sizes / 2, centres + sizes / 2])
    np.testing.assert_allclose([each.box for each in found], expected, atol=4)
