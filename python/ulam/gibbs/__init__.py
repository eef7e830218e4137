"""Turns a model and a `Gibbs` kernel into the plan of a sweep. It runs once; the sweeps themselves run in the core."""
