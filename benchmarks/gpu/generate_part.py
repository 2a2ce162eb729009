"""Beam search: Thyda's PyTorch engine beside transformers' `generate`, on the same weights."""

import sys
from statistics import fmean

from base_part import format_thyda_run_name
from context import Context


class GeneratePart:
    name = "generate"

    def __init__(self, context: Context) -> None:
        self._context, plan, arguments = context, context.plan, context.arguments
        trained = context.get_directory(format_thyda_run_name(plan.batch_tokens, plan.thyda_budgets[-1]))
        model = arguments.model or trained / "model"
        if not model.is_dir() and (arguments.model or "base" not in arguments.only):
            sys.exit(f"{model} is not a directory; pass --model, or run the base part first")
        parameters = {
            "model": model,
            "corpus": arguments.inputs.resolve() / "base",
            "sentence_count": plan.generate_sentences,
            "warmup_count": plan.generate_warmup_sentences,
        }
        self._thyda = context.start_worker("generate Thyda", "generation", parameters)
        parameters |= {"peer_batch_tokens": plan.generate_batch_tokens}
        self._peer = context.start_worker("generate transformers", "generation", parameters)

    def measure_rates(self) -> None:
        for worker in (self._thyda, self._peer):
            self._context.run_to_completion(worker)
            for label, timing in worker.read_results().get("timings", {}).items():
                result = {key: value for key, value in timing.items() if key != "translations"}
                summary = f"{result['sentences_per_second']:9,.1f} sentences/s {result['memory_gb']:5.1f} GB"
                summary += f"; warm-up {result['warmup_seconds']:.1f} s"
                self._context.report(f"{worker.name} {label}", result, summary)

    def compute_ratio(self) -> float | None:
        thyda, peer = (worker.read_results().get("timings", {}) for worker in (self._thyda, self._peer))
        if "beam 4" not in thyda or not peer:
            return None
        ours, theirs = thyda["beam 4"], max(peer.values(), key=lambda timing: timing["sentences_per_second"])
        ratio = ours["sentences_per_second"] / theirs["sentences_per_second"]
        identical = fmean(a == b for a, b in zip(ours["translations"], theirs["translations"], strict=True))
        self._context.report(
            "generate beam 4",
            {"ratio": ratio, "identical_share": identical},
            f"{ratio:.2f}x transformers; {identical:.1%} of {len(ours['translations']):,} outputs identical",
        )
        return ratio
