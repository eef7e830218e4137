"""Runs a model's statements in order, and so builds its graph."""

import ast
import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.language.source import PlacedError
from ulam.language.symbolic import Expr, lift
from ulam.modeling import arrays, checks, missing
from ulam.modeling.arrays import Integers, Shape
from ulam.modeling.cells import UNSET, Cells, Key, flat_positions, picked_shape
from ulam.modeling.data import Data
from ulam.modeling.distributions import Distribution, Flat
from ulam.modeling.expressions import Call, ModelFormula
from ulam.modeling.indexing import key_of, pick
from ulam.modeling.loops import Loop
from ulam.modeling.scope import Scope
from ulam.modeling.structure import Block, Statement, Structure
from ulam.modeling.supports import Support
from ulam.modeling.syntax import Fragment, Line, parse, walk

# The most statements that may run one pass at a time.
MAX_UNROLLED = 20_000
_FEWEST_PASSES = 4
_UPDATES = {"+=": operator.add, "-=": operator.sub, "*=": operator.mul, "/=": operator.truediv}


class _Unroll(Exception):
    """A loop could not be run for all its passes at once, so the model must be built again."""


def build(text: str, data: Data, unseen: Mapping[str, Shape] | None = None) -> Structure:
    """`unseen` names observations that are absent from these data, and are only to be predicted."""
    return _built(text, data, unseen or {}, on_own_scales=False).structure


def build_on_own_scales(text: str, data: Data) -> tuple[Structure, Scope]:
    """The model as a function of its parameters' values, and the names that it ends with."""
    builder = _built(text, data, {}, on_own_scales=True)
    return builder.structure, builder.scope


def _built(text: str, data: Data, unseen: Mapping[str, Shape], *, on_own_scales: bool) -> "_Builder":
    lines = parse(text)
    failures: dict[Line, list[InputError]] = {}
    gaps: dict[str, Support] = {}
    while True:
        builder = _Builder(text, lines, data, failures, unseen)
        structure = builder.structure
        structure.is_on_own_scales = on_own_scales
        for name in {line.left.base_name or "" for line in walk(lines) if line.sign == "~"} & set(data.names):
            builder.scope.imputers[name] = functools.partial(missing.filled, structure, name, gaps.get(name))
        with contextlib.suppress(_Unroll):
            builder.run()
            if gaps.keys() == structure.missing.keys():
                return builder
            gaps = {name: missing.support(structure, name) for name in structure.missing}


@contextlib.contextmanager
def _placed(line: Line) -> Iterator[None]:
    try:
        yield
    except PlacedError:
        raise
    except InputError as error:
        raise line.error(str(error)) from None
    except RecursionError:
        raise line.right.too_deep() from None


