"""Questions about a bundle that are answered by running something."""
