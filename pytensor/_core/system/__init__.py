"""All that differs between operating systems. No other module tests for one.

Both halves have the same names, and `posix` says what each must do.
"""

import sys

if sys.platform == "win32":
    from pytensor._core.system.windows import *  # noqa: F403
else:
    from pytensor._core.system.posix import *  # noqa: F403
