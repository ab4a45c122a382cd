"""``diagnose`` names each kind of fault with its layer, and finds none in a sound network."""

import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from labkit import DiT, UNet, load_mnist, pretrained, sinusoidal_embedding
from labkit.models import diagnose, flow_loss
from labkit.models.training import seeded
from labkit.nets.adagn import zeroed

IMAGES, LABELS = (part[:100] for part in load_mnist("test"))
SMALL = F.avg_pool2d(IMAGES / 127.5 - 1, 4)


class Small(nn.Module):
    """A sound network for 7×7 images, whose parts can be replaced."""

    def __init__(self, **parts):
        super().__init__()
        self.time, self.label = nn.Linear(16, 16), nn.Embedding(10, 16)
        self.stem, self.head = conv(1), zeroed(conv(16, 1))
        self.middle = nn.Sequential(nn.SiLU(), conv(), nn.SiLU())
        for name, part in parts.items():
            self._modules.pop(name, None)
            setattr(self, name, part)

    def forward(self, x, t, y=None):
        c = self.time(sinusoidal_embedding(t, 16)) + (0 if y is None else self.label(y))
        h = self.stem(x) + c[..., None, None]
        for layer in self.middle:
            h = layer(h)
        return self.head(h)


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, h):
        return self.function(h)


def conv(inputs=16, outputs=16, gain=1):
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=gain == 1)
    layer.weight.data *= gain
    return layer


def middle(*layers):
    return Small(middle=nn.Sequential(*layers))


def head(*layers):
    return Small(head=nn.Sequential(conv(16, 1), *layers))


def timed(function):
    return Small(time=nn.Sequential(nn.Linear(16, 16), Apply(function)))


def found(build, images=SMALL, labels=LABELS, **options):
    with seeded(0):
        net = build()
    return [(finding.kind, finding.layer) for finding in diagnose(net, images, labels, **options)]


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr("labkit.models.diagnosis.STEPS", 80)


BROKEN = [
    ("no gradient", "spare", lambda: Small(spare=conv())),
    ("no gradient", "stem", lambda: Small(stem=conv(1).requires_grad_(False))),
    ("no gradient", "time.0", lambda: timed(torch.detach)),
    ("no gradient", "the loss", lambda: head(Apply(torch.detach))),
    ("no gradient", "middle.0", lambda: middle(zeroed(conv()), nn.ReLU())),
    ("hidden from the optimiser", "middle[1]", lambda: Small(middle=[nn.SiLU(), conv()])),
    ("hidden from the optimiser", "forward", lambda: middle(Apply(lambda h: conv()(h)))),
    ("ignores t", "time.0", lambda: timed(lambda c: 0 * c)),
    ("ignores t", "time", lambda: middle(nn.InstanceNorm2d(16))),
    ("ignores y", "forward", lambda: Small(label=Apply(lambda y: 0))),
    ("ignores x", "forward", lambda: Small(stem=Apply(torch.zeros_like))),
    ("examples leak", "middle.1", lambda: middle(conv(), nn.BatchNorm2d(16), nn.SiLU())),
    ("examples leak", "time.1", lambda: timed(lambda c: c[:1].expand_as(c))),
    ("activations explode", "middle.1", lambda: middle(*(conv(gain=12) for _ in range(5)))),
    ("activations vanish", "middle.2", lambda: middle(*(conv(gain=0.01) for _ in range(3)))),
    ("gradients vanish", "middle", lambda: middle(*[nn.Sigmoid()] * 12)),
    ("gradients explode", "middle.0", lambda: middle(conv(), Apply(lambda h: (1e5 * h).sin()))),
    ("not finite", "middle.1", lambda: middle(conv(), Apply(torch.log), conv())),
    ("not finite", "middle.0", lambda: middle(zeroed(conv()), Apply(torch.sqrt))),
    ("limited output", "head.1", lambda: head(nn.Tanh())),
    ("limited output", "head.1", lambda: head(nn.SiLU())),
    ("limited output", "head.1", lambda: head(nn.InstanceNorm2d(1))),
    (
        "cannot fit one batch",
        "the loss",
        lambda: head(Apply(lambda h: h.mean((2, 3), True) + 0 * h)),
    ),
    ("no nonlinearity", "forward", lambda: middle(conv())),
    ("wrong shape", "forward", lambda: Small(head=conv())),
]


