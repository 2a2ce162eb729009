"""Transformer-base from scratch: throughput and time to quality, beside Sockeye and eole."""

from dataclasses import asdict

from context import Context
from train.corpus import PIECES
from training_run import ThydaRun, TrainingRun, count_matrix_parameters


def format_thyda_run_name(batch_tokens: int, updates: int) -> str:
    return f"base Thyda {batch_tokens} x {updates}"


class BasePart:
    name = "base"

    def __init__(self, context: Context) -> None:
        self._context, self._plan = context, context.plan
        self._corpus = context.arguments.inputs.resolve() / "base"
        plan, small, large = self._plan, self._plan.batch_tokens, self._plan.large_batch_tokens
        self._thyda_runs = [self._start_thyda(small, updates) for updates in plan.thyda_budgets]
        self._throughput_runs: list[TrainingRun] = [
            self._start_thyda(large, plan.thyda_throughput_updates),
            self._start_peer("Sockeye", "fp16", large, plan.peer_large_batch_updates, scored=False),
            self._start_peer("eole", "fp16", large, plan.peer_large_batch_updates, scored=False),
            self._start_peer("eole", "bf16", large, plan.peer_large_batch_updates, scored=False),
        ]
        self._peer_runs = [
            self._start_peer(peer, "fp16", small, plan.peer_updates, scored=True)
            for peer in ("Sockeye", "eole")
        ]
        models = {run.name: run.directory / "model" for run in self._thyda_runs}
        parameters = {"corpus": self._corpus, "models": models}
        self._scorer = context.start_worker("base Thyda scoring", "thyda_scoring", parameters)
        self._results: dict[TrainingRun, dict] = {}

    def _start_thyda(self, batch_tokens: int, updates: int) -> ThydaRun:
        settings = {f"model.{key}": value for key, value in asdict(self._plan.base_shape).items()}
        settings |= {"vocabulary.size": PIECES, "train.batch_tokens": batch_tokens, "train.updates": updates}
        name = format_thyda_run_name(batch_tokens, updates)
        return self._context.start_thyda(name, ["train"], self._corpus, settings)

    def _start_peer(
        self, peer: str, precision: str, batch_tokens: int, updates: int, *, scored: bool
    ) -> TrainingRun:
        parameters = {
            "corpus": self._corpus,
            "shape": asdict(self._plan.base_shape),
            "batch_tokens": batch_tokens,
            "updates": updates,
            "scored": scored,
            # Compilation would take many times as long as the scored run itself.
            "compiled": self._context.arguments.compile_peers and not scored,
        }
        if peer == "eole":
            parameters |= {"precision": precision, "loader_workers": self._plan.eole_workers}
        name = f"base {peer} {precision} {batch_tokens} x {updates}"
        python = self._context.peer_interpreters.get(peer.lower())
        return self._context.start_worker(name, f"{peer.lower()}_training", parameters, TrainingRun, python)

    def measure_throughput(self) -> None:
        parameters = count_matrix_parameters(self._plan.base_shape, PIECES)
        for run in (*self._throughput_runs, *self._thyda_runs, *self._peer_runs):
            if result := self._context.measure_training(run, parameters):
                self._results[run] = result
            if run in self._throughput_runs:
                run.kill()

    def score_models(self) -> None:
        """Nothing is timed here, so the runs save and translate concurrently."""
        context = self._context
        for run in self._peer_runs:
            run.resume()
        context.run_to_completion(*self._thyda_runs)
        context.run_to_completion(self._scorer, *self._peer_runs)
        thyda_scores = self._scorer.read_results()
        for run in (*self._peer_runs, *self._thyda_runs):
            chrf = run.read_results().get("chrf", thyda_scores.get(run.name))
            if chrf is not None and (result := self._results.get(run)):
                result["chrf"] = chrf
                context.report(run.name, result, f"chrF {chrf:.1f} after {result['training_seconds']:.1f} s")
        self._report_time_to_quality()

    def _report_time_to_quality(self) -> None:
        thyda, peers = (
            [self._results[run] for run in runs if "chrf" in self._results.get(run, ())]
            for runs in (self._thyda_runs, self._peer_runs)
        )
        if not thyda or not peers:
            return
        best = max(peers, key=lambda result: result["chrf"])
        reached = next((result for result in thyda if result["chrf"] >= best["chrf"]), None)
        if not reached:
            self._context.report("base time to quality", None, f"no budget reached chrF {best['chrf']:.1f}")
            return
        ratio = best["training_seconds"] / reached["training_seconds"]
        peer_total, thyda_total = (r["training_seconds"] + r["compilation_seconds"] for r in (best, reached))
        self._context.report(
            "base time to quality",
            {"chrf": best["chrf"], "ratio": ratio, "ratio_with_compilation": peer_total / thyda_total},
            f"chrF {best['chrf']:.1f} {ratio:.2f}x sooner; {peer_total / thyda_total:.2f}x with compilation",
        )

    def compute_ratio(self) -> float | None:
        rates = {run: result["tokens_per_second"] for run, result in self._results.items()}
        peers = [run for run in rates if not isinstance(run, ThydaRun)]
        # One run for each batch size, as for the peers: the best of all budgets would select for noise.
        longest = [run for run in self._thyda_runs if run in rates][-1:]
        thyda = [run for run in (*longest, self._throughput_runs[0]) if run in rates]
        if not thyda or not peers:
            return None
        best_thyda, best_peer = (max(runs, key=rates.get) for runs in (thyda, peers))
        # Thyda learns its own vocabulary of the same size. Splitting text further must not count as speed.
        token_ratio = self._scorer.read_results().get("token_ratio")
        ratio = rates[best_thyda] / rates[best_peer] / (token_ratio or 1)
        correction = f"divided by {token_ratio:.3f}" if token_ratio else "not corrected"
        self._context.report(
            "base throughput",
            {"ratio": ratio, "peer": best_peer.name, "token_ratio": token_ratio},
            f"{ratio:.2f}x {best_peer.name}, {correction} for the vocabularies' token counts",
        )
        return ratio
