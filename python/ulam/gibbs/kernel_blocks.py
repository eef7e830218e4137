"""Any other kernel as the update of a block, on unconstrained coordinates of its own."""

import dataclasses
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.gibbs import algebra
from ulam.gibbs.plan import DensityNodes, KernelStep, Step, Update
from ulam.gibbs.target import Target, moving_bounds, places_of
from ulam.kernels import NUTS, Ensemble, Kernel, Metropolis, Slice
from ulam.language.symbolic import Expr, lift
from ulam.modeling.structure import Block


def kernel_update(target: Target, blocks: Sequence[Block], kernel: Kernel, *, is_shared: bool = False) -> Update:
    """`is_shared` says that other updates change these parameters too."""
    names = list(dict.fromkeys(block.name for block in blocks))
    name, values = " and ".join(names), np.concatenate([places_of(block) for block in blocks]).tolist()
    if not isinstance(kernel, NUTS | Metropolis | Slice | Ensemble):
        raise InputError(f"{type(kernel).__name__} cannot update a block, as it is asked to for {name}.")
    if whole := [block.name for block in blocks if block.support.kind == "whole"]:
        raise InputError(f"{whole[0]} is discrete, so {type(kernel).__name__} cannot move it. Leave it to Gibbs.")
    description = kernel.name_for(target.model)
    if not target.is_text:
        step = KernelStep(0, _method(target, kernel, len(values)), values, [])
        return Update(names, description, [Step(name, values, step)])
    outline, steps = target.outline, []
    places: list[int] = []
    replaced: dict[int, Expr] = {}
    frees: list[Expr] = []
    jacobians: list[Expr] = []
    for block in blocks:
        free, own = outline.extend_state(block.support.free_shape)
        target.copies.append((own, target.model.structure.blocks[target.blocks.index(block)].coordinates))
        if is_shared or moving_bounds(block):
            steps.append(outline.draw(block.name, own, "known", _unconstrained(target, block)))
        ends = {side: getattr(block.support, side) for side in ("lower", "upper")}
        ends = {side: algebra.substitute([end], replaced)[0] for side, end in ends.items() if isinstance(end, Expr)}
        replaced[block.value.node], parts = dataclasses.replace(block.support, **ends).constrain(free)
        frees, places, jacobians = [*frees, free], places + own, jacobians + parts
    terms = algebra.substitute(target.terms(blocks), replaced) + jacobians
    outline.densities.append(DensityNodes(*([x.node for x in part] for part in (terms, replaced.values(), frees))))
    step = KernelStep(len(outline.densities) - 1, _method(target, kernel, len(places)), [*range(len(places))], values)
    return Update(names, description, [*steps, Step(name, places, step)])


def can_have_a_kernel(target: Target, block: Block) -> bool:
    is_plain = block.support.kind == "real" and not target.bounds_itself(block)
    return is_plain or (block.support.kind != "whole" and not moving_bounds(block))


def _method(target: Target, kernel: Any, dimension: int) -> _core.Method:
    if not isinstance(kernel, NUTS) and kernel.steps is None:
        # Left to choose, it would take the slowness of the whole sweep for its own.
        kernel = dataclasses.replace(kernel, steps=1 if isinstance(kernel, Slice) else 2 * dimension)
    density = SimpleNamespace(dimension=dimension, has_gradient=target.is_text or target.model.density.has_gradient)
    method: _core.Method = kernel.build(
        SimpleNamespace(density=density, why_not_compiled=target.model.why_not_compiled)
    )
    return method


def _unconstrained(target: Target, block: Block) -> Expr:
    x, support = block.value, block.support
    if support.kind != "real" or target.bounds_itself(block):
        raise InputError(f"A kernel can move {block.name} only if no other block does, and its bounds are fixed.")
    above, below = (
        None if end is None else abs(x - lift(x.graph, end)).apply("maximum", 1e-300).apply("log")
        for end in (support.lower, support.upper)
    )
    if above is None:
        return x if below is None else below
    return above if below is None else above - below
