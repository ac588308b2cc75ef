"""The encoder, prompt prefill and decoder step in a few torch operations, without the model's `forward`."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import PreTrainedModel

from .decoder import (
    AttentionRequest,
    Decoder,
    Prediction,
    Survivors,
    last_tokens,
    to_device,
    without_last,
)
from .masked_cache import MaskedCache
from .prefixes import PrefixTree
from .stack import Linear, Stack, merge_heads, padding_bias

# On a CPU the encoder takes this many tokens at a time, so that they stay in the processor's cache.
_ENCODER_TOKENS = 640


@dataclass(frozen=True, eq=False)
class TorchNetwork:
    """A `Network` that runs a supported model's weights directly, on any device."""

    model: PreTrainedModel
    encoder: Stack | None  # A language model has none.
    decoder: Stack
    output: Linear
    output_scale: float = 1  # Multiplies the output layer's input.
    is_thread_safe = True

    @property
    def heads(self) -> list[tuple[int, int]]:
        return list(product(range(len(self.decoder.layers)), range(self.decoder.heads)))

    def encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        if not ids.is_cpu:
            return self._encode(ids, mask)
        size = max(1, _ENCODER_TOKENS // ids.shape[1])
        parts = []
        for chunk, is_token in zip(ids.split(size), mask.split(size), strict=True):
            length = ids.shape[1] - int(is_token.flip(1).amax(0).argmax())  # Trim shared padding.
            encoded = self._encode(chunk[:, :length], is_token[:, :length])
            parts.append(torch.nn.functional.pad(encoded, (0, 0, 0, ids.shape[1] - length)))
        return torch.cat(parts)

    def _encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        stack, (sentences, length) = self.encoder, ids.shape
        assert stack is not None
        bias = padding_bias(mask, self.output.weight.dtype)
        if stack.position_bias:
            bias = bias + stack.position_bias(length, length, 0)
        x = stack.embed(ids, 0).flatten(0, 1)
        for layer in stack.layers:
            self_attn = layer.self_attn
            normed = stack.pre_norm(self_attn.norm, x)
            q, k, v = stack.split(self_attn.query_key_value(normed), sentences, 3)
            attended = scaled_dot_product_attention(q, k, v, bias, scale=stack.scale)
            x = stack.add_residual(self_attn.norm, x, self_attn.output(merge_heads(attended)))
            x = stack.feed_forward(layer, x)
        return (stack.final_norm(x) if stack.final_norm else x).view(sentences, length, -1)

    def start(
        self,
        ids: Tensor,
        mask: Tensor,
        alignment: AttentionRequest | None,
        exact_top_k: int | None,
        encoded: Tensor | None = None,
    ) -> Decoder:
        dtype = self.output.weight.dtype
        is_token = mask.bool() if self.encoder else without_last(mask)
        cache = MaskedCache(self.decoder, is_token, dtype, alignment)
        if self.encoder is None:
            self._prefill(ids, is_token, cache)
            return TorchDecoder(self, cache, last_tokens(ids, mask))
        cache.store_sources((self.encode(ids, mask) if encoded is None else encoded).to(dtype))
        return TorchDecoder(self, cache)

    def _prefill(self, ids: Tensor, is_token: Tensor, cache: MaskedCache) -> None:
        """Fill the cache for the prompts. Only attention is padded: a shared prefix is computed once."""
        stack, dtype = self.decoder, self.output.weight.dtype
        tree = PrefixTree.of(ids.numpy(force=True), is_token.numpy(force=True))
        caches = cache.reserve_prompt_slots()
        if not len(tree.tokens):
            return
        nodes, tokens, positions, sentences, columns = (
            to_device(part, ids.device) for part in tree
        )
        assert stack.rotary is not None
        rotation = stack.rotary.for_heads(positions, dtype)
        # Padding attends to itself, so that no row of the mask is empty.
        order = torch.arange(ids.shape[1], device=ids.device)
        visible = (is_token[:, None, None] & (order < order[:, None])) | (order == order[:, None])
        x = stack.embed(tokens[:, None], 0)[:, 0]
        for layer, stored in zip(stack.layers, caches, strict=True):
            self_attn = layer.self_attn
            by_node = self_attn.rotated(self_attn.norm(x), rotation)
            q, keys_values = (part[nodes].transpose(1, 2) for part in by_node)
            stored.copy_(keys_values)
            if layer is stack.layers[-1]:
                break
            k, v = keys_values.repeat_interleave(stack.heads // stack.key_heads, 1).chunk(2, 1)
            attended = scaled_dot_product_attention(q, k, v, visible, scale=stack.scale)
            x = x + self_attn.output(attended[sentences, :, columns].flatten(1))
            x = stack.feed_forward(layer, x)


class TorchDecoder:
    def __init__(
        self, network: TorchNetwork, cache: MaskedCache, first_tokens: Tensor | None = None
    ):
        """`first_tokens` (S, 1), if given, replace the tokens of the first step."""
        self.network, self.cache, self.first_tokens, self.position = network, cache, first_tokens, 0

    def step(self, tokens: Tensor) -> Prediction:
        stack, cache = self.network.decoder, self.cache
        if self.first_tokens is not None:
            tokens, self.first_tokens = self.first_tokens.expand_as(tokens), None
        cache.advance(tokens.shape[1], self.position)
        x, rotation = stack.embed(tokens.reshape(-1, 1), self.position)[:, 0], None
        if stack.rotary:
            positions = (cache.lengths + self.position).expand_as(tokens)
            rotation = stack.rotary.for_heads(positions, x.dtype)
        for index, layer in enumerate(stack.layers):
            self_attn, cross_attn = layer.self_attn, layer.cross_attn
            normed = stack.pre_norm(self_attn.norm, x)
            if rotation:
                q, keys_values = self_attn.rotated(normed, rotation)
            else:
                heads = self_attn.query_key_value(normed).view(len(x), 3 * stack.heads, -1)
                q, keys_values = heads[:, : stack.heads], heads[:, stack.heads :]
            attended = cache.attend_self(index, q, keys_values)
            x = stack.add_residual(self_attn.norm, x, self_attn.output(attended))
            if cross_attn:
                q = cross_attn.query(stack.pre_norm(cross_attn.norm, x))
                attended = cache.attend_source(index, q)
                x = stack.add_residual(cross_attn.norm, x, cross_attn.output(attended))
            x = stack.feed_forward(layer, x)
        self.position += 1

        x = stack.final_norm(x) if stack.final_norm else x
        scale, shape = self.network.output_scale, (*tokens.shape, -1)
        logits = self.network.output(x if scale == 1 else x * scale)
        return Prediction(logits.float().view(shape), cache.attention(), x.view(shape))

    def follow(self, parents: Tensor) -> None:
        self.cache.follow(parents)

    def keep(self, survivors: Survivors) -> None:
        self.cache.keep(survivors)

    def skip(self, idle: np.ndarray) -> None:
        """Torch computes all rows at once, so none is skipped."""
