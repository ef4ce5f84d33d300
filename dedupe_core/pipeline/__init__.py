"""A run from end to end: the stages in order, the removal record, and the kept files."""
