"""Score a data set of segmentations, one pair of files at a time."""
