"""Which symbols are tokens.

Operators, currencies and emoji always are. Some marks of prose double as operators, and their neighbours
tell which they are: the dash in `-500` and `12 - 4` is a token, and that in `well-known` is not.
"""

import unicodedata

import numpy as np

from dedupe_core.kernels.bits import bytes_between
from dedupe_core.kernels.jit import lean_kernel
from dedupe_core.kernels.utf8 import decode, decode_backward

# What a character is to its neighbours. Each role is a bit, so that a set of roles is a number.
SPACE, LINE_BREAK, DIGIT, LETTER, SYMBOL, EQUALS, OTHER = (1 << bit for bit in range(7))
DASH, POINT, COMMA, BANG, OPENING, CLOSING = (1 << bit for bit in range(7, 13))

OPERATOR = SYMBOL | EQUALS
"""The roles that are always tokens."""
AMBIGUOUS = DASH | POINT | COMMA | BANG | OPENING | CLOSING
"""The roles that are tokens only among the right neighbours."""

_BEFORE_PREFIX = SPACE | LINE_BREAK | OPENING | OPERATOR | COMMA
_AFTER_SUFFIX = SPACE | LINE_BREAK | POINT | COMMA | CLOSING
_OPERAND_START = DIGIT | LETTER | OPENING | SYMBOL

_ROLES = (
    {" ": SPACE, "\t": SPACE, "\n": LINE_BREAK, "\r": LINE_BREAK, "=": EQUALS, ".": POINT, "!": BANG}
    | dict.fromkeys("-\u2010\u2012\u2013\u2014\u2015\u2212", DASH)
    | dict.fromkeys(",:\u00b7\u066b", COMMA)
    | dict.fromkeys("([{", OPENING)
    | dict.fromkeys(")]}", CLOSING)
    | dict.fromkeys("#%&*/@\\^\u2030\u0338", SYMBOL)  # the last is the stroke of ≠, once it is decomposed
    | {"\ufffd": OTHER}
)
_SKIN_TONES = range(0x1F3FB, 0x1F400)


def is_raised_or_fraction(character: str) -> bool:
    """Normalising these would turn 10² into 102, and 1½ into 11/2."""
    tag, *parts = unicodedata.decomposition(character).split() or [""]
    return tag == "<fraction>" or (tag in ("<super>", "<sub>") and len(parts) == 1 and character not in "ªº")


def role_of(character: str) -> int:
    """The role of a character that normalising leaves as it is."""
    category = unicodedata.category(character)
    if character in _ROLES:
        return _ROLES[character]
    if category in ("Sm", "Sc", "So") or ord(character) in _SKIN_TONES:
        return SYMBOL
    return DIGIT if category == "Nd" else LETTER if category[0] in "LMN" else OTHER


@lean_kernel
def is_token(data: np.ndarray, start: np.uint64, at: np.uint64, end: np.uint64, roles: np.ndarray) -> bool:
    """Whether the ambiguous mark at `at`, in the text from `start` to `end`, carries meaning there."""
    point, after = decode(data, at, end)
    role = roles[point]
    left, far_left = roles_before(data, start, at, roles)
    right, far_right = roles_after(data, after, end, roles)
    # One space may stand between an operator and its operand.
    operand_left, operand_right = far_left if left == SPACE else left, far_right if right == SPACE else right
    subtrahend = DIGIT | OPENING | SYMBOL | DASH * (right == SPACE)
    # The rules are joined without branches, since the processor cannot guess which mark comes next.
    return (
        _is(role, POINT) & _is(right, DIGIT) & _is(left, ~(LETTER | POINT | CLOSING))  # .5
        | _is(role, COMMA) & _is(left, DIGIT) & _is(right, DIGIT)  # 1,500
        | _is(role, COMMA) & (_is(left, OPENING) | _is(right, CLOSING))  # [1:]
        | _is(role, OPENING) & (_is(left, BANG) | _is(operand_left, OPERATOR | DASH))  # 3 * (
        | _is(role, CLOSING) & _is(operand_right, OPERATOR)  # ) * 3
        | _is(role, DASH | BANG) & _is(right, EQUALS)  # x != y
        | _is(role, DASH | BANG) & _is(left, _BEFORE_PREFIX) & _is(right, _OPERAND_START)  # !done, -500
        | _is(role, BANG) & _is(left, DIGIT)  # 5!
        | _is(role, DASH) & _is(left, ~LETTER) & _is(right, POINT) & _is(far_right, DIGIT)  # -.5
        | _is(role, DASH) & _is(left, DASH) & _is(right, DIGIT)  # 5--3
        | _is(role, DASH) & _is(operand_left, DIGIT | CLOSING) & _is(operand_right, subtrahend)  # 12 - 4
        | _is(role, DASH) & _is(right, _AFTER_SUFFIX) & _is(left, DIGIT | LETTER * (far_left != LETTER))  # A-
    )


