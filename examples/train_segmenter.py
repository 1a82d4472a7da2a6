"""Train a small network with the Hausdorff loss, and validate it with the accumulating metric."""

import torch
from torch import nn

from gpuhaus.torch import HausdorffDTLoss, SegmentationMetrics

SPACING = 0.8  # mm
SIDE = 32
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)


def scans(count):
    """Noisy images of a bright disc (class 1) and a dark one (class 2), and their label maps."""
    grid = torch.stack(torch.meshgrid(*[torch.arange(SIDE)] * 2, indexing="ij"))
    labels = torch.zeros(count, 1, SIDE, SIDE, dtype=torch.long)
    for label, radius in ((1, 8), (2, 5)):
        centres = torch.randint(radius, SIDE - radius, (count, 2, 1, 1))
        labels[(grid - centres).square().sum(1, keepdim=True) < radius**2] = label
    images = torch.tensor([0.0, 1.0, -1.0])[labels] + 0.6 * torch.randn(labels.shape)
    return images.to(device), labels.to(device)


model = nn.Sequential(nn.Conv2d(1, 8, 5, padding=2), nn.ReLU(), nn.Conv2d(8, 3, 3, padding=1))
model.to(device)
optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
hausdorff = HausdorffDTLoss(softmax=True, to_onehot_y=True, spacing=SPACING)
# An untrained network misses whole classes, which by default would make the means infinite.
metrics = SegmentationMetrics(num_classes=3, spacing=SPACING, empty="diagonal")
validation = [scans(8) for _ in range(2)]


def validate(title):
    metrics.reset()
    with torch.no_grad():
        for images, labels in validation:
            metrics.update(model(images).argmax(1, keepdim=True), labels)
    scores = metrics.compute()
    print(f"{title}: Dice {scores['dice']:.3f}, HD95 {scores['hd_percentile']:.2f} mm")


validate("untrained")
for step in range(1, 46):
    images, labels = scans(8)
    logits = model(images)
    loss = nn.functional.cross_entropy(logits, labels[:, 0]) + 0.05 * hausdorff(logits, labels)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    if step % 15 == 0:
        validate(f"step {step}")
