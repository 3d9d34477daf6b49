"""Reading the manual's pages."""

import re

from tests.support import ROOT

README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """The language and the code of each fenced block."""
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(kind, re.sub(f"(?m)^{indent}", "", code)) for indent, kind, code in found]
