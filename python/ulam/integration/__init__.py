"""Integration: posing an integral for the core, and reading its result."""
