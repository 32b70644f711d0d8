"""WordNet, and the mapping from categories to a generator's classes."""
