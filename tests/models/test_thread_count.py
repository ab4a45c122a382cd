"""Torch's threads follow the free cores, on made-up clocks."""

import pytest
import torch

from labkit import UNet, load_mnist, sample, train_flow
from labkit.models import thread_count


@pytest.fixture
def machine(monkeypatch):
    """Four threads, on a machine where every look at the clocks finds `free` cores."""
    state = {"threads": 4, "free": 4.0, "time": 0.0, "had": 0.0}

    def clocks():
        state["time"] += 1
        state["had"] += state["free"]
        return state["time"], state["had"]

    monkeypatch.setattr(thread_count, "_clocks", clocks)
    monkeypatch.setattr(torch, "get_num_threads", lambda: state["threads"])
    monkeypatch.setattr(torch, "set_num_threads", lambda n: state.update(threads=n))
    return state


def test_threads_fall_and_rise_with_the_free_cores_and_are_restored(machine):
    with pytest.raises(KeyboardInterrupt), thread_count.sharing_cores() as adjust:
        for free, threads in [(3.9, 4), (3.2, 3), (0.4, 1), (16, 4), (1.5, 1)]:
            machine["free"] = free
            adjust()
            assert machine["threads"] == threads
        raise KeyboardInterrupt
    assert machine["threads"] == 4


def test_training_and_sampling_give_way_but_a_checkpointed_run_does_not(machine, tmp_path):
    machine["free"], seen, during = 1.0, [], []
    net, images = UNet(widths=(8, 8), patch_size=2), load_mnist("test")[0][:8]
    net.register_forward_hook(lambda *_: seen.append(machine["threads"]))
    train_flow(net, images, steps=1, watch=lambda _: during.append(machine["threads"]))
    sample(net, 1, steps=1)
    assert during == [1] and seen[-1] == 1
    train_flow(
        net,
        images,
        steps=1,
        checkpoint=tmp_path / "run",
        watch=lambda _: during.append(machine["threads"]),
    )
    assert during[-1] == machine["threads"] == 4
