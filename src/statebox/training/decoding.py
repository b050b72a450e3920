"""Sampling from a transformers model, with log-probabilities.

`generate` would read a group's one prompt, and the policy that all groups share, once for each rollout.
"""

import random
from collections.abc import Collection, Sequence
from os.path import commonprefix
from typing import Any

import torch
from transformers.modeling_outputs import CausalLMOutputWithPast

from statebox.training.batching import Request
from statebox.training.rollout import Sample

# transformers renamed this within the versions that we take.
_CACHE = "cache" if "cache" in CausalLMOutputWithPast.__dataclass_fields__ else "past_key_values"
_MOST_ROWS = 128
_MOST_TOKENS = 200_000


class Decoder:
    def __init__(self, model: Any, stop_ids: Collection[int], temperature: float) -> None:
        self._model, self._stop_ids, self._temperature = model, stop_ids, temperature
        config = model.config.get_text_config()
        layers = set(getattr(config, "layer_types", None) or ["full_attention"])
        # A window or a recurrent state would count the padding between a shared start and the rest.
        self._may_share = layers == {"full_attention"} and not getattr(config, "sliding_window", None)

    def __call__(self, requests: Sequence[Request]) -> list[Sample]:
        rows = max(min(_MOST_ROWS, _MOST_TOKENS // max(len(request.prompt) for request in requests)), 1)
        was_training = self._model.training
        self._model.eval()
        try:
            with torch.no_grad():
                batches = (requests[start : start + rows] for start in range(0, len(requests), rows))
                return [sample for batch in batches for sample in self._decode(batch)]
        finally:
            self._model.train(was_training)

    def _decode(self, requests: Sequence[Request]) -> list[Sample]:
        prompts = {prompt: row for row, prompt in enumerate(dict.fromkeys(r.prompt for r in requests))}
        output, mask = self._read(list(prompts))
        rows = [prompts[request.prompt] for request in requests]
        samples = [Sample([], []) for _ in requests]
        live = [
            (request, random.Random(request.seed), s) for request, s in zip(requests, samples, strict=True)
        ]
        logits = output.logits[rows, -1]
        while True:
            tokens, logprobs = self._draw(logits, [chance.random() for _, chance, _ in live])
            going = []
            for place, (request, _, sample) in enumerate(live):
                sample.ids.append(tokens[place])
                sample.logprobs.append(logprobs[place])
                if tokens[place] not in self._stop_ids and len(sample.ids) < request.most:
                    going.append(place)
            if not going:
                return samples
            live, rows, cache = [live[i] for i in going], [rows[i] for i in going], output[_CACHE]
            if rows != list(range(len(mask))):
                cache.reorder_cache(self._tensor(rows))
                mask = mask[rows]
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
            output = self._forward([[tokens[i]] for i in going], mask, cache)
            logits, rows = output.logits[:, -1], list(range(len(live)))

    def _read(self, prompts: list[tuple[int, ...]]) -> tuple[Any, Any]:
        shared, cache = 0, None
        if self._may_share and len(prompts) > 1:
            shared = len(commonprefix([prompt[:-1] for prompt in prompts]))  # noqa: RUF071 (ids, not paths)
        if shared:
            cache = self._forward([prompts[0][:shared]], self._tensor([[1] * shared]), None)[_CACHE]
            cache.reorder_cache(self._tensor([0] * len(prompts)))
        width = max(map(len, prompts))
        ids = [(0,) * (width - len(prompt)) + prompt[shared:] for prompt in prompts]
        mask = self._tensor(
            [[1] * shared + [0] * (width - len(p)) + [1] * (len(p) - shared) for p in prompts]
        )
        return self._forward(ids, mask, cache), mask

    def _forward(self, ids: Sequence[Sequence[int]], mask: Any, cache: Any) -> Any:
        return self._model(
            input_ids=self._tensor(ids),
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -len(ids[0]) :],
            use_cache=True,
            logits_to_keep=1,
            **{_CACHE: cache},
        )

    def _draw(self, logits: Any, chances: list[float]) -> tuple[list[int], list[float]]:
        logprobs = (logits.float() / (self._temperature or 1.0)).log_softmax(-1)
        if self._temperature:
            sums = logprobs.exp().cumsum(-1)
            tokens = torch.searchsorted(sums, sums[:, -1:] * (1 - self._tensor(chances)[:, None]))
        else:
            tokens = logprobs.argmax(-1, keepdim=True)
        return tokens[:, 0].tolist(), logprobs.gather(1, tokens)[:, 0].tolist()

    def _tensor(self, values: Any) -> Any:
        return torch.tensor(values, device=self._model.device)
