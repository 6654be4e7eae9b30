"""A picture for the examples, so that nothing has to be downloaded."""

from pathlib import Path

import cv2
import numpy as np


def draw(path: Path) -> Path:
    picture = np.full((240, 320, 3), (235, 180, 90), np.uint8)
    cv2.rectangle(picture, (0, 170), (320, 240), (60, 150, 40), cv2.FILLED)
    cv2.circle(picture, (230, 70), 45, (30, 90, 250), cv2.FILLED)
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(path.suffix, picture)[1].tofile(path)
    return path
