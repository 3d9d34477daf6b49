"""The classes of transformers that a recipe reproduces, and how they differ."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from pytensor.image import transformers_resizing as resizing
from pytensor.image.settings import Settings

NEAREST, LANCZOS, BILINEAR, BICUBIC, BOX = range(5)  # Pillow's numbers

COMMON_DEFAULTS = {
    "do_resize": True,
    "default_to_square": True,
    "resample": BICUBIC,
    "do_center_crop": False,
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
    "image_mean": [0.5, 0.5, 0.5],
    "image_std": [0.5, 0.5, 0.5],
    "do_convert_rgb": False,
    "do_pad": False,
}
OPENAI_MEAN, OPENAI_STD = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]


class Processor(NamedTuple):
    """A class resizes, crops, rescales, normalises and pads, in that order."""

    defaults: Mapping[str, Any]  # where they differ from the common ones
    model_types: str  # those that stand for it, where a file names no class
    always: Mapping[str, Any] = {}  # what holds whatever the file says
    resize: Callable[[Settings], resizing.Resize] = resizing.plain
    own_crop: Callable[[Settings], resizing.Size | None] | None = None  # within its resize
    # What `do_pad` adds: zeros after normalising, below and on the right; black pixels there, or
    # the mean's colour all round, to a square; or what a recipe cannot give.
    padding: Literal["zeros", "black", "mean", "other"] = "zeros"
    # From a file's values: those of the common keys that this class takes from keys of its own.
    translate: Callable[[Mapping[str, Any]], dict[str, Any]] = lambda _: {}


def _square(side: int) -> dict[str, Any]:
    return {"size": {"height": side, "width": side}}


def _short(side: int) -> dict[str, Any]:
    return {"size": {"shortest_edge": side}, "default_to_square": False}


def _cropped(side: int = 224) -> dict[str, Any]:
    return {"do_center_crop": True, "crop_size": side}


_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_OPENAI = {"image_mean": OPENAI_MEAN, "image_std": OPENAI_STD}
_RGB = {"do_convert_rgb": True}
_LINEAR = {"resample": BILINEAR}
_PADS = {"do_pad": True}
_BY_32 = {"size_divisor": 32}
_NO_CROP = {"do_center_crop": False}
_NO_PAD = {"do_pad": False}
_NO_NORMALISING = {"do_normalize": False}
_ONLY_RESIZES = _NO_CROP | _NO_PAD
_PADS_TO_BATCH = {"pad_size": None}

_CLIP = _short(224) | _cropped() | _OPENAI | _RGB
_DETR = {"size": 800, "max_size": 1333} | _IMAGENET | _LINEAR | _PADS
_DPT = _square(384) | {"ensure_multiple_of": 1}


def _older_detr_keys(given: Mapping[str, Any]) -> dict[str, Any]:
    found = {"do_pad": given.get("do_pad", given.get("pad_and_return_pixel_mask", True))}
    return found if "size" in given else found | {"max_size": _DETR["max_size"]}


def _detr(model_types: str, resize: Any = resizing.detr) -> Processor:
    return Processor(_DETR, model_types, _NO_CROP, resize, translate=_older_detr_keys)


def _maskformer(model_types: str) -> Processor:
    return Processor(_DETR | _BY_32, model_types, _NO_CROP | _PADS, resizing.maskformer)


def _janus(model_types: str) -> Processor:
    defaults = _square(384) | _OPENAI | _PADS | {"min_size": 14}
    return Processor(defaults, model_types, _NO_CROP, resizing.janus, padding="mean")


CLASSES: dict[str, Processor] = {
    "Beit": Processor(_square(224) | {"crop_size": 224}, "beit data2vec-vision", _NO_PAD),
    "Bit": Processor(_CLIP, "bit dinov2 focalnet hiera pixio"),
    "Blip": Processor(_square(384) | _OPENAI | _RGB, "blip blip-2 instructblip"),
    "BridgeTower": Processor(
        _short(288) | _cropped(288) | _OPENAI | _PADS | _BY_32,
        "bridgetower",
        _PADS_TO_BATCH,
        resizing.vilt,
    ),
    "Chameleon": Processor(
        _short(512)
        | _cropped(512)
        | _RGB
        | {"resample": LANCZOS, "rescale_factor": 0.0078, "image_mean": 1, "image_std": 1},
        "chameleon",
    ),
    "ChineseCLIP": Processor(_CLIP, "chinese_clip"),
    "CLIP": Processor(
        _CLIP,
        "aimv2 aimv2_vision_model altclip clip florence2 git groupvit kosmos-2 metaclip_2 mlcd "
        "vipllava xclip",
        resize=resizing.clip,
    ),
    "ConditionalDetr": _detr("conditional_detr"),
    "ConvNext": Processor(
        _short(384) | {"crop_pct": 0.875},
        "convnext convnextv2 cvt regnet resnet",
        _NO_PAD,
        resizing.convnext,
        resizing.convnext_crop,
    ),
    "DeepseekVL": _janus("deepseek_vl"),
    "DeformableDetr": _detr("deformable_detr lw_detr"),
    "DeiT": Processor(_square(256) | _cropped(), "deit"),
    "Detr": _detr("detr omdet-turbo table-transformer"),
    "DPT": Processor(_DPT, "depth_anything dpt", _NO_CROP, resizing.dpt, padding="other"),
    "EfficientNet": Processor(
        _square(346) | {"crop_size": 289, "include_top": True, "rescale_offset": False},
        "align efficientnet",
        _NO_PAD,
    ),
    "Eomt": Processor(
        {"size": {"shortest_edge": 640, "longest_edge": 640}, "default_to_square": False}
        | _IMAGENET
        | _LINEAR,
        "eomt eomt_dinov3",
        _NO_CROP,
        padding="black",
    ),
    "Flava": Processor(_square(224) | _cropped() | _OPENAI, "flava", _NO_PAD),
    "Gemma3": Processor(
        _square(224) | _LINEAR | _RGB, "gemma3 shieldgemma2 t5gemma2", _ONLY_RESIZES
    ),
    "GLPN": Processor(_LINEAR | _NO_NORMALISING | _BY_32, "glpn", _ONLY_RESIZES, resizing.glpn),
    "GotOcr2": Processor(_square(384) | _OPENAI | _RGB, "got_ocr2", _ONLY_RESIZES),
    "GroundingDino": _detr("grounding-dino mm-grounding-dino"),
    "Idefics": Processor(
        _square(224) | _OPENAI | _RGB,
        "idefics",
        translate=lambda given: _square(given["image_size"]) if given.get("image_size") else {},
    ),
    "Janus": _janus("janus"),
    "LayoutLMv2": Processor(
        _square(224) | _LINEAR,
        "layoutlmv2 layoutxlm",
        _ONLY_RESIZES | _NO_NORMALISING | {"do_rescale": False, "do_flip_channel_order": True},
    ),
    "LayoutLMv3": Processor(_square(224) | _LINEAR, "layoutlmv3 udop", _NO_PAD),
    "Levit": Processor(_short(224) | _cropped() | _IMAGENET, "levit", resize=resizing.levit),
    "Llava": Processor(_CLIP, "llava", padding="other"),
    "Mask2Former": _maskformer("mask2former"),
    "MaskFormer": _maskformer("maskformer"),
    "MobileNetV1": Processor(_short(256) | _cropped() | _LINEAR, "mobilenet_v1"),
    "MobileNetV2": Processor(_short(256) | _cropped() | _LINEAR, "mobilenet_v2", _NO_PAD),
    "MobileViT": Processor(
        _short(224) | _cropped(256) | {"do_flip_channel_order": True},
        "mobilevit mobilevitv2",
        _NO_PAD | _NO_NORMALISING,
    ),
    "OneFormer": Processor(
        {"size": {"shortest_edge": 800, "longest_edge": 1333}, "default_to_square": False}
        | _IMAGENET
        | _LINEAR
        | _RGB,
        "oneformer",
        _NO_CROP | _PADS | _PADS_TO_BATCH,
    ),
    "Ovis2": Processor(_square(384) | _OPENAI | _RGB, "ovis2", _NO_PAD),
    "OwlViT": Processor(
        _square(768) | _OPENAI | _RGB | {"crop_size": 768},
        "owlvit",
        translate=lambda given: {"do_rescale": given["rescale"]} if "rescale" in given else {},
    ),
    "Pixtral": Processor(
        {"size": {"longest_edge": 1024}, "patch_size": 16} | _OPENAI | _RGB | _PADS,
        "lighton_ocr mistral3 pixtral",
        _PADS_TO_BATCH,
        resizing.pixtral,
    ),
    "PoolFormer": Processor(
        _short(224) | _cropped() | _IMAGENET | {"crop_pct": 0.9},
        "poolformer",
        resize=resizing.poolformer,
    ),
    "PPChart2Table": Processor(_square(1024) | _OPENAI, "pp_chart2table"),
    "PromptDepthAnything": Processor(
        _DPT, "prompt_depth_anything", _NO_CROP, resizing.dpt, padding="other"
    ),
    "Pvt": Processor(_square(224) | _IMAGENET, "pvt pvt_v2"),
    "RTDetr": Processor(
        _square(640) | _IMAGENET | _LINEAR | _NO_NORMALISING | {"default_to_square": False},
        "deimv2 rt_detr",
        _NO_CROP,
    ),
    "Sam": Processor(
        {"size": {"longest_edge": 1024}, "pad_size": 1024} | _IMAGENET | _LINEAR | _RGB | _PADS,
        "sam sam_hq",
        resize=resizing.sam,
    ),
    "Segformer": Processor(_square(512) | _IMAGENET | _LINEAR, "segformer upernet", _ONLY_RESIZES),
    "SegGpt": Processor(_square(448) | _IMAGENET, "seggpt", _ONLY_RESIZES),
    "Siglip": Processor(
        _square(224) | _RGB | {"default_to_square": False}, "colpali gemma3n paligemma siglip"
    ),
    "SuperPoint": Processor(
        {"size": {"height": 480, "width": 640}, "default_to_square": False} | _LINEAR,
        "superpoint",
        _ONLY_RESIZES | _NO_NORMALISING,
    ),
    "TextNet": Processor(
        _short(640) | _IMAGENET | _LINEAR | _RGB | _BY_32 | {"crop_size": 224},
        "textnet",
        _NO_PAD,
        resizing.textnet,
    ),
    "VideoLlava": Processor(
        _CLIP, "video_llava", _NO_PAD | {"default_to_square": False}, resizing.fixed_or_short_side
    ),
    "VideoMAE": Processor(_short(224) | _cropped() | _LINEAR, "timesformer videomae", _NO_PAD),
    "Vilt": Processor(
        _short(384) | _PADS | _BY_32, "vilt", _NO_CROP | _PADS_TO_BATCH, resizing.vilt
    ),
    "ViT": Processor(
        _square(224) | _LINEAR,
        "clipseg dinat ijepa mgp-str swiftformer swin swinv2 trocr vit vit_mae vit_msn",
    ),
    "Vivit": Processor(
        _short(256) | _cropped() | _LINEAR | {"rescale_factor": 1 / 127.5},
        "vivit",
        _NO_PAD | {"default_to_square": False},
        resizing.fixed_or_short_side,
        translate=lambda given: {"rescale_offset": given.get("offset", True)},
    ),
    "Yolos": _detr("yolos", resizing.yolos),
}

# So that the refusal can say why. Every other class is refused too.
CUTTING_CLASSES = (
    "Aria", "Cohere2Vision", "DeepseekOcr2", "Ernie4_5_VLMoe", "Fuyu", "Gemma4", "Glm46V", "Glm4v",
    "HunYuanVL", "Idefics2", "Idefics3", "Kosmos2_5", "Lfm2Vl", "Llama4", "LlavaNext",
    "LlavaOnevision", "MiniCPMV4_6", "Mllama", "Molmo2", "PaddleOCRVL", "PerceptionLM",
    "Phi4Multimodal", "Pix2Struct", "Qwen2VL", "Siglip2", "SmolVLM", "VideoLlama3",
)  # fmt: skip
