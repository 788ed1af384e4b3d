"""Runs beside the candidates of a source reduction: stops them early, and records what they do."""
