"""The front end: symbolic arrays, the functions on them, and the formula language."""
