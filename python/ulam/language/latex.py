"""Typesets a formula's syntax tree as LaTeX."""

import ast
import re

from ulam.language.source import Source

# How tightly each form holds together.
_CHOICE, _LOGIC, _COMPARISON, _SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = range(8)

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega "
    "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_SYMBOLS = {name: f"\\{name}" for name in _GREEK.split()} | {"inf": r"\infty", "∞": r"\infty", "π": r"\pi"}
_ESCAPES = {mark: f"\\{mark}" for mark in "{}_#%&$"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
}
_INFIX: dict[type[ast.AST], tuple[str, int]] = {
    ast.Add: ("+", _SUM),
    ast.Sub: ("-", _SUM),
    ast.Mult: (r"\,", _PRODUCT),
    ast.MatMult: (r"\cdot", _PRODUCT),
    ast.Mod: (r"\bmod", _PRODUCT),
    ast.BitAnd: (r"\land", _LOGIC),
    ast.BitOr: (r"\lor", _LOGIC),
}
_RELATIONS = {ast.Lt: "<", ast.LtE: r"\le", ast.Gt: ">", ast.GtE: r"\ge", ast.Eq: "=", ast.NotEq: r"\ne"}
_FENCES = {
    "sqrt": (r"\sqrt{", "}"),
    "√": (r"\sqrt{", "}"),
    "cbrt": (r"\sqrt[3]{", "}"),
    "abs": (r"\left|", r"\right|"),
    "norm": (r"\left\|", r"\right\|"),
    "floor": (r"\left\lfloor ", r"\right\rfloor"),
    "ceil": (r"\left\lceil ", r"\right\rceil"),
}
_FUNCTIONS = {"gamma": r"\Gamma", "sum": r"\sum", "prod": r"\prod"}


def text_as_latex(text: str) -> str:
    return rf"\text{{{''.join(_ESCAPES.get(mark, mark) for mark in ' '.join(text.split()))}}}"


def name_as_latex(name: str) -> str:
    if name in _SYMBOLS or (len(name) == 1 and name.isalnum()):
        return _SYMBOLS.get(name, name)
    parts = re.fullmatch(r"([^\W\d_]+)(?:_([^\W_]+)|([0-9]+))", name)
    if parts and (parts[1] in _SYMBOLS or len(parts[1]) == 1):
        return f"{{{name_as_latex(parts[1])}_{{{parts[3] or name_as_latex(parts[2])}}}}}"
    return text_as_latex(name)


def _bracketed(text: str) -> str:
    return rf"\left({text}\right)"


