"""The crate in bindings/rust: its own tests, and that it says of C what the headers say."""

import json
import re
import tomllib
from dataclasses import asdict

import numpy as np

import pytensor as pt
from pytensor.image import Recipe
from pytensor.image.choices import CHOICES
from pytensor.image.rust_text import as_rust_source
from tests.native.tools import run, under_valgrind
from tests.support import ROOT

CRATE = ROOT / "bindings/rust"
SYS = (CRATE / "src/sys.rs").read_text()
C_TYPES = {
    "()": "void",
    "c_void": "void",
    "c_char": "char",
    "f64": "double",
    "i32": "int32_t",
    "i64": "int64_t",
    "u8": "uint8_t",
    "usize": "size_t",
}
# Each public enum, and what its values start with in C.
PREFIXES = {
    "Channels": "PT_CHANNELS_",
    "CropRounding": "PT_CROP_",
    "DType": "PT_",
    "Filter": "PT_FILTER_",
    "Fit": "PT_FIT_",
    "PixelFormat": "PT_PIXELS_",
    "PortKind": "PT_PORT_",
    "SizeRule": "PT_SIZE_",
    "Status": "PT_ERROR_",
    "YuvMatrix": "PT_YUV_",
    "YuvRange": "PT_YUV_",
}


def as_cpp(rust):
    if array := re.fullmatch(r"\[(.*); (\d+)\]", rust):
        return f"Array<{as_cpp(array[1])}, {array[2]}>"
    if pointer := re.fullmatch(r"\*(const|mut) (.*)", rust):
        return as_cpp(pointer[2]) + (" const *" if pointer[1] == "const" else " *")
    return C_TYPES.get(rust, rust)


def members(text):
    return re.findall(r"(\w+): ([^,]+?)\s*(?:,|$)", text)


def type_claims():
    """What sys.rs says, as conditions for a C++ compiler. The layouts follow from the types."""
    for name, arguments, result in re.findall(r"fn (pt_\w+)\(([^)]*)\)\s*(?:-> ([^;]+))?;", SYS):
        types = ", ".join(as_cpp(kind) for _, kind in members(arguments))
        yield f"std::is_same_v<decltype({name}), {as_cpp(result or '()')}({types})>"
    for name, body in re.findall(r"#\[repr\(C\)\]\n(?:#.*\n)*pub struct (\w+) \{([^}]*)\}", SYS):
        for field, kind in members(body):
            yield f"std::is_same_v<decltype({name}::{field}), {as_cpp(kind)}>"
    for name in re.findall(r"type (\w+) = c_int;", SYS):
        yield f"std::is_enum_v<{name}> && sizeof({name}) == sizeof(int)"
    for name, kind, value in re.findall(r"const (PT_\w+): (\w+) = (\d+);", SYS):
        yield f"std::is_same_v<decltype({name}), {kind}> && {name} == {value}"


def compiles(claims, prefix, tmp_path):
    (tmp_path / "claims.cpp").write_text(
        "#include <cstddef>\n#include <type_traits>\n#include <pytensor/run.h>\n"
        "template <typename T, size_t count> using Array = T[count];\n"
        + "".join(f"static_assert({claim});\n" for claim in claims)
    )
    run("g++", "-std=c++17", "-fsyntax-only", f"-I{prefix}/include", tmp_path / "claims.cpp")


def test_its_declarations_have_the_types_of_the_headers(prefix, tmp_path):
    claims = list(type_claims())
    assert len(claims) == len(re.findall(r"pub (?:fn |const |type \w+ = c_int|\w+: )", SYS))
    compiles(claims, prefix, tmp_path)


def test_its_structs_are_laid_out_as_those_of_the_headers(prefix, tmp_path):
    lines = []
    for name, body in re.findall(r"pub struct (\w+) \{([^}]*)\}", SYS):
        lines.append(f'println!("sizeof({name}) == {{}}", size_of::<sys::{name}>());')
        for field, _ in members(body):
            place = f"offset_of!(sys::{name}, {field})"
            lines.append(f'println!("offsetof({name}, {field}) == {{}}", {place});')
    (tmp_path / "sys.rs").write_text(SYS)
    (tmp_path / "layouts.rs").write_text(
        f"mod sys; use std::mem::*; fn main() {{ {' '.join(lines)} }}"
    )
    run("rustc", "--edition=2021", "layouts.rs", cwd=tmp_path)
    claims = run(tmp_path / "layouts").splitlines()
    assert len(claims) > 100
    compiles(claims, prefix, tmp_path)


