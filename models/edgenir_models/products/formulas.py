"""Reads `--calculate` text. It is only parsed, and never run as code."""

import ast
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate

from edgenir.modelfile.manifest import Formula, Target
from edgenir_converters.arguments import as_list
from edgenir_converters.building.columns import target_name
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column
from edgenir_devices.units import split_unit

MAX_FORMULAS = 16
MAX_CHARACTERS = 300
MAX_NESTING = 10  # pairs of brackets
MAX_TERMS = 200  # numbers, names and signs, once calculated inputs are written out

_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_ALLOWED = "It may hold numbers with a decimal point, targets, + - * / and brackets"
_LARGEST = 1e12

# Postfix, with a measured target itself where a stored program has its place.
_Terms = list[float | str | Target]


def parse_formulas(texts: Sequence[str], targets: Sequence[Target]) -> tuple[Target, ...]:
    """Return a calculated target for each `NAME = EXPRESSION`. Each may use those before it.

    >>> measured = [Target("protein"), Target("moisture")]
    >>> (dry,) = parse_formulas(["dry protein (%) = 100 * protein / (100 - moisture)"], measured)
    >>> dry.name, dry.unit, dry.formula.inputs
    ('dry protein', '%', ('protein', 'moisture'))
    """
    texts = as_list(texts)
    if len(texts) + sum(bool(target.formula) for target in targets) > MAX_FORMULAS:
        raise InputError(f"A model may have {MAX_FORMULAS} calculated targets at most.")
    known = {target.name: target for target in targets}
    for text in texts:
        try:
            target = _parse(text, known)
        except ValueError as error:
            raise InputError(f"Cannot calculate {text!r:.80}: {error}.") from None
        known[target.name] = target
    return tuple(known.values())[len(targets) :]


def _parse(text: str, known: Mapping[str, Target]) -> Target:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_CHARACTERS} characters")
    header, _, expression = (" ".join(part.split()) for part in text.partition("="))
    name = target_name(header)
    if not (name and expression):
        raise ValueError("write it like 'dry_protein = 100 * protein / (100 - moisture)'")
    if find_column(known, name):
        raise ValueError(f"there is already a target named {name}")
    terms = _terms(expression, known)
    if len(terms) > MAX_TERMS:
        raise ValueError(f"written out, it has more than {MAX_TERMS} numbers, names and signs")
    inputs = tuple(dict.fromkeys(term.name for term in terms if isinstance(term, Target)))
    if not inputs:
        raise ValueError("it uses no target")
    program = tuple(inputs.index(term.name) if isinstance(term, Target) else term for term in terms)
    return Target(name, split_unit(header)[1], formula=Formula(expression, inputs, program))


def _terms(expression: str, known: Mapping[str, Target]) -> _Terms:
    # A name may hold spaces or signs, so each is first swapped for one that Python can parse.
    names = sorted(known, key=len, reverse=True)
    pattern = "|".join(f"({re.escape(name)})" for name in names)
    plain = re.sub(
        rf"(?<![\w.])(?:{pattern})(?![\w.])",
        lambda found: f"target_{found.lastindex}_",
        expression,
        flags=re.IGNORECASE,
    )
    targets = {f"target_{at}_": known[name] for at, name in enumerate(names, 1)}
    if max(accumulate((each == "(") - (each == ")") for each in plain)) > MAX_NESTING:
        raise ValueError(f"its brackets are more than {MAX_NESTING} deep")
    if strange := re.search(r"[^\w .+\-*/()]", plain):
        raise ValueError(f"{strange[0]!r} is not allowed. {_ALLOWED}")

    def postfix(node: ast.expr) -> _Terms:
        match node:
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return [*postfix(left), *postfix(right), _SIGNS[type(sign)]]
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return [
                    0.0,
                    *postfix(operand),
                    _SIGNS[ast.Sub if type(sign) is ast.USub else ast.Add],
                ]
            case ast.Constant(value) if type(value) in (int, float):
                assert isinstance(value, int | float)
                if not value < _LARGEST:
                    raise ValueError(f"a number must be under {_LARGEST:g}")
                return [float(value)]
            case ast.Name(name) if name in targets:
                return _written_out(targets[name], known)
            case ast.Name(name):
                raise ValueError(f"{name} is not one of the targets ({', '.join(known)})")
        raise SyntaxError

    try:
        return postfix(ast.parse(plain, mode="eval").body)
    except SyntaxError:
        raise ValueError(
            f"it is not plain arithmetic. {_ALLOWED}. The targets are: {', '.join(known)}"
        ) from None


def _written_out(target: Target, known: Mapping[str, Target]) -> _Terms:
    if target.classes or target.screen:
        raise ValueError(f"{target.name} is not a number")
    if not (formula := target.formula):
        return [target]
    return [
        known[formula.inputs[each]] if isinstance(each, int) else each for each in formula.program
    ]
