"""python train.py SHARDS OUT EPOCHS LEARNING_RATE WIDTH"""

import sys

import torch
from torch.utils.data import DataLoader
from unet import UNet

import flowiid

shards, out, epochs, learning_rate, width = sys.argv[1:]
torch.manual_seed(0)
samples = flowiid.Dataset(shards, "train", augment={"crop": 64, "zoom": [0.7, 2], "retexture": 0.3, "recolor": 0.5})
network = UNet(int(width))
optimizer = torch.optim.Adam(network.parameters(), float(learning_rate))
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, int(epochs))
for epoch in range(1, int(epochs) + 1):
    for batch in DataLoader(samples, batch_size=8, shuffle=True):
        mask = batch["mask"].float()
        error = (network(batch["image"])["shading"].log() - (batch["shading"] + 0.01).log()) * mask
        level = error.mean((1, 2, 3), keepdim=True) / mask.mean((1, 2, 3), keepdim=True).clamp_min(1e-6)
        loss = ((error - level) * mask).abs().mean()  # blind to each image's scale
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    schedule.step()
    if epoch % max(int(epochs) // 5, 1) == 0:
        print(f"epoch {epoch}: loss {loss.item():.4f}")
        torch.save(network.state_dict(), f"{out}/ep{epoch}.pt")
