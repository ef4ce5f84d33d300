"""From labels to figures, intervals and advice. `comparing.Comparing` is the way in."""
