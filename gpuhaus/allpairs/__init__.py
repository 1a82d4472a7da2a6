"""The main job: the Chebyshev map of every pair in a collection."""
