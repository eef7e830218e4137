"""Walks a formula's syntax tree, allowing only mathematics, and builds its graph."""

import ast
import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ulam import _core
from ulam.errors import InputError, did_you_mean
from ulam.language.complex import Complex, as_complex, lift_number
from ulam.language.functions import CONSTANTS, FUNCTIONS
from ulam.language.source import PlacedError, Source, normalised
from ulam.language.symbolic import Expr, known_integer, known_integers, known_values, lift, stack

# A loop's body is walked once for each pass, so this bounds the passes times the size of the body.
MAX_LOOP_WORK = 2_000_000

_IN_MODULES = CONSTANTS | {"tau": math.tau}
_OPERATORS: dict[type[ast.AST], Callable[[Expr, Expr], Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.BitAnd: FUNCTIONS["logical_and"],
    ast.BitOr: FUNCTIONS["logical_or"],
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
MODULES = frozenset(["math", "cmath", "np", "numpy", "linalg", "scipy", "special"])
_NOT_ALLOWED = "this is not part of the formula language"


class Formula:
    """Builds the expressions of one source. `names` holds the variables and parameters, symbolic or not."""

    def __init__(self, source: Source, graph: _core.Graph, names: Mapping[str, Any]) -> None:
        self.source, self.graph = source, graph
        self.names = {normalised(name): value for name, value in names.items()}
        self._passes = 1
        self._loop_work = 0

    def build(self, node: ast.expr | None = None, *, real: bool = True) -> Expr:
        """The value of `node`, or of the whole source. It may be Complex only if `real` is false."""
        node = node or self.source.tree
        try:
            value = self.value(node)
        except RecursionError:
            raise self.source.too_deep() from None
        if real and isinstance(value, Complex):
            raise self.source.error(node, "this is complex, and must be real; take real(...), imag(...) or abs(...)")
        return value

    def build_outputs(self) -> Expr | dict[str, Expr]:
        """The whole source, which may be complex, or a dict of named outputs."""
        if not isinstance(tree := self.source.tree, ast.Dict):
            return self.build(real=False)
        outputs: dict[str, Expr] = {}
        for key, value in zip(tree.keys, tree.values, strict=True):
            if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
                raise self.source.error(key or value, 'an output\'s name goes in quotes, as in {"a": x, "b": x^2}')
            if key.value in outputs:
                raise self.source.error(key, "two outputs have this name")
            outputs[key.value] = self.build(value, real=False)
        if not outputs:
            raise self.source.error(tree, "there are no outputs")
        return outputs

    def value(self, node: ast.expr) -> Expr:
        try:
            if (handler := getattr(self, "_" + type(node).__name__.lower(), None)) is None:
                raise InputError(_NOT_ALLOWED)
            value: Expr = handler(node)
            return value
        except PlacedError:
            raise
        except InputError as error:
            raise self.source.error(node, str(error)) from None

    def _constant(self, node: ast.Constant) -> Expr:
        if not isinstance(node.value, int | float | complex):
            raise InputError("this is not a number")
        return lift_number(self.graph, node.value + 0.0)

    def _dict(self, node: ast.Dict) -> Expr:
        raise InputError("named outputs in {braces} must be the whole of an integrand")

    def _name(self, node: ast.Name) -> Expr:
        name = self.source.name(node.id)
        if name in self.names:
            self.names[name] = value = lift_number(self.graph, self.names[name])
            return value
        if name in CONSTANTS:
            return lift(self.graph, CONSTANTS[name])
        if name in FUNCTIONS:
            raise InputError(f"{name} is a function; write {name}(...), or give a variable or parameter that name")
        raise InputError(f"{name!r} is not a variable, parameter or constant.{self._name_advice(name)}")

    def _name_advice(self, name: str) -> str:
        known = {*self.names, *CONSTANTS}
        for cut in range(1, min(len(name), 30)):
            head, tail = name[:cut], name[cut:]
            if head in known and tail in known:
                return f" Did you mean {head}*{tail}?"
            if isinstance(array := self.names.get(head), Expr) and array.ndim and tail.lstrip("_").isdecimal():
                return f" Did you mean {head}[{tail.lstrip('_')}]?"
        return did_you_mean(name, known) or f" The names are: {', '.join(list(self.names)[:20]) or 'none'}."

    def _attribute(self, node: ast.Attribute) -> Expr:
        if self._is_module(node.value) and (name := self.source.name(node.attr)) in _IN_MODULES:
            return lift(self.graph, _IN_MODULES[name])
        if node.attr == "T":
            return self.value(node.value).T
        if node.attr in ("real", "imag"):
            return FUNCTIONS[node.attr](self.value(node.value))
        raise InputError(_NOT_ALLOWED)

    def _is_module(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Attribute):
            return node.attr in MODULES and self._is_module(node.value)
        return isinstance(node, ast.Name) and node.id in MODULES

    def _unaryop(self, node: ast.UnaryOp) -> Expr:
        operand = self.value(node.operand)
        if isinstance(node.op, ast.Not):
            return operand == 0
        return -operand if isinstance(node.op, ast.USub) else operand

    def _binop(self, node: ast.BinOp) -> Expr:
        # A long sum is a tree as deep as it is long, so its left side is walked without recursion.
        chain = [node]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        total = self.value(chain[-1].left)
        for link in reversed(chain):
            if isinstance(link.op, ast.BitAnd | ast.BitOr) and not all(map(_is_condition, (link.left, link.right))):
                raise self.source.error(link, "& and | need each comparison in brackets; `and` and `or` do not")
            right = self.value(link.right)
            try:
                total = self._operate(link.op, total, right)
            except InputError as error:
                raise self.source.error(link, str(error)) from None
        return total

    def _operate(self, op: ast.operator, left: Expr, right: Expr) -> Expr:
        return _OPERATORS[type(op)](left, right)

    def _compare(self, node: ast.Compare) -> Expr:
        if any(type(op) not in _OPERATORS for op in node.ops):
            raise InputError(_NOT_ALLOWED)
        sides = [self.value(side) for side in (node.left, *node.comparators)]
        links = (_OPERATORS[type(op)](*sides[index : index + 2]) for index, op in enumerate(node.ops))
        return functools.reduce(operator.mul, links)

    def _boolop(self, node: ast.BoolOp) -> Expr:
        is_and = isinstance(node.op, ast.And)
        result = self.value(node.values[0])
        for operand in node.values[1:]:
            if _known_truth(result) is (not is_and):
                break
            other = self.value(operand)
            result = result.where(other, result) if is_and else result.where(result, other)
        return result

    def _ifexp(self, node: ast.IfExp) -> Expr:
        condition = self.value(node.test)
        # The side that is not taken may be invalid, as in `x[i + 1] if i < 3 else 0`.
        if (truth := _known_truth(condition)) is not None:
            return self.value(node.body if truth else node.orelse)
        return condition.where(self.value(node.body), self.value(node.orelse))

    def _call(self, node: ast.Call) -> Expr:
        function, name = self._function(node.func)
        arguments = [self.value(argument) for argument in node.args]
        keywords = {self.source.name(keyword.arg or "**"): self.value(keyword.value) for keyword in node.keywords}
        if self._is_over_passes(node, name):
            keywords["axis"] = lift(self.graph, 0)
        try:
            return function(*arguments, **keywords)
        except TypeError:
            import inspect

            signature = inspect.signature(function)
            try:
                signature.bind(*arguments, **keywords)
            except TypeError:
                parameters = [
                    parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()
                ]
                raise InputError(f"the arguments do not fit {name}{inspect.Signature(parameters)}") from None
            raise

    def _is_over_passes(self, node: ast.Call, name: str) -> bool:
        """As in Python, `sum(a[j] * x for j in ...)` adds arrays together, and does not add up their elements."""
        only = node.args[0] if len(node.args) == 1 and not node.keywords else None
        is_loop = isinstance(only, ast.GeneratorExp) or (
            isinstance(only, ast.ListComp) and isinstance(node.func, ast.Name)
        )
        return is_loop and name in ("sum", "prod", "mean", "min", "max", "logsumexp")

    def _function(self, node: ast.expr) -> tuple[Callable[..., Expr], str]:
        if isinstance(node, ast.Attribute) and self._is_module(node.value):
            name = self.source.name(node.attr)
            if ast.unparse(node.value) == "cmath" and name in FUNCTIONS:
                return lambda *operands: FUNCTIONS[name](*(as_complex(self.graph, z) for z in operands)), name
            # NumPy's remainder has the sign of the divisor, unlike that of math.
            if name == "remainder" and ast.unparse(node.value) != "math":
                name = "mod"
        elif isinstance(node, ast.Name):
            name = self.source.name(node.id)
        else:
            raise self.source.error(node, "only functions can be called, by their names, as in sum(x)")
        if name in FUNCTIONS:
            return FUNCTIONS[name], name
        if name in self.names or name in CONSTANTS:
            raise self.source.error(node, f"{name} is not a function; to multiply, write {name}*(...)")
        raise self.source.error(node, f"there is no function {name!r}.{did_you_mean(name, FUNCTIONS)}")

    def _subscript(self, node: ast.Subscript) -> Expr:
        if isinstance(node.value, ast.Name) and node.value.id in FUNCTIONS and node.value.id not in self.names:
            raise InputError(f"functions take round brackets, as in {node.value.id}(x)")
        array = self.value(node.value)
        if isinstance(node.slice, ast.Tuple):
            return array[tuple(map(self._index, node.slice.elts))]
        return array[self._index(node.slice)]

    def _index(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Slice):
            ends = (node.lower, node.upper, node.step)
            return slice(*(end and known_integer(self.value(end), "the end of a slice") for end in ends))
        if isinstance(node, ast.Name) and self.source.name(node.id) == "None":
            return None
        index = self.value(node)
        if _is_condition(node):
            return known_values(index, "a condition that picks elements") != 0
        return known_integers(index, "an index") if index.ndim else known_integer(index, "an index")

    def _list(self, node: ast.List | ast.Tuple) -> Expr:
        return self._stacked([self.value(item) for item in node.elts])

    _tuple = _list

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> Expr:
        outer_names, outer_passes = self.names, self._passes
        self.names = dict(outer_names)
        try:
            return self._stacked(list(self._loop(node.elt, node.generators)))
        finally:
            self.names, self._passes = outer_names, outer_passes

    _generatorexp = _listcomp

    def _loop(self, body: ast.expr, clauses: list[ast.comprehension]) -> Iterator[Expr]:
        clause, outer_passes = clauses[0], self._passes
        if not isinstance(clause.target, ast.Name):
            raise self.source.error(clause.target, "a loop takes one name, as in `for i in range(3)`")
        items = self.value(clause.iter)
        size = sum(isinstance(part, ast.expr) for tree in (body, *clause.ifs) for part in ast.walk(tree))
        self._loop_work += len(items) * size
        if max(self._loop_work, outer_passes * len(items) * size) > MAX_LOOP_WORK:
            raise InputError(f"the loops have over {MAX_LOOP_WORK:,} operations in all; use arrays, as in sum(a*x)")
        for item in items:
            self.names[self.source.name(clause.target.id)] = item
            self._passes = outer_passes * len(items)
            if all(map(self._passes_filter, clause.ifs)):
                yield from self._loop(body, clauses[1:]) if clauses[1:] else [self.value(body)]

    def _passes_filter(self, condition: ast.expr) -> bool:
        if (truth := _known_truth(self.value(condition))) is None:
            raise self.source.error(condition, "a loop's `if` cannot depend on a variable; write `a if c else 0`")
        return truth

    def _stacked(self, items: list[Expr]) -> Expr:
        return stack(items) if items else lift(self.graph, [])


def _known_truth(condition: Expr) -> bool | None:
    values = (condition != 0 if isinstance(condition, Complex) else condition).values
    return None if values is None or values.ndim else bool(values)


def _is_condition(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp | ast.UnaryOp):
        return isinstance(node.op, ast.BitAnd | ast.BitOr | ast.Not)
    return isinstance(node, ast.Compare | ast.BoolOp)


def build_formula(
    text: str, graph: _core.Graph, names: Mapping[str, Any], what: str = "the formula"
) -> Expr | dict[str, Expr]:
    """An array, real or Complex, or a dict of them."""
    return Formula(Source(text, what), graph, names).build_outputs()


def build_real(text: str, graph: _core.Graph, names: Mapping[str, Any], what: str = "the formula") -> Expr:
    """One real array. Anything else is an InputError that shows its place."""
    return Formula(Source(text, what), graph, names).build()
