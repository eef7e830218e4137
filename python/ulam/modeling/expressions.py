"""Formulas as a model reads them: with its names, text columns, indices that follow a loop, and distributions."""

import ast
import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ulam.errors import InputError, did_you_mean
from ulam.language.formula import Formula, _is_condition
from ulam.language.functions import CONSTANTS, FUNCTIONS
from ulam.language.source import PlacedError
from ulam.language.symbolic import Expr, known_integer, known_values, lift
from ulam.modeling import arrays
from ulam.modeling.arrays import Floats, Shape
from ulam.modeling.cells import Cells
from ulam.modeling.data import Column, why_text
from ulam.modeling.distributions import Distribution, Flat, Mixture, Truncated, bind, family_named, find_family
from ulam.modeling.distributions.continuous import Uniform
from ulam.modeling.distributions.discrete import Categorical, Multinomial
from ulam.modeling.distributions.multivariate import Dirichlet, Lkj
from ulam.modeling.functions import MODEL_FUNCTIONS, distribution_function, shape_in
from ulam.modeling.indexing import FromTheEnd, Item, Mask, key_of, pick
from ulam.modeling.loops import Loop
from ulam.modeling.scope import Scope
from ulam.modeling.syntax import Fragment

_CHAINED = {"sum": "add", "prod": "multiply", "logsumexp": "logaddexp"}
_SUMMARIES = frozenset(["mean", "median", "var", "std", "sd", "min", "max", "levels", "codes"])
_LONGEST_UNROLLED = 32
_MAKES_UPRIGHT = re.compile(r"\b(None|reshape|transpose)\b|\.T\b")


@dataclass
class Call:
    """The right side of ~."""

    distribution: Distribution
    size: Shape | None
    ordered: bool