class _Builder:
    def __init__(
        self,
        text: str,
        lines: list[Line],
        data: Data,
        failures: dict[Line, list[InputError]],
        unseen: Mapping[str, Shape],
    ) -> None:
        self.lines, self.unseen = lines, unseen
        # Why each loop could not run at once: as it stands, and then without its first pass, which is often special.
        self.failures = failures
        first_lines = {line.left.base_name or "": line.number for line in reversed(list(walk(lines)))}
        self.scope = Scope(data, first_lines, allows_missing="isnan" in text or "isfinite" in text)
        self.structure = Structure(self.scope.graph)
        # In the order of their first statements.
        self.parameters: dict[str, Line] = {}
        self.derived: dict[str, Line] = {}
        # The arrays that were made by zeros(n) or ones(n), and the pieces that those are in the pool.
        self.blanks: dict[str, int] = {}
        self.piecewise: list[tuple[Block, Integers]] = []
        self.depth = self.statements_run = 0
        # How many more times the statement in hand is to run.
        self.repeats = 1

    def run(self) -> Structure:
        self._run(self.lines)
        scope, structure = self.scope, self.structure
        for name, line in self.parameters.items():
            with _placed(line):
                structure.parameters[name] = self._final(name, may_have_gaps=False)
        for name, (block, _) in structure.missing.items():
            if block.name in scope:
                raise InputError(f"{block.name} is the name of the missing values of {name}; use another for your own.")
            structure.parameters[block.name] = block.value
        structure.derived = {
            name: self._final(name, may_have_gaps=True)
            for name in self.derived
            if name[0] != "_" and name not in self.parameters
        }
        orders = {name: np.argsort(scope.cells(name).slots.ravel()) for name in {b.name for b, _ in self.piecewise}}
        for block, slots in self.piecewise:
            order, final = orders[block.name], scope.cells(block.name).slots.ravel()
            block.places = order[np.minimum(np.searchsorted(final, slots, sorter=order), len(order) - 1)]
            if (final[block.places] != slots).any():
                raise self.parameters[block.name].error(
                    f"an element of {block.name} gets a distribution or a value twice"
                )
            if block.prior is not None:
                block.prior.places = block.places
        structure.warnings = checks.review(structure, scope.data, self.parameters)
        structure.warnings += [missing.note(structure, name) for name in structure.missing]
        return structure

    def _final(self, name: str, *, may_have_gaps: bool) -> Expr:
        value = self.scope.values[name]
        if isinstance(value, Expr):
            return value
        if not may_have_gaps and (gaps := value.slots == UNSET).any():
            raise InputError(f"{arrays.label(name, gaps.shape, int(gaps.argmax()))} is never given a distribution")
        return self.scope.pool.take(value.slots)

    def _run(self, lines: list[Line]) -> None:
        for line in lines:
            self.statements_run += 1
            with _placed(line):
                if line.sign == "for":
                    self._loop(line)
                elif line.sign == "~":
                    self._distribute(line)
                elif line.left.base_name == "target" and line.sign != "=" and "target" not in self.derived:
                    self._add_to_target(line)
                else:
                    self._assign(line)

    def _formula(self, source: Fragment) -> ModelFormula:
        return ModelFormula(source, self.scope)

    def _loop(self, line: Line) -> None:
        scope, name = self.scope, line.left.base_name or ""
        items = self._formula(line.right).build()
        if not items.ndim:
            raise InputError("a loop needs elements to go through, as in range(n)")
        if name in self.parameters or name in self.derived:
            raise InputError(f"{name} is already in use; give the loop's variable another name")
        outer, self.depth = scope.values.get(name), self.depth + 1
        failures = self.failures.setdefault(line, [])
        at_once = scope.loop is None and len(failures) < 2 and self._is_longest(line, len(items))
        singly = len(failures) if at_once else len(items)
        if self.statements_run + self.repeats * singly * len(line.body) > MAX_UNROLLED and not at_once:
            limit = f"these loops must run pass by pass, and take over {MAX_UNROLLED:,} statements; use arrays"
            raise failures[-1] if failures else InputError(limit)
        repeats = self.repeats
        for index in range(singly):
            scope.values[name], self.repeats = items[index], repeats * (singly - index)
            self._run(line.body)
        self.repeats = repeats
        if at_once:
            self._run_at_once(line, name, items[singly:])
        self.depth -= 1
        scope.values.pop(name, None)
        if outer is not None:
            scope.values[name] = outer

    def _is_longest(self, line: Line, passes: int) -> bool:
        """Of loops within each other, only one runs at once."""
        for inner in walk(line.body):
            with contextlib.suppress(InputError):
                if (
                    inner.sign == "for"
                    and len(self.failures.get(inner, ())) < 2
                    and len(self._formula(inner.right).build()) > passes
                ):
                    return False
        return passes >= _FEWEST_PASSES

    def _run_at_once(self, line: Line, name: str, items: Expr) -> None:
        scope, assigned = self.scope, set()
        for inner in walk(line.body):
            target = inner.left.base_name
            if target and inner.sign != "for" and (inner.sign != "~" or not self._is_observed(target)):
                assigned.add(target)
        assigned -= {name, *(inner.left.base_name for inner in walk(line.body) if inner.sign == "for")}
        scope.loop = loop = Loop(scope.pool, items, assigned)
        scope.values[name] = loop.item
        try:
            self._run(line.body)
            loop.settle()
            pending = [prepare() for prepare in loop.deferred]
        except InputError as error:
            self.failures[line].append(error)
            raise _Unroll from None
        scope.loop = None
        for finish in pending:
            finish()

    def _is_observed(self, name: str) -> bool:
        return name in self.unseen or self.scope.column(name) is not None

    def _for_all_passes(self, line: Line, prepare: Callable[[Loop | None], Callable[[], None]]) -> None:
        """`prepare` turns one pass into all of them, and returns what is then to be done."""

        def placed(finish: Callable[[], None]) -> None:
            with _placed(line):
                finish()

        if (loop := self.scope.loop) is None:
            prepare(None)()
        else:
            loop.deferred.append(lambda: functools.partial(placed, prepare(loop)))

    def _add_to_target(self, line: Line) -> None:
        if line.sign not in ("+=", "-=") or not isinstance(line.left.tree, ast.Name):
            raise InputError("target is the log density, and takes only += and -=")
        term = self._formula(line.right).build()

        def prepare(loop: Loop | None) -> Callable[[], None]:
            terms = term if loop is None else loop.stacked(term)
            statement = Statement(line, terms if line.sign == "+=" else -terms, normalised=False)
            return lambda: self.structure.likelihoods.append(statement)

        self._for_all_passes(line, prepare)

    def _assign(self, line: Line) -> None:
        scope, name = self.scope, line.left.base_name
        if name is None:
            raise line.left.error(line.left.tree, "left of = goes a name, or elements of one")
        is_whole = isinstance(line.left.tree, ast.Name)
        if name in self.parameters and (is_whole or all(block.name != name for block, _ in self.piecewise)):
            raise InputError(f"{name} is a parameter, from line {self.parameters[name].number}; use another name")
        if name == "target" and name not in scope:
            raise InputError("to add to the log density, write target += ...")
        if name in self.unseen:
            return
        formula = self._formula(line.right)
        value = formula.build()
        (scope.conditions.add if formula.is_condition(line.right.tree) else scope.conditions.discard)(name)
        if line.sign != "=":
            value = _UPDATES[line.sign](self._formula(line.left).build(), value)
        # What a loop assigns afresh in each pass has no one value to record.
        if not (is_whole and self.depth):
            self.derived.setdefault(name, line)
        if is_whole and scope.loop is None:
            scope.values[name] = value
            self.blanks.pop(name, None)
            if isinstance(tree := line.right.tree, ast.Call) and ast.unparse(tree.func).endswith(("zeros", "ones")):
                self.blanks[name] = int(scope.cells(name).slots.flat[0] >> 32)
            return
        key = self._key(line, name)
        cells = scope.room_for(name, key, value.shape)
        shape = picked_shape(key, cells.slots.shape)
        if not checks.broadcasts(value.shape, shape) or (is_whole and value.shape != shape):
            raise InputError(f"a value of shape {value.shape} cannot be put in a place of shape {shape}")
        value = value.broadcast(shape)
        if scope.loop is None:
            cells.slots.flat[flat_positions(key, cells.slots.shape, 1).ravel()] = scope.pool.add(value).ravel()
        else:
            scope.loop.write(cells, key, value)

    def _key(self, line: Line, name: str) -> Key:
        items = [item for items in self._formula(line.left).chained_items(line.left.tree) for item in items]
        shape = self.scope.cells(name).slots.shape if name in self.scope else None
        if (key := key_of(items, shape, self.scope.loop)) is None:
            raise InputError(f"these indices must be known; to use an open slice, first write {name} = zeros(n)")
        return key

    def _is_new(self, line: Line) -> bool:
        """Whether the left side of ~ is a parameter: a new name, or elements that have no value of their own yet."""
        scope, name = self.scope, line.left.base_name
        if name is None or name in self.unseen or name not in scope:
            return name is not None and name not in self.unseen
        value = scope.values.get(name)
        if isinstance(line.left.tree, ast.Name) or not (
            name in self.blanks or (isinstance(value, Cells) and value.grows)
        ):
            return False
        cells, key = scope.cells(name), self._key(line, name)
        if scope.loop is not None and scope.loop.has_assigned(cells):
            return False
        cells.make_room(key)
        slots = cells.slots.flat[flat_positions(key, cells.slots.shape, scope.loop.passes if scope.loop else 1).ravel()]
        return bool(((slots == UNSET) | (slots >> 32 == self.blanks.get(name, UNSET))).any())

    def _distribute(self, line: Line) -> None:
        call = self._formula(line.right).call(line.right.tree)
        name = line.left.base_name or ""
        if self._is_new(line):
            if not isinstance(line.left.tree, ast.Name):
                self._declare_elements(line, name, call)
            elif self.depth or name in self.parameters:
                raise InputError(f"{name} would get a distribution more than once; give it an index, as in {name}[i]")
            else:
                call.distribution.check()
                block = self.structure.add_block(name, _support(call, checks.value_shape(call)))
                self.scope.values[name] = block.value
                self._add_prior(line, block, call)
            self.parameters.setdefault(name, line)
        elif name in self.parameters and not self._is_flat(name):
            raise InputError(
                f"{name} already has a distribution, on line {self.parameters[name].number}; it cannot have one twice"
            )
        else:
            self._observe(line, call)

    def _is_flat(self, name: str) -> bool:
        """A name that is declared flat may be given its prior later, all at once or element by element."""
        return any(s.name == name and isinstance(s.distribution, Flat) for s in self.structure.priors)

    def _declare_elements(self, line: Line, name: str, call: Call) -> None:
        scope, key, shape = self.scope, self._key(line, name), checks.value_shape(call)
        cells = scope.room_for(name, key, shape)
        picked = picked_shape(key, cells.slots.shape)
        if not checks.broadcasts(shape, picked):
            raise InputError(f"the left side has the shape {picked}, but the distribution has {shape}")
        positions = flat_positions(key, cells.slots.shape, scope.loop.passes if scope.loop else 1).ravel()
        if len(np.unique(positions)) < len(positions):
            raise InputError(f"an element of {name} would get a distribution twice")
        if (loop := scope.loop) is None:
            call.distribution.check()
            block = self.structure.add_block(name, _support(call, picked))
            self.piecewise.append((block, scope.pool.add(block.value)))
            cells.slots.flat[positions] = self.piecewise[-1][1].ravel()
            self._add_prior(line, block, call)
            return
        if call.distribution.rank > 1:
            raise InputError("matrices are declared one at a time")
        made: list[Block] = []
        limits = call.distribution.limits()

        def make() -> Expr:
            lower, upper = (None if end is None else loop.aligned(end, len(picked)) for end in limits)
            made.append(self.structure.add_block(name, _support(call, (loop.passes, *picked), (lower, upper))))
            self.piecewise.append((made[0], slots))
            return made[0].value

        def prepare(_: Loop | None) -> Callable[[], None]:
            every = _for_loop(call, picked, loop)
            every.distribution.check()
            return lambda: self._add_prior(line, made[0], every)

        slots = loop.write_later(cells, key, [end for end in limits if end is not None], make)
        self._for_all_passes(line, prepare)

    def _add_prior(self, line: Line, block: Block, call: Call) -> None:
        value, distribution = block.value, call.distribution
        density, normalised = _log_density(call, value, distribution.log_density(value))
        block.prior = Statement(line, density, distribution, value, block.name, None, call.ordered, normalised)
        self.structure.priors.append(block.prior)

    def _observe(self, line: Line, call: Call) -> None:
        scope, left, name = self.scope, line.left, line.left.base_name or ""
        formula = self._formula(left)
        formula.takes_text = bool(name) and call.distribution.name in ("categorical", "ordered_logistic", "bernoulli")
        if left.names() & self.unseen.keys():
            self._leave_unseen(line, call)
            return
        value, places = formula.build(), None
        column = scope.column(name)
        if self.depth and column is not None and isinstance(left.tree, ast.Name):
            raise InputError(f"every pass would observe all of {name} again; give it an index, as in {name}[i]")
        if column is not None and isinstance(left.tree, ast.Subscript):
            places = lift(scope.graph, np.arange(column.values.size).reshape(column.values.shape))
            for items in formula.chained_items(left.tree):
                places = pick(places, items, scope.loop)
        value = checks.fitted(value, call, left.written)

        def prepare(loop: Loop | None) -> Callable[[], None]:
            every = call if loop is None else _for_loop(call, value.shape, loop)
            values = value if loop is None else loop.stacked(value)
            rows = None if places is None else (places if loop is None else loop.stacked(places)).values
            statement = Statement(line, values, every.distribution, values, name if column else left.written)
            statement.places = None if rows is None else rows.astype(np.int64).reshape(values.shape)
            if column is not None and name in self.structure.missing:
                known = column.values if statement.places is None else column.values.ravel()[statement.places]
                statement.gapped = known.reshape(values.shape)
            return lambda: self._add_observation(statement, every)

        self._for_all_passes(line, prepare)

    def _add_observation(self, statement: Statement, call: Call) -> None:
        value, distribution = statement.log_density, call.distribution
        distribution.check()
        checks.check_observed(statement, call, self.scope.data)
        density = distribution.log_density_anywhere(value)
        statement.log_density, statement.normalised = _log_density(call, value, density)
        statement.ordered = call.ordered
        left = statement.line.left
        others = left.names() - self.parameters.keys()
        is_prior = left.base_name in self.parameters or not any(name in self.scope for name in others)
        is_prior = is_prior and statement.data is None
        (self.structure.priors if is_prior else self.structure.likelihoods).append(statement)

    def _leave_unseen(self, line: Line, call: Call) -> None:
        """Records an observation that has no data, in the shape of its distribution."""
        name, shape = line.left.base_name, checks.value_shape(call)

        def prepare(loop: Loop | None) -> Callable[[], None]:
            every = call if loop is None else _for_loop(call, shape, loop)
            full = (loop.passes, *shape) if loop else shape or (() if self.depth else self.unseen.get(name or "", ()))
            value, zero = lift(self.scope.graph, np.zeros(full)), lift(self.scope.graph, 0.0)
            statement = Statement(line, zero, every.distribution, value, name or line.left.written, None, call.ordered)
            every.distribution.check()
            return lambda: self.structure.likelihoods.append(statement)

        self._for_all_passes(line, prepare)


