"""Score a PyTorch model's masks a batch at a time, on whichever device they are."""

import torch

import gpuhaus as gh

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
references = torch.from_numpy(gh.synthetic.prints(64))
images = references + 0.4 * torch.randn(references.shape)
model = torch.nn.AvgPool2d(3, stride=1, padding=1)  # stands in for a trained network

distances, overlaps = [], []
for image, reference in torch.utils.data.DataLoader(list(zip(images, references, strict=True)), 16):
    prediction = model(image.to(device)) > 0.5
    metrics = gh.mask_metrics(prediction, reference.to(device), spacing=0.8, axes=(1, 2))
    distances.append(metrics.hd_percentile)
    overlaps.append(metrics.dice)

hd95, dice = torch.cat(distances), torch.cat(overlaps)
print(f"Dice {dice.mean():.3f}; median HD95 {hd95.median():.2f} mm; {hd95.isinf().sum()} missed")
