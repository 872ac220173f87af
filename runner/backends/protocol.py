"""What a backend is: anything that runs a test's graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # `tosavec --help` reaches this module, and should not wait for NumPy
    from numpy.typing import ArrayLike

    from tosavec.schemas.testcase import Test


class Rejected(Exception):
    """The implementation refuses the graph as illegal."""


class Crashed(Exception):
    """The implementation gave no answer."""


class Backend(Protocol):
    def run(self, test: Test) -> Sequence[ArrayLike]:
        """The outputs in `ofm_name` order. Raises Rejected or Unsupported; all else is an error."""
