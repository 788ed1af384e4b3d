"""One recorded computation, ready to be searched."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Callable, Iterator, Sequence

import numpy as np
from jax._src import config

from . import reading
from .differences import Difference
from .graph import UncheckableError
from .judge import Judge, Runners
from .runners import Attempt, Runner
from .search import Found, Search

MAX_VALUES = 4 << 30
"""Bytes. The reference keeps the result of every operation."""


class MiscompileError(Exception):
    """The first line is what a signature is made of."""

    def __init__(self, names: Sequence[str], difference: Difference, runners: Sequence[str]) -> None:
        super().__init__(
            f"Wrong result from {', '.join(names)}\n{difference} ({runners[0]} against {runners[1]})"
        )


@contextlib.contextmanager
def comparing() -> Iterator[None]:
    """64-bit inputs stay so, and an overflow is a result like any other."""
    with config.enable_x64(True), np.errstate(all="ignore"):
        yield


class Recording:
    def __init__(
        self,
        text: str,
        job: dict[str, Any],
        runners: Sequence[str],
        helpers: list[Runner],
        note: Callable[[str], None] = lambda text: None,
        attempt: Attempt | None = None,
    ) -> None:
        self.text, self.graph = text, reading.read(text)
        if "mhlo.num_replicas = 1 " not in self.graph.attributes and "num_replicas" in self.graph.attributes:
            raise UncheckableError("it runs on several replicas")
        self.nodes = [each for node in self.graph.main.nodes for each in (node, *node.inner())]
        stored = (value for node in self.nodes if node.kind != "broadcast_in_dim" for value in node.results)
        if sum(each.size * each.dtype.itemsize for each in stored) > MAX_VALUES:
            raise UncheckableError(f"the results of its operations take more than {MAX_VALUES >> 30} GiB")
        self.judge = Judge(self.graph, Runners(runners, job, helpers, attempt))
        self.search = Search(self.judge, text, note)

    @classmethod
    def of(cls, folder: str, *args: Any, same_release: bool = True, **kwargs: Any) -> Recording:
        with open(os.path.join(folder, "target.json"), "rb") as file:
            job = json.load(file)
        job.update(options=os.path.join(folder, "options.pb"), same_release=same_release, dump=None)
        with open(os.path.join(folder, "module.mlir"), encoding="utf-8") as module:
            return cls(module.read(), job, *args, **kwargs)

    def examine(self, path: str, *, thorough: bool) -> Iterator[Found]:
        inputs = reading.load_inputs(path)
        wanted = [(each.shape, each.dtype) for each in self.graph.main.arguments]
        # Older releases pass each token as an empty array, which the recording does not have.
        tokens = len(wanted) - len(inputs)
        if tokens > 0 and all(each == ((0,), np.dtype(bool)) for each in wanted[:tokens]):
            inputs = [np.zeros(0, bool)] * tokens + inputs
        if [(each.shape, each.dtype) for each in inputs] != wanted:
            raise UncheckableError("its recorded inputs do not fit its parameters")
        return self.search.run(inputs, thorough=thorough)
