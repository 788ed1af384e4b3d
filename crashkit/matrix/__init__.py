"""The corpus of known crashes: its cases, the matrix that keeps them true, and the pytest plugin."""
