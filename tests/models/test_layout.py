"""Before torch 2.6, MPS got a convolution's gradients wrong if they were in ``channels_last``.

That layout also arises unasked: from colour images read as (H, W, C), and from a transpose.
"""

import pytest
import torch
from torch import nn

from labkit import DiT, UNet, train_flow
from labkit.data import DataSet
from labkit.models.recipes import digit_classifier as classifier

COLOUR = torch.arange(1920).to(torch.uint8).view(10, 8, 8, 3).permute(0, 3, 1, 2)
TRAININGS = {
    "unet": lambda: train_flow(UNet(3, widths=(8, 8), groups=2), COLOUR, steps=1, batch_size=2),
    "dit": lambda: train_flow(DiT(3, image_size=8, depth=1), COLOUR, steps=1, batch_size=2),
    "classifier": lambda: classifier.train_classifier(
        steps=2, data=DataSet("colour", COLOUR, torch.arange(10) % 2, ("a", "b"))
    ),
}


@pytest.mark.parametrize("name", TRAININGS)
def test_training_gives_no_convolution_a_channels_last_tensor(name, monkeypatch):
    monkeypatch.setattr(classifier, "fastest_layout", lambda net: net)  # as on MPS
    contiguous = []

    def watch(layer, inputs, output):
        if isinstance(layer, nn.Conv2d) and output.requires_grad:
            contiguous.append(inputs[0].is_contiguous())
            output.register_hook(lambda gradient: contiguous.append(gradient.is_contiguous()))

    with nn.modules.module.register_module_forward_hook(watch):
        TRAININGS[name]()
    assert set(contiguous) == {True}
