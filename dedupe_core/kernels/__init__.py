"""How hot loops are compiled, and the small operations that they share."""
