"""From what a run left behind, its journals and its logs, to a diagnosis."""
