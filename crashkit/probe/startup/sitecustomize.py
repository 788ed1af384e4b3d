"""Starts the probe in each Python that inherits crashkit's PYTHONPATH, then steps aside."""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]

if sys.version_info >= (3, 8) and "CRASHKIT_JOURNAL" in os.environ and "crashkit_probe" not in sys.modules:
    from importlib.machinery import ModuleSpec, SourceFileLoader

    _package = os.path.dirname(_here)
    _loader = SourceFileLoader("crashkit_probe", os.path.join(_package, "__init__.py"))
    _probe = sys.modules["crashkit_probe"] = type(sys)("crashkit_probe")
    _probe.__spec__ = ModuleSpec("crashkit_probe", _loader, is_package=True)
    _probe.__path__ = [_package]
    _loader.exec_module(_probe)
    _probe.Probe.start(os.environ["CRASHKIT_JOURNAL"])

# This file hides the system's or the user's own sitecustomize, which must still run.
if __name__ == "sitecustomize":
    _this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        sys.modules[__name__] = _this
        if getattr(error, "name", __name__) != __name__:
            raise