def _for_loop(call: Call, shape: Shape, loop: Loop) -> Call:
    """The distribution of values of this shape, for all passes."""
    one = call.distribution
    ranks = [len(shape) - one.rank + rank for rank in one.ranks]
    return Call(one.with_arguments(list(map(loop.aligned, one.arguments, ranks))), None, call.ordered)


def _support(call: Call, shape: Shape, limits: tuple[Any, Any] | None = None) -> Support:
    distribution: Distribution = call.distribution
    if distribution.kind != "real":
        if call.ordered or (distribution.rank == 2 and len(shape) > 2):
            raise InputError(f"{distribution.name} cannot be ordered, nor give several matrices at once")
        return Support(distribution.kind, shape)
    lower, upper = limits or distribution.limits()
    checks.check_bounds([end for end in (lower, upper) if end is not None], shape, ordered=call.ordered)
    if distribution.discrete and (call.ordered or distribution.rank):
        raise InputError("a discrete parameter cannot be ordered, nor multinomial; is a column's name misspelt?")
    return Support("whole" if distribution.discrete else "ordered" if call.ordered else "real", shape, lower, upper)


def _log_density(call: Call, value: Expr, density: Expr) -> tuple[Expr, bool]:
    """The density of each value, and whether it is normalised."""
    distribution = call.distribution
    shape = value.shape[: value.ndim - distribution.rank]
    normalised = not isinstance(distribution, Flat)
    if call.ordered and normalised:
        # Like elements fall into each of their n! orders equally often.
        normalised = not distribution.rank and distribution.batch_shape[-1:] in ((), (1,))
        density = density + math.lgamma(shape[-1] + 1) / shape[-1] if normalised else density
    return density.broadcast(shape), normalised
