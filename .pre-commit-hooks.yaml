- id: crashkit-scan
  name: crashkit scan
  description: Check sources for JAX pitfalls, without running them.
  entry: crashkit scan
  language: python
  types_or: [python, jupyter]
  require_serial: true
