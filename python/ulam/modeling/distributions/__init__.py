"""The table of distributions, and how a call in a model's text picks one and gives it its arguments."""

from collections.abc import Mapping, Sequence

from ulam.errors import InputError, did_you_mean
from ulam.language.symbolic import Expr, lift
from ulam.modeling.distributions.base import Distribution
from ulam.modeling.distributions.compound import Flat, Mixture, Truncated
from ulam.modeling.distributions.continuous import CONTINUOUS
from ulam.modeling.distributions.discrete import DISCRETE
from ulam.modeling.distributions.multivariate import MULTIVARIATE, MultivariateNormal

__all__ = ["FAMILIES", "Distribution", "Flat", "Mixture", "Truncated", "bind", "family_named", "find_family"]

FAMILIES: list[type[Distribution]] = [*CONTINUOUS, *DISCRETE, *MULTIVARIATE, Mixture, Flat]

_BY_KEY = {name.replace("_", ""): family for family in FAMILIES for name in family.names}
_ADVICE = {
    "bernoullilogit": "write bernoulli(logit=...)",
    "binomiallogit": "write binomial(n, logit=...)",
    "categoricallogit": "write categorical(logit=...)",
    "poissonlog": "write poisson(log_rate=...)",
    "truncatednormal": "write normal(mean, sd, lower=..., upper=...)",
    "halfflat": "write flat(lower=0)",
    "multinormalcholesky": "write multivariate_normal(mean, cholesky=...)",
    "lkjcorrcholesky": "write R ~ lkj(dimension, eta), and then L = cholesky(R)",
    "lkjcholesky": "write R ~ lkj(dimension, eta), and then L = cholesky(R)",
    "chisquared": "write gamma(df/2, 1/2)",
    "zeroinflatedpoisson": "write mixture([p, 1 - p], poisson(0), poisson(rate))",
}


def find_family(name: str) -> type[Distribution] | None:
    """Capitals and underscores do not matter, so HalfNormal is half_normal."""
    return _BY_KEY.get(name.lower().replace("_", ""))


def family_named(name: str) -> type[Distribution]:
    if (family := find_family(name)) is not None:
        return family
    if advice := _ADVICE.get(name.lower().replace("_", "")):
        raise InputError(f"there is no distribution {name!r}; {advice}")
    names = [family.names[0] for family in FAMILIES]
    hint = did_you_mean(name, names) or f" The distributions are: {', '.join(sorted(names))}."
    raise InputError(f"there is no distribution {name!r}.{hint}")


def bind(family: type[Distribution], positional: Sequence[Expr], keywords: Mapping[str, Expr]) -> Distribution:
    names = list(family.parameters)
    usage = f"{family.names[0]}({', '.join(names)})"
    if len(positional) > len(names):
        raise InputError(f"there are too many arguments for {usage}")
    given = dict(zip(names, positional, strict=False))
    factorised = False
    for keyword, value in keywords.items():
        name, convert = family.keywords.get(keyword, (keyword, None))
        if family is MultivariateNormal and keyword in ("cholesky", "chol", "scale_tril"):
            name, factorised = "cov", True
        if name not in names:
            known = [*names, *family.keywords, "size", "lower", "upper", "ordered"]
            raise InputError(f"{usage} has no argument {keyword!r}.{did_you_mean(keyword, known)}")
        if name in given:
            raise InputError(f"the {name} of {usage} is given twice")
        given[name] = value if convert is None else convert(value)
    if missing := [name for name in names if name not in given and name not in family.defaults]:
        raise InputError(f"{usage} is missing its {' and '.join(missing)}")
    graph = next(iter(given.values())).graph
    arguments = [given[name] if name in given else lift(graph, family.defaults[name]) for name in names]
    return MultivariateNormal(*arguments, factorised=True) if factorised else family(*arguments)