class Typesetter:
    def __init__(self, source: Source) -> None:
        self._source = source

    def whole(self, *, as_factor: bool = False) -> str:
        try:
            return self._set(self._source.tree, _PRODUCT if as_factor else _CHOICE)
        except RecursionError:
            raise self._source.too_deep() from None

    def _set(self, node: ast.expr, least: int = _CHOICE) -> str:
        text, strength = self._form(node)
        return text if strength >= least else _bracketed(text)

    def _listed(self, nodes: list[ast.expr]) -> str:
        return r",\ ".join(map(self._set, nodes))

    def _form(self, node: ast.expr) -> tuple[str, int]:
        match node:
            case ast.Constant(value=str(text)):
                return text_as_latex(text), _ATOM
            case ast.Constant(value=complex() as number):
                return ("" if number.imag == 1 else f"{number.imag:.12g}") + r"\mathrm{i}", _PRODUCT
            case ast.Constant(value=float(number) | int(number)):
                digits, _, power = f"{number:.15g}".partition("e")
                return (rf"{digits} \times 10^{{{int(power)}}}", _PRODUCT) if power else (digits, _ATOM)
            case ast.Name(id=name):
                return name_as_latex(self._source.name(name)), _ATOM
            case ast.Attribute(value=value, attr="T" | "real" | "imag" as part):
                return rf"{self._set(value, _ATOM)}^{{\mathrm{{{part}}}}}", _POWER
            case ast.Attribute(attr=name):
                return name_as_latex(self._source.name(name)), _ATOM
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return rf"\lnot {self._set(operand, _ATOM)}", _LOGIC
            case ast.UnaryOp(op=sign, operand=operand):
                return "-" * isinstance(sign, ast.USub) + self._set(operand, _PRODUCT), _SUM
            case ast.BinOp():
                return self._binary(node)
            case ast.BoolOp(op=word, values=values):
                joint = r" \land " if isinstance(word, ast.And) else r" \lor "
                return joint.join(self._set(value, _COMPARISON) for value in values), _LOGIC
            case ast.Compare(left=left, ops=signs, comparators=others) if {*map(type, signs)} <= _RELATIONS.keys():
                pairs = zip(signs, others, strict=True)
                rest = "".join(f" {_RELATIONS[type(sign)]} {self._set(other, _SUM)}" for sign, other in pairs)
                return self._set(left, _SUM) + rest, _COMPARISON
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                cases = rf"{self._set(body)} & \text{{if }} {self._set(test)} \\ {{}}{self._set(otherwise)}"
                return rf"\begin{{cases}} {cases} & \text{{otherwise}} \end{{cases}}", _PRODUCT
            case ast.Call():
                return self._call(node)
            case ast.Subscript(value=value, slice=index):
                indices = self._listed(index.elts if isinstance(index, ast.Tuple) else [index])
                return f"{{{self._set(value, _ATOM)}}}_{{{indices}}}", _ATOM
            case ast.Slice(lower=lower, upper=upper, step=step):
                return "{:}".join(
                    self._set(end) if end else "" for end in [lower, upper, step][: 2 + bool(step)]
                ), _ATOM
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return rf"\left[{self._listed(items)}\right]", _ATOM
            case ast.Dict(values=items):
                return rf"\left\{{{self._listed(items)}\right\}}", _ATOM
            case ast.ListComp(elt=item, generators=loops) | ast.GeneratorExp(elt=item, generators=loops):
                return rf"\left[{self._set(item)}\right]_{{{', '.join(map(self._loop, loops))}}}", _POWER
        raise self._source.error(node, "this is not part of the formula language")

    def _binary(self, node: ast.BinOp) -> tuple[str, int]:
        if isinstance(node.op, ast.Pow):
            return f"{{{self._set(node.left, _ATOM)}}}^{{{self._set(node.right)}}}", _POWER
        if isinstance(node.op, ast.Div | ast.FloorDiv):
            above = self._set(node.left)
            fraction = rf"\frac{{{above}}}{{{self._set(node.right)}}}"
            return (fraction if isinstance(node.op, ast.Div) else rf"\left\lfloor{fraction}\right\rfloor"), _SIGNED
        if type(node.op) not in _INFIX:
            raise self._source.error(node, "this is not part of the formula language")
        sign, strength = _INFIX[type(node.op)]
        # A leading minus needs no brackets: -a b.
        is_signed = isinstance(node.left, ast.UnaryOp) and isinstance(node.op, ast.Mult)
        left = self._set(node.left, _SUM if is_signed else strength)
        right = self._set(node.right, strength + (not isinstance(node.op, ast.Mult)))
        if isinstance(node.op, ast.Mult) and re.match(r"\{*(\d|\\frac)", right):
            sign = r"\cdot"
        return f"{left} {sign} {right}", _SUM if is_signed else strength

    def _call(self, node: ast.Call) -> tuple[str, int]:
        if not isinstance(node.func, ast.Name | ast.Attribute):
            raise self._source.error(node, "only functions can be called, by their names, as in sum(x)")
        name = self._source.name(node.func.id if isinstance(node.func, ast.Name) else node.func.attr)
        match node.args:
            case [ast.GeneratorExp(elt=term, generators=loops)] if name in ("sum", "prod"):
                signs = "".join(f"{_FUNCTIONS[name]}_{{{self._loop(loop)}}}" for loop in loops)
                return f"{signs} {self._set(term, _PRODUCT)}", _SUM
            case [only] if name in _FENCES and not node.keywords:
                return self._set(only).join(_FENCES[name]), _ATOM
        options = [f"{text_as_latex(word.arg or '')} = {self._set(word.value)}" for word in node.keywords]
        arguments = r",\ ".join([*map(self._set, node.args), *options])
        return _FUNCTIONS.get(name, text_as_latex(name)) + r"\!" + _bracketed(arguments), _ATOM

    def _loop(self, loop: ast.comprehension) -> str:
        counter = self._set(loop.target)
        match loop.iter:
            case ast.Call(func=ast.Name(id="range"), args=[*start, end]) if len(start) < 2:
                span = rf"{self._set(start[0]) if start else 0} \le {counter} < {self._set(end)}"
            case items:
                span = rf"{counter} \in {self._set(items)}"
        return r",\ ".join([span, *map(self._set, loop.ifs)])