@pytest.mark.parametrize(("kind", "layer", "build"), BROKEN)
def test_a_fault_is_named_with_its_layer(kind, layer, build, capsys):
    assert any(k == kind and layer in where for k, where in found(build))
    assert f"✗ {kind}, at " in capsys.readouterr().out


@pytest.mark.parametrize("images", [127.5 * (SMALL + 1), (SMALL + 1) / 2, SMALL / 255])
def test_data_on_the_wrong_scale_are_not_blamed_on_the_network(images):
    assert found(Small, images) == [("data on the wrong scale", "the data")]


@pytest.mark.parametrize(
    ("kind", "loss"),
    [
        ("wrong target", lambda net, x0, x1, t, y: F.mse_loss(net(x0, t, y), x1)),
        ("wrong target", lambda net, x0, x1, t, y: -flow_loss(net, x0, x1, t, y)),
        ("wrong target", lambda net, x0, x1, t, y: flow_loss(net, x1, x0, t, y)),
        ("no gradient", lambda net, x0, x1, t, y: flow_loss(net, x0, x1, t)),
    ],
)
def test_a_fault_in_the_loss_is_named(kind, loss):
    assert kind in dict(found(Small, loss=loss))


class Points(nn.Sequential):
    def forward(self, x, t):
        return super().forward(torch.cat([x, t[:, None]], dim=1))


def test_sound_variations_raise_no_alarm():
    with seeded(0):
        points = torch.randn(50, 2)
    assert not found(lambda: Points(nn.Linear(3, 256), nn.SiLU(), nn.Linear(256, 2)), points, None)
    assert not found(lambda: middle(nn.ReLU(inplace=True), nn.Dropout(0.1), conv()))
    assert not found(Small, labels=None)
    assert not found(Small, (SMALL - SMALL.mean()).numpy() / SMALL.std().item())
    assert not found(Small, loss=lambda *arguments: 784 * flow_loss(*arguments))
    assert not found(lambda: head(Apply(lambda h: 6 * (h / 6).tanh())))


@pytest.mark.slow
@pytest.mark.parametrize(
    "build",
    [
        lambda: UNet(num_classes=10, widths=(32, 64), patch_size=2),
        lambda: DiT(num_classes=10),
        lambda: pretrained("unet"),
        lambda: pretrained("dit"),
    ],
    ids=["new U-Net", "new DiT", "pinned U-Net", "pinned DiT"],
)
def test_our_networks_raise_no_alarm(build):
    assert found(build, IMAGES) == []


def test_the_network_and_the_random_states_are_left_alone():
    def draws():
        return random.random(), np.random.rand(), torch.rand(1).item()  # noqa: NPY002

    def states():
        return random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002

    outside = conv()
    net = middle(nn.BatchNorm2d(16), Apply(lambda h: outside(h) + sum(draws()))).eval()
    before, weights = states(), [w.clone() for w in net.state_dict().values()]
    with torch.no_grad():
        assert diagnose(net, SMALL, LABELS)
    assert states() == before and all(map(torch.equal, weights, net.state_dict().values()))
    assert not net.training and all(w.grad is None for w in [*net.parameters(), outside.weight])


def test_a_frozen_network_is_not_told_that_its_loss_is_detached():
    def build():
        net = head().requires_grad_(False)
        net.label.requires_grad_()
        return net

    assert ("no gradient", "the loss") not in found(build)


def test_what_cannot_be_examined_is_refused():
    with pytest.raises(ValueError, match="one for each image"):
        diagnose(Small(), SMALL, LABELS[:3])
    net = Small(extra=conv())
    net.middle.append(Apply(lambda h: net.extra(h)))
    with pytest.raises(ValueError, match="cannot be copied"):
        diagnose(net, SMALL, LABELS)
