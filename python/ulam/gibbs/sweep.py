"""Gives every parameter an update: the user's, or else the best that can be found."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ulam.errors import InputError, did_you_mean
from ulam.gibbs import conjugate
from ulam.gibbs.callbacks import ExactDraw, Proposed
from ulam.gibbs.conditionals import Conditional, chosen_elements
from ulam.gibbs.kernel_blocks import can_have_a_kernel, kernel_update
from ulam.gibbs.plan import Proposal, Step, Update
from ulam.gibbs.sites import site_update
from ulam.gibbs.target import Target
from ulam.kernels import NUTS, Gibbs, Kernel, Metropolis, Slice
from ulam.kernels.standard import METHODS, choose_kernel
from ulam.modeling.arrays import Integers
from ulam.modeling.structure import Block
from ulam.modeling.syntax import Fragment

if TYPE_CHECKING:
    from ulam import Model

# Every block has programs and scratch space of its own.
MAX_BLOCKS = 2000
_MOST_WATCHED = 8


class Sweep:
    def __init__(self, model: "Model", kernel: Gibbs) -> None:
        self.target = target = Target(model, kernel.data)
        if len(target.blocks) > MAX_BLOCKS:
            raise InputError(f"Gibbs takes up to {MAX_BLOCKS:,} separate declarations of parameters. Use arrays.")
        self.conditionals: list[Conditional] = []
        self.called_back: list[str] = []
        given = [({key: self._chosen(key) for key in keys}, how) for keys, how in kernel.pairs]
        turns = Counter(name for chosen, _ in given for name in {name for name, _ in chosen.values()})
        left = [block for block in target.blocks if not _is_covered(target, block, [chosen for chosen, _ in given])]
        turns.update({block.name for block in left})
        self._shared = {name for name, count in turns.items() if count > 1}
        self.updates = [update for chosen, how in given for update in self._given(chosen, how)]
        self.updates += self._automatic(left, kernel.rest)
        outline = target.outline
        outline.blocks = [update.steps for update in self.updates]
        outline.is_random, outline.sweeps = kernel.scan == "random", kernel.sweeps
        outline.locations = [turn for turn, update in enumerate(self.updates) if update.description.endswith("normal")]
        for block in (block for block in target.blocks if block.free.size):
            ends = (block.coordinates.start, block.coordinates.stop - 1)
            outline.watched += np.linspace(*ends, min(block.free.size, _MOST_WATCHED)).round().astype(int).tolist()

    def _chosen(self, key: str) -> tuple[str, Integers]:
        parameters = self.target.model.parameters
        if (name := Fragment(key, 0, len(key)).base_name) not in parameters:
            hint = did_you_mean(name or key, parameters) or f" The parameters are {', '.join(parameters)}."
            raise InputError(f"Gibbs has a block for {key!r}, which is not a parameter.{hint}")
        return chosen_elements(self.target, key)

    def _given(self, chosen: dict[str, tuple[str, Integers]], how: Any) -> list[Update]:
        target, keys = self.target, list(chosen)
        if isinstance(how, str) and how not in METHODS:
            if len(keys) > 1:
                raise InputError(f"A conditional in text is for one name. For {', '.join(keys)}, give a function.")
            self.conditionals.append(how := Conditional(target, keys[0], how))
            if how.native is not None:
                return [
                    Update(keys, "given", [target.outline.draw(keys[0], how.places, how.native[0], *how.native[1])])
                ]
        if callable(how) or (isinstance(how, Metropolis) and how.propose is not None):
            self.called_back += keys
            callback = ExactDraw(target, chosen, how) if callable(how) else Proposed(target, chosen, how.propose)
            steps = [Step(keys[0], [], Proposal(callback))] * (1 if callable(how) else how.steps or 1)
            return [Update(keys, "given" if callable(how) else "metropolis", steps)]
        if parts := [key for key, (name, elements) in chosen.items() if elements.shape != target.model.layout[name]]:
            raise InputError(f"A kernel moves whole parameters, not {parts[0]}. Split the parameter in the model.")
        names = {name for name, _ in chosen.values()}
        blocks = [block for block in target.blocks if block.name in names]
        if how in ("auto", "gibbs"):
            return self._automatic(blocks, "slice")
        kernel: Kernel = choose_kernel(how, target.model)
        if isinstance(kernel, Slice) and all(block.support.kind == "whole" for block in blocks):
            return [site_update(target, block, may_enumerate=False) for block in blocks]
        return [self._by_kernel(blocks, kernel)]

    def _by_kernel(self, blocks: Sequence[Block], kernel: Kernel) -> Update:
        return kernel_update(self.target, blocks, kernel, is_shared=any(block.name in self._shared for block in blocks))

    def _automatic(self, blocks: Sequence[Block], rest: str) -> list[Update]:
        """Discrete parameters go last, so that the others first fit their random starts and leave no class empty."""
        target, updates, others = self.target, [], list(blocks)
        if target.is_text:
            groups = conjugate.normal_groups(target, blocks)
            updates = [conjugate.joint_normal(target, group) for group in groups]
            exact = {b: conjugate.exact_update(target, b) for b in blocks if not any(b in group for group in groups)}
            updates += [update for update in exact.values() if update is not None]
            others = [block for block, update in exact.items() if update is None]
        together = [block for block in others if can_have_a_kernel(target, block)]
        # One slice is as good as a trajectory for a single number, and far cheaper.
        if rest == "nuts" and sum(block.free.size for block in together) > 1:
            updates.append(self._by_kernel(together, NUTS()))
            others = [block for block in others if block not in together]
        for block in sorted(others, key=lambda block: block.support.kind == "whole"):
            by_site = target.is_text and block.support.kind in ("real", "ordered", "whole")
            updates.append(site_update(target, block) if by_site else self._by_kernel([block], Slice()))
        return updates


def _is_covered(target: Target, block: Block, given: list[dict[str, tuple[str, Integers]]]) -> bool:
    """Whether the user's blocks update all of it. One that cannot vary needs no update."""
    own = np.arange(block.value.size) if block.places is None else block.places
    picked = [elements.ravel() for chosen in given for name, elements in chosen.values() if name == block.name]
    return 0 in block.support.free_shape or (bool(picked) and bool(np.isin(own, np.concatenate(picked)).all()))