class ModelFormula(Formula):
    def __init__(self, source: Fragment, scope: Scope) -> None:
        super().__init__(source, scope.graph, {})
        self.scope, self._start, self._whole = scope, source.start, source.whole
        # Whether a column of text may stand for its codes here.
        self.takes_text = False

    @contextlib.contextmanager
    def _reading_text(self, allowed: bool) -> Iterator[None]:
        before, self.takes_text = self.takes_text, allowed
        try:
            yield
        finally:
            self.takes_text = before

    def _name(self, node: ast.Name) -> Expr:
        name, scope = self.source.name(node.id), self.scope
        if name in self.names:
            return super()._name(node)
        if name in scope:
            if (column := scope.column(name)) is not None and column.levels is not None and not self.takes_text:
                raise InputError(why_text(name, column))
            return scope.value(name)
        if name in CONSTANTS and name not in scope.first_lines:
            return lift(self.graph, CONSTANTS[name])
        raise scope.unknown(name, self.names)

    def _text_column(self, node: ast.expr) -> Column | None:
        while isinstance(node, ast.Subscript):
            node = node.value
        column = self.scope.column(self.source.name(node.id)) if isinstance(node, ast.Name) else None
        return column if column is not None and column.levels is not None else None

    def _compare(self, node: ast.Compare) -> Expr:
        sides = [node.left, *node.comparators]
        for subject, other in (sides, sides[::-1]) if len(sides) == 2 else ():
            if isinstance(other, ast.Constant) and isinstance(other.value, str):
                levels = (column := self._text_column(subject)) and column.levels
                if not levels or not isinstance(node.ops[0], ast.Eq | ast.NotEq):
                    raise InputError("text can only be compared with a column of text, by == or !=")
                if other.value not in levels:
                    raise InputError(f"that column never holds {other.value!r}.{did_you_mean(other.value, levels)}")
                with self._reading_text(True):
                    codes, code = self.value(subject), float(levels.index(other.value))
                return codes == code if isinstance(node.ops[0], ast.Eq) else codes != code
        return super()._compare(node)

    def _operate(self, op: ast.operator, left: Expr, right: Expr) -> Expr:
        result = super()._operate(op, left, right)
        if result.ndim == 2 and not isinstance(op, ast.MatMult):
            self._check_pairing([left.shape, right.shape])
        return result

    def _check_pairing(self, shapes: list[Shape]) -> None:
        """Refuses to pair every row of an (n, 1) with every element of an (n,), unless the text made it upright."""
        for n in (shape[0] for shape in shapes if len(shape) == 1 and shape[0] > 1 and (shape[0], 1) in shapes):
            name = self.scope.upright.get(n)
            if (n, n) not in shapes and not _MAKES_UPRIGHT.search(self.source.text if name else self._whole):
                raise InputError(
                    f"{name} has the shape ({n}, 1), so this is a matrix; write {name}[:, 0]"
                    if name
                    else f"the shapes ({n}, 1) and ({n},) make this a matrix; give a vector one length, as in size=3"
                )

    def _attribute(self, node: ast.Attribute) -> Expr:
        if node.attr == "shape":
            with self._reading_text(True):
                return MODEL_FUNCTIONS["shape"](self.value(node.value))
        if isinstance(node.value, ast.Name) and (dotted := f"{node.value.id}.{node.attr}") in self.scope:
            return self._name(ast.Name(dotted))
        return super()._attribute(node)

    def _function(self, node: ast.expr) -> tuple[Callable[..., Expr], str]:
        if isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and self._is_module(node.value)):
            name = self.source.name(node.id if isinstance(node, ast.Name) else node.attr)
            if (function := MODEL_FUNCTIONS.get(name) or distribution_function(name, self._check_pairing)) is not None:
                return function, name
            if name not in FUNCTIONS:
                if name in self.scope:
                    raise self.source.error(node, f"{name} is not a function; to multiply, write {name}*(...)")
                if find_family(name) is not None:
                    raise self.source.error(node, f"{name} is a distribution; use ~, or {name}_lpdf(x, ...)")
                for column in self.scope.data.names:
                    if re.match(rf"{re.escape(name)}\s*\(", column):
                        raise self.source.error(node, f"a name with brackets goes in backticks, as in `{column}`")
                hint = did_you_mean(name, [*FUNCTIONS, *MODEL_FUNCTIONS])
                raise self.source.error(node, f"there is no function {name!r}.{hint}")
        return super()._function(node)

    def _call(self, node: ast.Call) -> Expr:
        function, name = self._function(node.func)
        if name in _SUMMARIES and len(node.args) == 1:
            return self._summary(node, name)
        return self._applied(node, function, name)

    def _summary(self, node: ast.Call, name: str) -> Expr:
        """A summary of the data, as in `x - mean(x)`, is part of the model, and stays as it is for new data."""
        place, data = (self._start, node.col_offset), self.scope.data
        if (kept := data.summaries.get(place)) is not None and data.is_new:
            return self._codes(node, kept) if name == "codes" else lift(self.graph, kept)
        result = self._applied(node, *self._function(node.func))
        if not data.is_new:
            values = result.values
            if name == "codes":
                with self._reading_text(True):
                    values = np.unique(known_values(self.value(node.args[0]), "the argument of codes"))
            elif any(keyword.arg == "axis" and self.value(keyword.value).values != 0 for keyword in node.keywords):
                values = None
            # One that differs between the passes of a loop is about single rows.
            earlier = data.summaries.get(place, values)
            data.summaries[place] = values if earlier is values or _are_equal(earlier, values) else None
        return result

    def _codes(self, node: ast.Call, known: Floats) -> Expr:
        with self._reading_text(True):
            values = known_values(self.value(node.args[0]), "the argument of codes")
        if (unknown := np.setdiff1d(values, known)).size:
            raise InputError(f"the new data hold {unknown[0]:g}, which is not one of the model's groups")
        return lift(self.graph, np.searchsorted(known, values))

    def _applied(self, node: ast.Call, function: Callable[..., Expr], name: str) -> Expr:
        only = node.args[0] if len(node.args) == 1 else None
        if name == "levels" and only is not None and (column := self._text_column(only)) is not None:
            return lift(self.graph, len(column.levels or ()))
        if name == "concatenate" and isinstance(only, ast.List | ast.Tuple):
            return super()._call(ast.Call(node.func, only.elts, node.keywords))
        if name in _CHAINED and isinstance(only, ast.List | ast.GeneratorExp | ast.ListComp) and not node.keywords:
            # Kept apart, the items of a short list can each become one array over the passes of a loop.
            items = self.value(only)
            is_over_passes = self._is_over_passes(node, name)
            if (items.ndim == 1 or is_over_passes) and 0 < len(items) <= _LONGEST_UNROLLED:
                return functools.reduce(lambda total, item: total.apply(_CHAINED[name], item), items)
            return function(items, axis=lift(self.graph, 0)) if is_over_passes else function(items)
        with self._reading_text(name in ("len", "shape", "codes", "unique")):
            return super()._call(node)

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> Expr:
        clause, scope, names = node.generators[0], self.scope, self.names
        if scope.loop is None and len(node.generators) == 1 and not clause.ifs and isinstance(clause.target, ast.Name):
            items = self.value(clause.iter)
            if len(items) > _LONGEST_UNROLLED:
                scope.loop = loop = Loop(scope.pool, items, set())
                self.names = names | {self.source.name(clause.target.id): loop.item}
                try:
                    with contextlib.suppress(InputError):
                        return loop.stacked(self.value(node.elt))
                finally:
                    scope.loop, self.names = None, names
        return super()._listcomp(node)

    _generatorexp = _listcomp

    def _subscript(self, node: ast.Subscript) -> Expr:
        scope, loop = self.scope, self.scope.loop
        name = self.source.name(node.value.id) if isinstance(node.value, ast.Name) else ""
        items = self.index_items(node)
        if name not in self.names and (scope.is_assigned_in_loop(name) or isinstance(scope.values.get(name), Cells)):
            if name not in scope:
                raise scope.unknown(name, self.names)
            if (key := key_of(items, scope.cells(name).slots.shape, loop)) is not None:
                return scope.elements(name, key)
        return pick(self.value(node.value), items, loop)

    def index_items(self, node: ast.Subscript) -> list[Item]:
        with self._reading_text(True):
            return list(map(self._item, node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]))

    def chained_items(self, node: ast.expr) -> list[list[Item]]:
        """What is in each pair of brackets of `a[i][j]`."""
        return [*self.chained_items(node.value), self.index_items(node)] if isinstance(node, ast.Subscript) else []

    def _item(self, node: ast.expr) -> Item:
        if isinstance(node, ast.Slice):
            return slice(*(end and self.value(end) for end in (node.lower, node.upper, node.step)))
        if self._is_none(node):
            return None
        index = self.value(node)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and index.values is not None:
            return FromTheEnd(known_integer(index, "an index"))
        if index.ndim and self.is_condition(node):
            return Mask(known_values(index, "a condition that picks elements") != 0)
        return index

    def _is_none(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and self.source.name(node.id) == "None"

    def is_condition(self, node: ast.expr) -> bool:
        """Whether the expression holds truths, which are otherwise just 1 and 0."""
        if isinstance(node, ast.Subscript):
            return self.is_condition(node.value)
        if isinstance(node, ast.Call):
            return ast.unparse(node.func).rpartition(".")[2].startswith(("isnan", "isinf", "isfinite", "logical_"))
        if isinstance(node, ast.Name):
            column = self.scope.column(name := self.source.name(node.id))
            return name in self.scope.conditions if column is None else column.flags
        return _is_condition(node)

    def call(self, node: ast.expr) -> Call:
        """Reads a distribution, with its size and bounds."""
        try:
            if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
                raise InputError("a distribution goes here, as in normal(0, 1); for a formula, write = in place of ~")
            return self._distribution(node, self.source.name(node.func.id))
        except PlacedError:
            raise
        except InputError as error:
            raise self.source.error(node, str(error)) from None

    def _distribution(self, node: ast.Call, name: str) -> Call:
        family = family_named(name)
        build = self._shares if family in (Categorical, Multinomial) else self.build
        given = [keyword for keyword in node.keywords if not self._is_none(keyword.value)]
        keywords = {self.source.name(keyword.arg or "**"): build(keyword.value) for keyword in given}
        if "shape" in keywords and "shape" not in family.parameters:
            raise InputError("write size= in place of shape=")
        size = shape_in(keywords.pop("size")) if "size" in keywords else None
        ordered = "ordered" in keywords and known_integer(keywords.pop("ordered"), "ordered") != 0
        if issubclass(family, Uniform) and not node.args and "low" not in keywords:
            keywords = {{"lower": "low", "upper": "high"}.get(key, key): value for key, value in keywords.items()}
        is_bounded = "lower" in keywords or "upper" in keywords
        ends = (("lower", -math.inf), ("upper", math.inf)) if is_bounded or family is Flat else ()
        bounds = [lift(self.graph, keywords.pop(key, end)) for key, end in ends]
        if family is Flat:
            if node.args or keywords:
                raise InputError("flat takes only size=, lower=, upper= and ordered=")
            return Call(Flat(*bounds), size, ordered)
        if family is Mixture:
            distribution: Distribution = self._mixture(node, keywords)
        else:
            arguments = [build(argument) for argument in node.args]
            if family is Lkj and size is not None and len(arguments) + len(keywords) == 1:
                arguments, size = [lift(self.graph, size[-1]), *arguments], None
            if family is Dirichlet and len(arguments) == 1 and not arguments[0].ndim and size is not None:
                arguments, size = [arguments[0].broadcast(size[-1:])], size[:-1]
            distribution = bind(family, arguments, keywords)
            if len(distribution.event_shape) < distribution.rank:
                raise InputError(f"{name} takes a vector, or a number and size=")
        return Call(Truncated(distribution, *bounds) if is_bounded else distribution, size, ordered)

    def _shares(self, node: ast.expr) -> Expr:
        """In `[1 - w, w]` the items are the categories, even where each has a value for every row."""
        if isinstance(node, ast.List) and node.elts and not isinstance(node.elts[0], ast.List):
            return arrays.side_by_side([self.build(item) for item in node.elts])
        return self.build(node)

    def _mixture(self, node: ast.Call, keywords: dict[str, Expr]) -> Mixture:
        if len(node.args) < 2 or keywords:
            raise InputError("write mixture(weights, normal(means, sds)), or mixture(weights, first, second, ...)")
        listed = node.args[1].elts if isinstance(node.args[1], ast.List | ast.Tuple) else node.args[1:2]
        calls = [self.call(part) for part in (*listed, *node.args[2:])]
        if not calls or any(call.size or call.ordered for call in calls):
            raise InputError("size= and ordered= go on the mixture, which needs at least one component")
        return Mixture(self._shares(node.args[0]), [call.distribution for call in calls])


def _are_equal(first: Floats | None, second: Floats | None) -> bool:
    return first is not None and second is not None and np.array_equal(first, second)
