"""A small residual network with seeded weights, so that nothing has to be downloaded."""

import torch
from torch import nn


class SmallCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 8, 3, padding=1)
        self.conv2 = nn.Conv2d(8, 8, 3, padding=1)
        self.relu = nn.ReLU(inplace=True)
        self.fc = nn.Linear(8, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = self.relu(self.conv1(image))
        x = self.relu(self.conv2(x) + x)
        return self.fc(x.mean((2, 3)))


def build() -> nn.Module:
    torch.manual_seed(0)
    return SmallCnn()
