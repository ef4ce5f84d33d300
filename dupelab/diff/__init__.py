"""The differences between two texts, as the labelling card and the report show them."""
