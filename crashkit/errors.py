"""What crashkit raises and warns about."""


class CrashkitError(Exception):
    """A wrong call or unusable input. The text says what happened, to what, and what to do next."""


class UntrustedBundleError(CrashkitError):
    """The step would run code, or install packages, that a bundle from another machine names."""


class CrashkitWarning(UserWarning):
    """Something was left out, such as a broken plugin, and the work went on without it."""
