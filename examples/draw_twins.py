"""Draw two impressions of one design beside their dissimilarity map, as twins.png."""

import gpuhaus as gh
from gpuhaus import plot, synthetic

a, b = synthetic.prints(2, size=256, seed=3)
figure = plot.comparison(
    a, b, gh.dissimilarity_map(a, b, 16), ("One impression", "Another"), largest=8
)
figure.savefig("twins.png", dpi=70)
print("wrote twins.png")
