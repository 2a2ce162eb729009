"""The peers' hyperparameters for transformer-base: the CPU benchmark's tuned ones, scaled to its size."""

from train.peer_configs import Settings, Shape

DECODING_BATCH_SIZE = 250


def build_settings(peer: str, shape: dict, batch_tokens: int, updates: int) -> Settings:
    decay, positions, embedding_scale = {
        "sockeye": ("linear-decay", "fixed", 1.0),
        # Rotary positions are slower without eole's CUDA extension, and transformer-base has none.
        "eole": ("cosine", "SinusoidalInterleaved", 0.64),
    }[peer]
    return Settings(
        shape=Shape(**shape),
        learning_rate=1.5e-3,
        warmup=updates // 4,
        batch_tokens=batch_tokens,
        decay=decay,
        dropout=0.1,
        updates=updates,
        checkpoints=1,
        positions=positions,
        init_std=embedding_scale * shape["width"] ** -0.5,
    )
