"""A few lines on why tests were skipped, in place of pytest's line for each place."""

import re
import textwrap
from collections import Counter

# As `support.lacking` words it.
_MISSING = re.compile(r"(?:the (?:package|program) )?'?(.+?)'? is not installed")


def summarise_skips(reports):
    """A line for each reason, with its count. All that lack a package or a tool share one."""
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in reports)
    lines, missing = [], Counter()
    for reason, count in reasons.most_common():
        if found := _MISSING.fullmatch(reason):
            missing[found[1]] += count
        else:
            lines.append(f"{count:5}  {reason}")
    if missing:
        names = ", ".join(f"{name} ({count})" for name, count in missing.most_common())
        text = f"{missing.total():5}  not installed, though `make dev` brings most: {names}"
        lines[:0] = textwrap.wrap(text, 100, subsequent_indent=" " * 7)
    return lines
