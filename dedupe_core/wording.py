"""Numbers in sentences."""


def counted(count: float, thing: str, things: str = "") -> str:
    """Return a count with its noun, as in "1 pair" and "2,000 pairs". `things` is an irregular plural."""
    return f"{count:,.0f} {thing if round(count) == 1 else things or thing + 's'}"
