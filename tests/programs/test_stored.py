"""Pickles that users stored name classes and their fields, so those cannot move."""

import base64
import pickle

import numpy as np

import pytensor as pt
from tests.support import need_installed

FIRST_RELEASE = """
gASV4QIAAAAAAACMGnB5dGVuc29yLnByb2dyYW1zLnNuYXBzaG90lIwIU25hcHNob3SUk5QpgZR9lCiMBmZvcm1hdJSMBG9u
bniUjARkYXRhlENECAo6OgoNCgF4EgF5IgNOZWc6ABIFZ3JhcGhaEAoBeBILCgkIARIFCgMSAW5iEAoBeRILCgkIARIFCgMS
AW5CBAoAEBWUjAVmaWxlc5R9lIwHc2VydmljZZSMC29ubnhydW50aW1llIwEbmFtZZSMBW1vZGVslIwHbGF5b3V0c5R9lIwB
eJSMAUOUc4wHb3B0aW9uc5R9lHVijBdweXRlbnNvci5wcm9ncmFtcy5zaGFwZZSMDFByb2dyYW1TaGFwZZSTlCmBlH2UKIwK
cGFyYW1ldGVyc5SMFXB5dGVuc29yLnRlbnNvcnMuaW5mb5SMClRlbnNvckluZm+Uk5QpgZR9lCiMBXNoYXBllIwBbpSFlIwF
ZHR5cGWUjAVudW1weZSMBWR0eXBllJOUjAJmNJSJiIeUUpQoSwOMATyUTk5OSv////9K/////0sAdJRijAZsYXlvdXSUaBJo
DYwBeJSMDm1pbm9yX3RvX21ham9ylE6MCGNvbnN0YW50lImMDHF1YW50aXphdGlvbpROdWKFlIwHcmVzdWx0c5RoHSmBlH2U
KGggaCGFlGgjaCloLE5oDYwBeZRoLk5oL4loME51YoWUjAhvcHRpb25hbJQokZR1YmgdKYGUfZQoaCCMAW6USwKGlGgjaCaM
AmkxlImIh5RSlChLA4wBfJROTk5K/////0r/////SwB0lGJoLIwCTkOUaA1oEWguTmgviWgwjB1weXRlbnNvci50ZW5zb3Jz
LnF1YW50aXphdGlvbpSMDFF1YW50aXphdGlvbpSTlCmBlH2UKIwFc2NhbGWURz/gAAAAAAAARz/QAAAAAAAAhpSMCnplcm9f
cG9pbnSUSwFLAoaUjARheGlzlEsBdWJ1YoeULg==
"""
PORTS_WITHOUT_NUMBERS = """
gASVFgEAAAAAAACMF3B5dGVuc29yLnByb2dyYW1zLnNoYXBllIwIVGV4dEluZm+Uk5QpgZR9lCiMBXNoYXBllIwBbpRLAYaU
jAVkdHlwZZSMBW51bXB5lIwFZHR5cGWUk5SMAk84lImIh5RSlChLA4wBfJROTk5K/////0r/////Sz90lGKMBmxheW91dJRO
jARuYW1llIwGcmV2aWV3lIwObWlub3JfdG9fbWFqb3KUTowIY29uc3RhbnSUiYwMcXVhbnRpemF0aW9ulE51YmgAjApPcGFx
dWVJbmZvlJOUKYGUfZQoaAVOaAhoDmgRTmgSjANhbGyUaBROaBWJaBZOjAl0eXBlX25hbWWUjAtzZXEoZjMyWzJdKZR1YoaU
Lg==
"""


def test_stored_descriptions_of_text_and_opaque_ports_load_whole():
    stored = pickle.loads(base64.b64decode(PORTS_WITHOUT_NUMBERS))
    made = pt.TextInfo(("n", 1), name="review"), pt.OpaqueInfo("seq(f32[2])", name="all")
    assert stored == made
    assert list(map(vars, stored)) == list(map(vars, made))
    assert list(map(str, stored)) == ["str[n,1]", "seq(f32[2])"]


def test_a_snapshot_and_descriptions_from_the_first_release_load():
    need_installed("onnxruntime")
    snapshot, shape, info = pickle.loads(base64.b64decode(FIRST_RELEASE))
    model = pt.Computation.load(snapshot)
    assert model.run({"x": np.ones(2, "f4")})["y"].tolist() == [-1, -1]
    assert (model.program_shape, shape.parameters[0].layout) == (shape, "C")
    quantization = pt.Quantization([0.5, 0.25], [1, 2], axis=1)
    assert info == pt.TensorInfo(("n", 2), "int8", layout="NC", name="x", quantization=quantization)
