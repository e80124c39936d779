"""Model-labels the people in photos and frames."""

import json
import re
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tqdm import tqdm

from edgeage.arrays import Floats, Pixels
from edgeage.boxes import SCORE
from export.degrade import resize
from export.detector.scenes import photos

LABELLER = "facebook/detr-resnet-50"
LABELS = "people.json"
SURE_SCORE = 0.85  # a box with a lower score counts neither way
ENLARGED = {"wider-faces": 1.4, "ccp-people": 1.4}  # the labeller misses small people
_PERSON_CLASS = 1
_MIN_SCORE = 0.2
_MEAN = 0.485, 0.456, 0.406
_SPREAD = 0.229, 0.224, 0.225
_VIEW_SIDE = 800  # the longer side of a frame or a tile, as DETR sees it
_MAX_ZOOM = 2
_CROWD = 8  # people
_TILE_SHARE = 0.62  # of each side, so tiles overlap by a quarter of the picture
_EDGE_SHARE = 0.015
# The published trunk has timm's names, and timm does not import beside the CPU build of torch.
_RENAMES = [
    (r"conv_encoder\.model\.conv1", "model.embedder.embedder.convolution"),
    (r"conv_encoder\.model\.bn1", "model.embedder.embedder.normalization"),
    (r"conv_encoder\.model\.layer(\d)", lambda found: f"model.encoder.stages.{int(found[1]) - 1}.layers"),
    (r"\.conv(\d)", lambda found: f".layer.{int(found[1]) - 1}.convolution"),
    (r"\.bn(\d)", lambda found: f".layer.{int(found[1]) - 1}.normalization"),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
    (r"out_proj", "o_proj"),
    (r"\.fc", ".mlp.fc"),
]


class Labeller:
    """DETR. Its results are rows of x1, y1, x2, y2, score."""

    def __init__(self, device: str, bfloat16: bool) -> None:
        self._net = _load_detr().to(device, memory_format=torch.channels_last)
        self._bfloat16 = bfloat16

    @torch.no_grad()
    def people(self, image: Pixels, zoom: float) -> Floats:
        height, width = image.shape[:2]
        pixels = torch.from_numpy(resize(image, round(width * zoom), round(height * zoom)))
        batch = ((pixels / 255 - torch.tensor(_MEAN)) / torch.tensor(_SPREAD))[None].permute(0, 3, 1, 2)
        with torch.autocast(self._net.device.type, torch.bfloat16, enabled=self._bfloat16):
            state = self._net.model(batch.to(self._net.device)).last_hidden_state[0].float()
        # The heads stay in float32, as bfloat16 would move a box by pixels.
        scores = self._net.class_labels_classifier(state).softmax(1)[:, _PERSON_CLASS, None].cpu()
        centres, sizes = self._net.bbox_predictor(state).sigmoid().cpu().split(2, 1)
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], 1) * torch.tensor([width, height, width, height])
        return torch.cat([boxes, scores], 1)[scores.ravel() > _MIN_SCORE].numpy()

    def crowd(self, image: Pixels) -> Floats:
        """DETR stops at about 15 people, so a picture with many is labelled again in four tiles."""
        height, width = image.shape[:2]
        zoom = min(_VIEW_SIDE / max(height, width), _MAX_ZOOM)
        whole = self.people(image, zoom)
        if np.count_nonzero(whole[:, SCORE] > SURE_SCORE) < _CROWD:
            return whole
        found = [whole]
        tile_width = round(_TILE_SHARE * width)
        tile_height = round(_TILE_SHARE * height)
        for left, top in product((0, width - tile_width), (0, height - tile_height)):
            tile = np.array([left, top, left + tile_width, top + tile_height], np.float32)
            rows = self.people(image[top : top + tile_height, left : left + tile_width], zoom / _TILE_SHARE)
            rows[:, :SCORE] += left, top, left, top
            inner_edges = tile != (0, 0, width, height)
            cut_by_the_tile = (np.abs(rows[:, :SCORE] - tile) < _EDGE_SHARE * tile_height) & inner_edges
            found.append(rows[~cut_by_the_tile.any(1)])
        return np.concatenate(found)


def _load_detr() -> Any:
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    net = DetrForObjectDetection(DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91))
    weights = {}
    for name, tensor in load_file(hf_hub_download(LABELLER, "model.safetensors")).items():
        for old, new in _RENAMES:
            name = re.sub(old, new, name)  # type: ignore[call-overload]
        weights[name] = tensor
    net.load_state_dict(weights)
    return net.eval()


def label_scenes(data: Path, runs: Path, labeller: Labeller) -> None:
    """Writes, per archive in `scenes/` and split, each photo's rows."""
    labels = {}
    for name, zoom in ENLARGED.items():
        for split in ("train", "val"):
            progress = tqdm(photos(data / f"scenes/{name}.zip", split), f"{name} {split}", disable=None)
            found = [labeller.people(image, zoom) for image, _ in progress]
            labels[f"{name} {split}"] = [rows.astype(float).round(2).tolist() for rows in found]
    runs.mkdir(parents=True, exist_ok=True)
    (runs / LABELS).write_text(json.dumps(labels))
