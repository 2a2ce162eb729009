"""Adapting a model of mBART-25's shape: `thyda adapt` beside a tuned Seq2SeqTrainer."""

from dataclasses import asdict

from adapt.mbart_inputs import SUBWORDS_FILE, VOCABULARY_SIZE
from context import Context
from training_run import TrainingRun, count_matrix_parameters

# Thyda's default. It keeps single characters too, so its share of the peak is slightly understated.
TRIMMED_PIECES = 32_000


class MbartPart:
    name = "mbart"

    def __init__(self, context: Context) -> None:
        self._context, plan = context, context.plan
        corpus = context.arguments.inputs.resolve() / "mbart"
        parameters = {"subwords": corpus / SUBWORDS_FILE, "shape": asdict(plan.mbart_shape)}
        self._builder = context.start_worker("mbart checkpoint", "mbart_checkpoint", parameters)
        checkpoint = self._builder.directory / "model"
        settings = {
            "adapt.pieces": TRIMMED_PIECES,
            "train.batch_tokens": plan.mbart_batch_tokens,
            "train.updates": plan.thyda_throughput_updates,
            # Without a constant phase there is no checkpoint at the start of the decay.
            "train.decay": 1,
        }
        name = f"mbart Thyda {plan.mbart_batch_tokens}"
        self._thyda = context.start_thyda(name, ["adapt", checkpoint], corpus, settings, wait_for_model=True)
        parameters = {
            "checkpoint": checkpoint,
            "pairs": corpus / "train.tsv",
            "batch_sizes": plan.trainer_batch_sizes,
            "updates": plan.trainer_updates,
            "loader_workers": plan.trainer_workers,
            "compiled": context.arguments.compile_peers,
        }
        self._trainer = context.start_worker(
            "mbart Seq2SeqTrainer", "seq2seq_trainer", parameters, _TrainerRun
        )
        self._waiting = [self._thyda, self._trainer]
        context.startup_hooks.append(self._resume_when_built)
        self._thyda_result = self._trainer_result = None

    def _resume_when_built(self) -> None:
        """Both contestants import their libraries while the checkpoint is written."""
        for run in [run for run in self._waiting if self._builder.has_exited() and run.is_suspended()]:
            run.resume()
            self._waiting.remove(run)

    def measure_thyda(self) -> None:
        self._thyda_result = self._measure_run(self._thyda, TRIMMED_PIECES)

    def measure_trainer(self) -> None:
        self._trainer_result = self._measure_run(self._trainer, VOCABULARY_SIZE)

    def _measure_run(self, run: TrainingRun, vocabulary_size: int) -> dict | None:
        parameters = count_matrix_parameters(self._context.plan.mbart_shape, vocabulary_size)
        result = self._context.measure_training(run, parameters)
        run.kill()
        return result

    def compute_ratio(self) -> float | None:
        if not self._thyda_result or not self._trainer_result:
            return None
        ratio = self._thyda_result["tokens_per_second"] / self._trainer_result["tokens_per_second"]
        summary = f"{ratio:.2f}x Seq2SeqTrainer at {self._trainer_result['batch_size']} sentences a batch"
        self._context.report("mbart throughput", {"ratio": ratio}, summary)
        return ratio


class _TrainerRun(TrainingRun):
    def _is_ready(self) -> bool:
        # Its first suspension only waits for the checkpoint.
        return "loaded" in self.read_results() and self.is_suspended()
