"""Arm's reference model, from the tosa-tools package."""

from collections.abc import Sequence

from tosavec.lowering.arm import ENVIRONMENT, arm_program
from tosavec.runner.backends.command import Command
from tosavec.schemas.spec import LEVEL_NONE
from tosavec.schemas.suite.testcase import Test


class ReferenceModel(Command):
    def __init__(self) -> None:
        words = ["--test_desc", "{desc}", "--output_dir", "{out}"]
        super().__init__([arm_program("tosa_reference_model"), *words], ENVIRONMENT)

    def words_for(self, test: Test) -> Sequence[str]:
        level = "NONE" if test.graph.spec.level == LEVEL_NONE else "EIGHTK"
        return [*self.words, "--tosa_level", level]
