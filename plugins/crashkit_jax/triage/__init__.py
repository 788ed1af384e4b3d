"""Triage, the ladder and the compile probe. Advice alone needs none of them, so each is imported when called."""
