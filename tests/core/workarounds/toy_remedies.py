"""Runs crashkit with remedies for the toy compiler: those in `remedies.json`, by name.

Each is a list of changes, and a change has `variables`, or `replace`: a pair of texts for the sources.
Its `module` is what it would make of the module.
"""

import dataclasses
import json
from pathlib import Path

from crashkit import plugins
from crashkit.abilities.remedies import Change, Remedy
from crashkit.lab import Experiment


def remedies():
    def remedy(name, changes):
        return Remedy(
            name=name,
            summary=name,
            changes=lambda case: [change(case, **each) for each in changes],
            needs_program=False,
            is_last_resort=name == "last-resort",
        )

    def change(case, variables=None, replace=("", ""), module=None):
        old, new = (each.encode() for each in replace)
        files = {name: text.replace(old, new) for name, text in case.sources.items() if old and old in text}
        screen = module and Experiment(lambda request: replay_of(module, request))
        return Change(
            summary=f"Try {variables or replace[1]}", variables=variables or {}, files=files, screen=screen
        )

    def replay_of(module, request):
        (request.scratch / "changed.toy").write_text(module)
        return plugins.frontend("toy").plan_replay(
            dataclasses.replace(request, module=request.scratch / "changed.toy")
        )

    return [remedy(*each) for each in json.loads(Path("remedies.json").read_text()).items()]


def witness():
    return Path(__file__).parent / "toy_witness"


if __name__ == "__main__":
    import crashkit_toy

    from crashkit.analysis.workarounds import watch
    from crashkit.cli import main

    crashkit_toy.Toy.abilities = {"Remedies": "toy_remedies"}
    watch.GRACE_SECONDS = 0.5
    main()
