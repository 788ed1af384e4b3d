"""juliacall as most people have it, with a project that juliapkg manages, in a confined run."""

import json
import os
import shutil

import offline_juliacall
from crashkit.run.plan import Confinement, RunPlan
from crashkit.run.supervisor import run_detached
from crashkit_julia import launch
from support import julia_of, write


def test_juliacall_starts_without_writing_to_its_project(tmp_path):
    known = offline_juliacall.variables(julia_of("julia-1.10.4"))
    project = shutil.copytree(known["PYTHON_JULIACALL_PROJECT"], tmp_path / "julia_env")
    packages = os.path.normpath(f"{known['PYTHON_JULIACALL_PROJECT']}/../packages")
    manifest = project / "Manifest.toml"
    manifest.write_text(manifest.read_text().replace("../packages", packages))
    write(project / "pyjuliapkg" / "meta.json", json.dumps({"executable": known["PYTHON_JULIACALL_EXE"]}))
    (scratch := tmp_path / "scratch").mkdir()
    plan = RunPlan(
        command=(
            str(offline_juliacall.python()),
            "-c",
            "from juliacall import Main; print(Main.seval('6 * 7'))",
        ),
        variables={"PYTHON_JULIAPKG_PROJECT": str(project), "JULIA_DEPOT_PATH": known["JULIA_DEPOT_PATH"]},
        confinement=Confinement(scratch),
    )
    outcome = run_detached(launch.instrument(plan, scratch, ()), scratch)
    assert outcome.logs[0].read_text() == "42\n"
    assert sorted(os.listdir(project)) == ["Manifest.toml", "Project.toml", "pyjuliapkg"]
