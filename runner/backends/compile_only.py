"""Any backend as one that only accepts or refuses."""

from dataclasses import dataclass

from tosavec.runner.backends.protocol import Backend, Closing, Compiler, CompilingBackend
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.suite.testcase import Test


@dataclass
class CompileOnly:
    backend: Backend | Compiler

    def run(self, test: Test) -> list[Array]:
        """As little of a run as the backend offers."""
        if isinstance(self.backend, Compiler):
            self.backend.compile(test)
        elif isinstance(self.backend, CompilingBackend):
            self.backend.compile_once(test)
        else:
            self.backend.run(test)
        return []

    def run_invocations(self, test: Test) -> list[Array]:
        return self.run(test)

    def close(self) -> None:
        if isinstance(self.backend, Closing):
            self.backend.close()
