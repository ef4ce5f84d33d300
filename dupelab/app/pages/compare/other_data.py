"""What a setting would do on similar data, where no label or protection spares anything."""

from labels.estimates.figures import Figures
from labels.intervals import format_interval


def on_other_data(figures: Figures, floor: float) -> str:
    """Return a sentence on the figures for other data, or "" if they are those of this corpus."""
    other = figures.on_other_data
    if not (other and other.removals):
        return ""
    right = f", {format_interval(other.removal_precision, floor)} right" if other.removal_precision else ""
    return f"With nothing spared, as on other data: {other.removals.estimate:,.0f} removed{right}."