@lean_kernel
def _is(role: int, roles: int) -> bool:
    return role & roles != 0


@lean_kernel
def touches_digit(
    data: np.ndarray, start: np.uint64, at: np.uint64, end: np.uint64, roles: np.ndarray
) -> bool:
    """Whether the symbol at `at` is part of a number, as in `$50`, `10²`, `5%` and `-.5`."""
    right, far_right = roles_after(data, decode(data, at, end)[1], end, roles)
    leads = right == DIGIT or (far_right == DIGIT and right & (POINT | SYMBOL) != 0)
    return leads or roles_before(data, start, at, roles)[0] == DIGIT


@lean_kernel
def roles_before(data: np.ndarray, start: np.uint64, at: np.uint64, roles: np.ndarray) -> tuple[int, int]:
    """The roles of the two characters before `at`, the nearer first. A text's edge is a line break."""
    near = far = LINE_BREAK
    if at > start:
        point, at = decode_backward(data, start, at)
        near = roles[point]
        if at > start:
            far = roles[decode_backward(data, start, at)[0]]
    return near, far


@lean_kernel
def roles_after(data: np.ndarray, at: np.uint64, end: np.uint64, roles: np.ndarray) -> tuple[int, int]:
    """The roles of the two characters from `at` on."""
    near = far = LINE_BREAK
    if at < end:
        point, at = decode(data, at, end)
        near = roles[point]
        if at < end:
            far = roles[decode(data, at, end)[0]]
    return near, far


@lean_kernel
def ascii_symbols(data: np.ndarray, at: np.uint64, end: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Two masks over the 64 bytes from `at`: the operators, and the marks to ask `is_token` about.

    The second leaves out the marks that plainly are prose. Bytes beyond ASCII or the block may be anything.
    """
    one, two = np.uint64(1), np.uint64(2)
    operators = bytes_between(data, at, 35, 38) | bytes_between(data, at, 42, 43)
    operators |= bytes_between(data, at, 60, 62) | _any_of(data, at, (47, 64, 92, 94, 124, 126))
    unknown, digits = bytes_between(data, at, 128, 255), bytes_between(data, at, 48, 57)
    dashes, bangs = bytes_between(data, at, 45, 45), bytes_between(data, at, 33, 33)
    letters = bytes_between(data, at, 65, 90) | bytes_between(data, at, 97, 122)
    first_two, last_two = np.uint64(3), np.uint64(3) << np.uint64(62)
    beside = operators | dashes | bangs | unknown
    commas = _any_of(data, at, (44, 58))
    opening, closing = _any_of(data, at, (40, 91, 123)), _any_of(data, at, (41, 93, 125))
    doubtful = (commas | bytes_between(data, at, 46, 46)) & ((digits | unknown) >> one | last_two)
    doubtful |= commas & ((opening | unknown) << one | closing >> one | one)
    doubtful |= opening & (beside << one | beside << two | first_two)
    doubtful |= closing & (beside >> one | beside >> two | last_two)
    in_text = (one << end - at) - one if end - at < 64 else ~np.uint64(0)  # the next text follows at `end`
    return operators, doubtful | bangs | dashes & ~(letters << one & ((letters | digits) & in_text) >> one)


@lean_kernel
def _any_of(data: np.ndarray, at: np.uint64, values: tuple[int, ...]) -> np.uint64:
    found = np.uint64(0)
    for value in values:
        found |= bytes_between(data, at, value, value)
    return found
