"""Repeat the experiment of "Evaluating samplers" with other seeds, for the chapter to read.

The first repeat scores the pinned flows against another target: it swaps the two flows that saw all
ten digits. The others train ten new flows each, for a fifth of the pinned recipe's steps, which
takes a quarter of an hour of one core.

It writes ``labkit/figures/repeats.json``, with ``format`` (1) and ``repeats``: each one's
``seeds``, ``steps``, ``target``, number of ``samples``, and metrics in ``nats`` for k = 1 to 10.
"""

import json
from importlib.resources import files

import torch

import labkit
from labkit.files import write_atomically
from labkit.models.recipes.pixel_flows import STEPS, train_pixel_flow

# The offset of the seeds, where 0 means the pinned flows, and the target.
REPEATS = [(0, "pixelflow-10"), (100, "pixelflow-target"), (200, "pixelflow-10")]
N = 500


@torch.no_grad()
def measure(target, flow, from_p, seed):
    x = flow.sample(N, seed=seed)
    at_p = {"log_f": target.log_prob(from_p), "log_q": flow.log_prob(from_p), "log_z": 0}
    at_q = {"log_f": target.log_prob(x), "log_q": flow.log_prob(x), "log_z": 0}
    return {
        "Forward KL": labkit.forward_kl(**at_p).value,
        "Reverse KL": labkit.reverse_kl(**at_q).value,
        "Bhattacharyya": labkit.bhattacharyya_distance(**at_q).value,
    }


def repeat(offset, name):
    target, steps, rows = labkit.pretrained(name), STEPS // 5 if offset else STEPS, []
    from_p = target.sample(N, seed=offset)
    for k in range(1, 11):
        if offset:
            flow = train_pixel_flow(k, seed=offset + k, steps=steps).module.float()
        else:
            flow = labkit.pretrained(f"pixelflow-{k if k < 10 else 'target'}")
        rows.append(measure(target, flow, from_p, seed=offset + k))
        print(offset, k, rows[-1], flush=True)
    curves = {metric: [round(row[metric], 2) for row in rows] for metric in rows[0]}
    return {"seeds": offset, "steps": steps, "target": name, "samples": N, "nats": curves}


if __name__ == "__main__":
    record = {"format": 1, "repeats": [repeat(*setting) for setting in REPEATS]}
    write_atomically(files("labkit.figures") / "repeats.json", json.dumps(record, indent=1) + "\n")
