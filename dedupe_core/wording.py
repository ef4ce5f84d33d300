"""Numbers in sentences."""


def counted(count: float, thing: str, things: str = "") -> str:
    """As in "1 pair" and "2,000 pairs". Give `things` if the plural is more than an s."""
    return f"{count:,.0f} {thing if round(count) == 1 else things or thing + 's'}"
