"""Every input of an elementwise operator, streamed through a backend and graded."""

from tosavec.runner.sweep.loop import Sweeper
from tosavec.runner.sweep.subjects import subjects

__all__ = ["Sweeper", "subjects"]