def test_its_enums_have_every_value_of_the_headers(prefix):
    headers = "".join(path.read_text() for path in prefix.glob("include/pytensor/*.h"))
    c_enums = [
        {name.replace("_", ""): value for name, value in re.findall(r"(PT_\w+) = (\d+)", body)}
        for body in re.findall(r"typedef enum \w+ \{([^}]*)\}", headers)
    ]
    for values in c_enums:
        values.pop("PTOK", None), values.pop("PTDTYPEINVALID", None)
    source = "".join(re.sub("//.*", "", path.read_text()) for path in CRATE.glob("src/*.rs"))
    enums = re.findall(r"pub enum (\w+) \{([^}]* = \d[^}]*)\}", source)
    assert sorted(name for name, _ in enums) == sorted(PREFIXES)
    for name, body in enums:
        start = PREFIXES[name].replace("_", "")
        variants = re.findall(r"(\w+) = (\d+)", body)
        assert {start + variant.upper(): value for variant, value in variants} in c_enums, name


def test_it_has_the_version_of_the_library_and_no_dependency():
    manifest = tomllib.loads((CRATE / "Cargo.toml").read_text())
    assert manifest["package"]["version"] == pt.__version__
    assert not [table for table in manifest if "dependencies" in table]


def test_its_tests_and_the_code_of_its_docs_pass(cargo):
    printed = cargo("test")
    assert len(re.findall(r"test result: ok\. [1-9]", printed)) >= 4
    assert "compile fail ... ok" in printed


def test_its_tensors_and_recipes_leak_nothing(cargo):
    built = cargo("test", "--no-run", "--message-format=json", "--test=tensors", "--test=recipes")
    programs = [json.loads(line).get("executable") for line in built.splitlines()]
    printed = [under_valgrind(program) for program in programs if program]
    assert ["test result: ok" in each for each in printed] == [True, True]


def test_it_is_formatted_documented_and_clean_to_clippy(cargo):
    cargo("fmt", "--check")
    cargo("clippy", "--all-targets")
    cargo("doc")
    assert (cargo.root / "target/doc/pytensor/struct.Binding.html").exists()


def test_a_recipe_printed_as_rust_gives_pythons_values(cargo):
    common = {"size": (4, 6), "scale": [0.1 + 0.2, -1e22, 1], "mean": 1e-7}
    recipes = [
        *(Recipe(**common, filter=word) for word in CHOICES["filter"]),
        *(Recipe(**common, fit=word, pad=(1, 2, 3)) for word in CHOICES["fit"]),
        Recipe(**common, fit="crop", short_side=7, crop_rounding="down", background=None),
        Recipe(**common, channels="BGR", background=(200, 100, 0)),
        Recipe(size=(6, 6), fit="pad", size_rule="sam", long_side=5, mean=1, zero_padding=True),
        Recipe(size_rule="detr-max", target_size=(5, 8), multiple_of=2, channels="BGRA", pad=9),
        Recipe(size=(4, None), channels="GREY", std=1 / 3),
    ]
    picture = np.random.default_rng(0).integers(256, size=(9, 11, 4), dtype="u1")
    calls = "".join(f"{{ {as_rust_source(asdict(each))} print(&RECIPE)?; }}" for each in recipes)
    example = cargo.root / "bindings/rust/examples/printed.rs"
    example.parent.mkdir()
    example.write_text(f"""//! Prints each input.
        use pytensor::*;
        fn print(options: &RecipeOptions) -> Result<()> {{
            let pixels = Tensor::from_vec::<u8>(vec!{picture.ravel().tolist()}, &[9, 11, 4], "")?;
            let frame = Frame::new(pixels, PixelFormat::ByChannels)?;
            let input = Recipe::new(options)?.apply(&frame, DType::Float32)?;
            println!("{{:?}}", input.to_vec::<f64>()?);
            Ok(())
        }}
        fn main() -> Result<()> {{ {calls} Ok(()) }}""")
    try:
        printed = cargo("run", "--example=printed").splitlines()
    finally:
        example.unlink()
    expected = [recipe.apply(picture).numpy().ravel().tolist() for recipe in recipes]
    assert [json.loads(line) for line in printed] == expected
