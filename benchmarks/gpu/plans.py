"""The sizes of the benchmark."""

from argparse import Namespace
from dataclasses import dataclass, replace

from train.peer_configs import Shape

# Thyda writes a record every 20 updates. The first holds compilation, and the second the suspension.
MIN_THYDA_UPDATES = 60


@dataclass(frozen=True)
class Plan:
    base_shape: Shape
    batch_tokens: int
    large_batch_tokens: int
    peer_updates: int
    peer_large_batch_updates: int
    # The learning rate decays to zero, so each budget is a run of its own.
    thyda_budgets: tuple[int, ...]
    thyda_throughput_updates: int
    eole_workers: int

    mbart_shape: Shape
    mbart_batch_tokens: int
    # Sentences a batch. The first size that fits in memory is used.
    trainer_batch_sizes: tuple[int, ...]
    trainer_updates: int
    trainer_workers: int

    generate_sentences: int
    generate_warmup_sentences: int
    generate_batch_tokens: tuple[int, ...]


FULL = Plan(
    base_shape=Shape(encoder_layers=6, decoder_layers=6, width=512, feed_forward=2048, heads=8),
    batch_tokens=16_384,
    large_batch_tokens=49_152,
    peer_updates=400,
    peer_large_batch_updates=30,
    thyda_budgets=(120, 200, 320),
    thyda_throughput_updates=80,
    eole_workers=3,
    mbart_shape=Shape(encoder_layers=12, decoder_layers=12, width=1024, feed_forward=4096, heads=16),
    # Thyda's default. Its five runs hold their activations at once in start-up, and must fit in 80 GB.
    mbart_batch_tokens=8192,
    trainer_batch_sizes=(256, 192, 128, 64, 32, 16),
    trainer_updates=40,
    trainer_workers=4,
    generate_sentences=4000,
    generate_warmup_sentences=4000,
    generate_batch_tokens=(36_000, 12_000),
)
TOY_SHAPE = Shape(encoder_layers=1, decoder_layers=1, width=32, feed_forward=64, heads=4)
TOY = Plan(
    base_shape=TOY_SHAPE,
    batch_tokens=256,
    large_batch_tokens=384,
    peer_updates=20,
    peer_large_batch_updates=15,
    thyda_budgets=(MIN_THYDA_UPDATES,),
    thyda_throughput_updates=MIN_THYDA_UPDATES,
    eole_workers=1,
    mbart_shape=TOY_SHAPE,
    mbart_batch_tokens=128,
    trainer_batch_sizes=(2,),
    trainer_updates=10,
    trainer_workers=1,
    generate_sentences=16,
    generate_warmup_sentences=2,
    generate_batch_tokens=(400, 200),
)


def select_plan(arguments: Namespace) -> Plan:
    plan = TOY if arguments.toy else FULL
    if plan is FULL and arguments.device == "cpu":
        plan = replace(
            plan, generate_sentences=300, generate_warmup_sentences=16, generate_batch_tokens=(2000, 500)
        )
    return replace(plan, thyda_budgets=tuple(sorted(set(arguments.budgets or plan.thyda_budgets))))
