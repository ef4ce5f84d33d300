"""Labelling: which pairs to ask about, who gets them, and how far reviewers agree."""
