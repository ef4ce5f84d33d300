"""Where tasks run, and how their files are stored, shuffled and published."""
