"""From a compiler crash to a workaround and a report. The names here are the whole Python API.

They are imported on first use, so that `crashkit --help` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from crashkit.version import __version__ as __version__

if TYPE_CHECKING:
    from crashkit.abilities.triage import Compiles as Compiles
    from crashkit.abilities.triage import Family as Family
    from crashkit.abilities.triage import Finding as Finding
    from crashkit.abilities.triage import Ladder as Ladder
    from crashkit.abilities.triage import Switch as Switch
    from crashkit.abilities.triage import Triage as Triage
    from crashkit.analysis.bisection import Bisection as Bisection
    from crashkit.analysis.blame import Blame as Blame
    from crashkit.analysis.group import Grouping as Grouping
    from crashkit.analysis.replay import Replay as Replay
    from crashkit.analysis.workarounds import Attempt as Attempt
    from crashkit.analysis.workarounds import Workaround as Workaround
    from crashkit.analysis.workarounds import Workarounds as Workarounds
    from crashkit.api import bisect as bisect
    from crashkit.api import blame as blame
    from crashkit.api import bundles as bundles
    from crashkit.api import capture as capture
    from crashkit.api import known as known
    from crashkit.api import load as load
    from crashkit.api import reduce_ir as reduce_ir
    from crashkit.api import replay as replay
    from crashkit.api.checks import doctor as doctor
    from crashkit.api.checks import scan as scan
    from crashkit.api.investigation import Investigation as Investigation
    from crashkit.api.investigation import investigate as investigate
    from crashkit.api.isolation import isolate as isolate
    from crashkit.api.reports import fault as fault
    from crashkit.api.reports import write_report as write_report
    from crashkit.api.source import reduce_source as reduce_source
    from crashkit.api.triaging import compiles as compiles
    from crashkit.api.triaging import ladder as ladder
    from crashkit.api.triaging import triage as triage
    from crashkit.api.workarounds import workaround as workaround
    from crashkit.bundle import Bundle as Bundle
    from crashkit.capturing.capture import Capture as Capture
    from crashkit.capturing.from_log import Imported as Imported
    from crashkit.crash import Cause as Cause
    from crashkit.crash import Crash as Crash
    from crashkit.crash import DeviceTarget as DeviceTarget
    from crashkit.crash import Failure as Failure
    from crashkit.crash import Kind as Kind
    from crashkit.crash import Location as Location
    from crashkit.crash import Phase as Phase
    from crashkit.crash import Verdict as Verdict
    from crashkit.crash import json_schema as json_schema
    from crashkit.diagnostics.doctor.checkup import Checkup as Checkup
    from crashkit.diagnostics.isolation import Isolation as Isolation
    from crashkit.diagnostics.scan.scanning import Scan as Scan
    from crashkit.dump_reader import Dump as Dump
    from crashkit.dump_reader import DumpedModule as DumpedModule
    from crashkit.dump_reader import DumpReader as DumpReader
    from crashkit.errors import CrashkitError as CrashkitError
    from crashkit.errors import CrashkitWarning as CrashkitWarning
    from crashkit.errors import UntrustedBundleError as UntrustedBundleError
    from crashkit.existing import capture_dump as capture_dump
    from crashkit.existing import capture_log as capture_log
    from crashkit.existing import group as group
    from crashkit.frontend import Frontend as Frontend
    from crashkit.frontend import ModuleReplay as ModuleReplay
    from crashkit.frontend import NoReplay as NoReplay
    from crashkit.frontend import Replayer as Replayer
    from crashkit.frontend import ReplayRequest as ReplayRequest
    from crashkit.hookspecs import hookimpl as hookimpl
    from crashkit.language import Language as Language
    from crashkit.language import Releases as Releases
    from crashkit.logs.rules import Clue as Clue
    from crashkit.logs.rules import LogRule as LogRule
    from crashkit.logs.rules import Role as Role
    from crashkit.logs.rules import rule as rule
    from crashkit.matrix.known import Known as Known
    from crashkit.reduce.ir import Reduction as Reduction
    from crashkit.reduce.source import SourceReduction as SourceReduction
    from crashkit.report.fault import Fault as Fault
    from crashkit.report.result import Report as Report
    from crashkit.run.plan import Confinement as Confinement
    from crashkit.run.plan import RunPlan as RunPlan

_EXPORTS = {
    "analysis.blame": ("Blame",),
    "reduce.ir": ("Reduction",),
    "api": ("blame", "reduce_ir", "capture", "load", "bundles", "replay", "bisect", "known"),
    "api.investigation": ("investigate", "Investigation"),
    "api.source": ("reduce_source",),
    "reduce.source": ("SourceReduction",),
    "api.workarounds": ("workaround",),
    "analysis.workarounds": ("Attempt", "Workaround", "Workarounds"),
    "api.reports": ("write_report", "fault"),
    "report.result": ("Report",),
    "report.fault": ("Fault",),
    "api.isolation": ("isolate",),
    "diagnostics.isolation": ("Isolation",),
    "api.triaging": ("triage", "ladder", "compiles"),
    "abilities.triage": ("Triage", "Finding", "Family", "Switch", "Ladder", "Compiles"),
    "api.checks": ("scan", "doctor"),
    "diagnostics.scan.scanning": ("Scan",),
    "diagnostics.doctor.checkup": ("Checkup",),
    "existing": ("capture_log", "capture_dump", "group"),
    "capturing.from_log": ("Imported",),
    "analysis.group": ("Grouping",),
    "analysis.bisection": ("Bisection",),
    "matrix.known": ("Known",),
    "capturing.capture": ("Capture",),
    "analysis.replay": ("Replay",),
    "bundle": ("Bundle",),
    "crash": (
        "Cause",
        "Crash",
        "DeviceTarget",
        "Failure",
        "Kind",
        "Location",
        "Phase",
        "Verdict",
        "json_schema",
    ),
    "errors": ("CrashkitError", "CrashkitWarning", "UntrustedBundleError"),
    # For plugins.
    "hookspecs": ("hookimpl",),
    "frontend": ("Frontend", "Replayer", "ReplayRequest", "ModuleReplay", "NoReplay"),
    "language": ("Language", "Releases"),
    "dump_reader": ("DumpReader", "Dump", "DumpedModule"),
    "logs.rules": ("Clue", "LogRule", "Role", "rule"),
    "run.plan": ("RunPlan", "Confinement"),
}

if not TYPE_CHECKING:
    __all__ = ["__version__", *(name for names in _EXPORTS.values() for name in names)]

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"crashkit.{module}"), name)
        raise AttributeError(f"module 'crashkit' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
