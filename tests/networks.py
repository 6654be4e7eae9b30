"""Small torch models for tests."""

import os

import pytest
import torch
from torch import nn

needs_torchscript = pytest.mark.skipif(
    not hasattr(torch.jit, "script"), reason="this torch has no TorchScript"
)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 4, 3, padding=1, bias=False)
        self.bn = nn.BatchNorm2d(4)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.bn(self.conv(self.relu(x.clone())))
        out += x
        return self.relu(out)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3)
        self.block = Block()
        self.drop = nn.Dropout()
        self.fc = nn.Linear(4, 5)

    def forward(self, image):
        return self.fc(self.drop(self.block(self.stem(image)).mean((2, 3))))


class Apply(nn.Module):
    """Runs a function of its own children and its inputs."""

    def __init__(self, function, **children):
        super().__init__()
        self.function = function
        for name, child in children.items():
            setattr(self, name, child)

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)


class CountsArrivals(nn.Sequential):
    """Leaves a line in a file each time that it is unpickled."""

    def __setstate__(self, state):
        super().__setstate__(state)
        with open(self._log, "a") as log:
            print(os.getpid(), file=log)


def residual():
    torch.manual_seed(0)
    model = Residual()
    model.block.bn.running_mean.normal_()
    return model.eval()


def image(seed=0):
    return torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(seed))
