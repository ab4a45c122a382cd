"""The forward pass of DINOv2 (Oquab et al. 2023), on the weights that Hugging Face hosts.

It is written out here because versions of ``transformers`` resize the position embeddings in
different ways, which moves the features by about 2%.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

SIZE = 224


class Dinov2(nn.Module):
    """RGB images ``(B, 3, 224, 224)`` on [−1, 1] → the class token after the last norm."""

    positions: Tensor

    def __init__(self, config: dict[str, Any], weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.config = config
        for name, tensor in weights.items():
            self.register_buffer(name.replace(".", "/"), tensor.float())
        positions = self._weight("embeddings.position_embeddings")
        trained, used = (side // config["patch_size"] for side in (config["image_size"], SIZE))
        grid = positions[:, 1:].mT.unflatten(2, (trained, trained))
        grid = functional.interpolate(grid, (used, used), mode="bicubic")
        self.register_buffer("positions", torch.cat([positions[:, :1], grid.flatten(2).mT], dim=1))

    def _weight(self, name: str) -> Tensor:
        return getattr(self, name.replace(".", "/"))

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weight(f"{name}.weight"), self._weight(f"{name}.bias")

    def _norm(self, h: Tensor, name: str) -> Tensor:
        return functional.layer_norm(h, h.shape[-1:], *self._layer(name), eps=1e-6)

    def _linear(self, h: Tensor, name: str) -> Tensor:
        return functional.linear(h, *self._layer(name))

    def _block(self, h: Tensor, name: str, wanted: int) -> Tensor:
        """One transformer block, computed for the first ``wanted`` tokens only."""
        x, heads = self._norm(h, f"{name}.norm1"), (self.config["num_attention_heads"], -1)
        q, k, v = (
            self._linear(tokens, f"{name}.attention.attention.{part}").unflatten(2, heads)
            for part, tokens in [("query", x[:, :wanted]), ("key", x), ("value", x)]
        )
        x = functional.scaled_dot_product_attention(*(z.transpose(1, 2) for z in (q, k, v)))
        x = self._linear(x.transpose(1, 2).flatten(2), f"{name}.attention.output.dense")
        h = h[:, :wanted].addcmul(x, self._weight(f"{name}.layer_scale1.lambda1"))
        x = self._norm(h, f"{name}.norm2")
        if self.config["use_swiglu_ffn"]:  # the giant model
            gate, x = self._linear(x, f"{name}.mlp.weights_in").chunk(2, dim=2)
            x = self._linear(functional.silu(gate) * x, f"{name}.mlp.weights_out")
        else:
            x = self._linear(functional.gelu(self._linear(x, f"{name}.mlp.fc1")), f"{name}.mlp.fc2")
        return h.addcmul(x, self._weight(f"{name}.layer_scale2.lambda1"))

    def forward(self, x: Tensor) -> Tensor:
        mean, std = x.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        patches = self._layer("embeddings.patch_embeddings.projection")
        h = functional.conv2d(((x + 1) / 2 - mean) / std, *patches, self.config["patch_size"])
        token = self._weight("embeddings.cls_token").expand(len(x), -1, -1)
        h = torch.cat([token, h.flatten(2).mT], dim=1) + self.positions  # (B, 257, width)
        depth = self.config["num_hidden_layers"]
        for i in range(depth):  # of the last block's output, only the class token is used
            h = self._block(h, f"encoder.layer.{i}", 1 if i == depth - 1 else h.shape[1])
        return self._norm(h[:, 0], "layernorm")
