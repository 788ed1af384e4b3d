"""Makes a failing input smaller: one engine, and passes for each kind of input."""
