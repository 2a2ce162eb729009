"""The overhead of `Translator`, the command and the server on the built-in model, over minimal baselines."""

import gzip
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from itertools import chain, cycle, islice
from pathlib import Path
from statistics import median, quantiles

from thyda import Translator
from thyda.inference.ctranslate2_engine import BATCH_TOKENS
from thyda.inference.generator import SequenceGenerator
from thyda.inference.loading import load_translator
from thyda.model.registry import STARTER_DIRECTORY
from thyda.partitions import count_available_cores
from thyda.text.codec import Direction
from thyda.text.sentences import split_sentences

DIRECTION = Direction("en", "is")
REPEAT_COUNT = 3
CLIENT_COUNT = 16
REQUEST_COUNT = 160
THYDA_COMMAND = [sys.executable, "-m", "thyda"]
SENTENCE = "The government wants to build a new school in the town."
MINIMAL_SCRIPT = """
import sys, ctranslate2, sentencepiece
subwords = sentencepiece.SentencePieceProcessor(sys.argv[1] + "/subwords.model")
source = subwords.encode(sys.argv[2], out_type=str) + ["</s>"]
engine = ctranslate2.Translator(sys.argv[1] + "/ctranslate2")
result = engine.translate_batch([source], [["<2is>"]], beam_size=4)
print(subwords.decode(result[0].hypotheses[0]))
"""
PEAK_MEMORY_SCRIPT = """
import os, subprocess, sys
print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)
"""


def time_call(function: Callable[..., object], *arguments: object) -> float:
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def time_alternately(
    run_thyda: Callable[[], object], run_baseline: Callable[[], object], repeat_count: int
) -> tuple[float, float]:
    """Return the median seconds of `run_thyda` and of `run_baseline`."""
    durations = [(time_call(run_thyda), time_call(run_baseline)) for _ in range(repeat_count)]
    thyda_seconds, baseline_seconds = zip(*durations, strict=True)
    return median(thyda_seconds), median(baseline_seconds)


def measure_document(paragraphs: list[str]) -> None:
    text = "\n\n".join(paragraphs)
    generator = SequenceGenerator.load(STARTER_DIRECTORY)
    sources = generator.encode_sources(split_sentences(text, "en"), DIRECTION)
    prefixes = [generator.sequence_encoder.build_decoder_prefix(DIRECTION)] * len(sources)
    engine = load_translator(
        STARTER_DIRECTORY / "ctranslate2", "cpu", inter_threads=count_available_cores(), intra_threads=1
    )
    options = {"beam_size": 4, "max_batch_size": BATCH_TOKENS["cpu"], "batch_type": "tokens"}
    translators = [Translator("starter") for _ in range(REPEAT_COUNT)]
    for translator in translators:
        translator.translate(SENTENCE, *DIRECTION)
    seconds, baseline_seconds = time_alternately(
        lambda: translators.pop().translate(text, *DIRECTION),
        lambda: engine.translate_batch(sources, prefixes, **options),
        REPEAT_COUNT,
    )
    print(
        f"{len(sources)} sentences: {seconds:.2f} s, "
        f"CTranslate2 alone {baseline_seconds:.2f} s: {seconds / baseline_seconds:.2f}x"
    )


def measure_cold_start() -> None:
    run_command = partial(subprocess.run, check=True, capture_output=True)
    seconds, baseline_seconds = time_alternately(
        lambda: run_command([*THYDA_COMMAND, "translate", "--model", "starter", SENTENCE]),
        lambda: run_command([sys.executable, "-c", MINIMAL_SCRIPT, STARTER_DIRECTORY, SENTENCE]),
        3 * REPEAT_COUNT,
    )
    print(
        f"cold start: {seconds:.2f} s, "
        f"minimal script {baseline_seconds:.2f} s: {seconds / baseline_seconds:.2f}x"
    )


def request_translation(connection: HTTPConnection, text: str) -> None:
    body = json.dumps({"q": text, "source": "en", "target": "is"}).encode()
    connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
    assert json.load(connection.getresponse())["translatedText"]


def measure_latencies(address: str, texts: list[str]) -> list[float]:
    """Send `texts` sequentially over one connection, and return each request's seconds."""
    connection = HTTPConnection(address)
    return [time_call(request_translation, connection, text) for text in texts]


def measure_throughput(address: str, texts: list[str], client_count: int) -> float:
    """Print the latency percentiles with `client_count` concurrent clients; return requests per second."""
    partitions = [texts[index::client_count] for index in range(client_count)]
    start_time = time.perf_counter()
    with ThreadPoolExecutor(client_count) as pool:
        latencies = list(chain.from_iterable(pool.map(partial(measure_latencies, address), partitions)))
    throughput = len(latencies) / (time.perf_counter() - start_time)
    percentiles = quantiles(latencies, n=100)
    print(
        f"concurrency {client_count}: {throughput:.0f} requests per second, "
        f"p50 {1000 * percentiles[49]:.0f} ms, p99 {1000 * percentiles[98]:.0f} ms"
    )
    return throughput


def measure_server(sentences: list[str]) -> None:
    command = [*THYDA_COMMAND, "serve", "--model", "starter", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        address = process.stderr.readline().split("//")[1].strip()
        translator = Translator("starter")
        connection = HTTPConnection(address)
        overheads = [
            time_call(request_translation, connection, text)
            - time_call(translator.translate, text, *DIRECTION)
            for text in sentences[:60]
        ]
        print(f"HTTP overhead for one client, over a direct call: {1000 * median(overheads):.1f} ms")
        sequential_throughput = measure_throughput(address, sentences[:REQUEST_COUNT], 1)
        concurrent_throughput = measure_throughput(address, sentences[:REQUEST_COUNT] * 3, CLIENT_COUNT)
        speedup = concurrent_throughput / sequential_throughput
        print(f"{CLIENT_COUNT} clients get {speedup:.2f}x the throughput of one")
        with ThreadPoolExecutor(1) as pool:
            pool.submit(measure_latencies, address, [" ".join(sentences)])
            time.sleep(0.5)
            latency = median(measure_latencies(address, sentences[:10]))
            print(f"sentence latency while a long document is translated: {1000 * latency:.0f} ms")
        process.terminate()


def measure_memory(words: list[str], work_directory: Path) -> None:
    """Repeat `words` as one-word lines, so that a million lines take minutes and not hours."""
    input_path = work_directory / "lines.txt"
    command = [*THYDA_COMMAND, "translate", "--model", "starter", "--from", "en"]
    command += ["-i", str(input_path), "-o", os.devnull]
    for line_count in (100_000, 1_000_000):
        lines = islice(cycle(f"{word}\n" for word in words), line_count)
        input_path.write_text("".join(lines), encoding="utf-8")
        # A child's ru_maxrss starts at its parent's, so a minimal process is the parent.
        peak_kb = subprocess.run(
            [sys.executable, "-S", "-c", PEAK_MEMORY_SCRIPT, *command], capture_output=True, check=True
        ).stdout
        print(f"{line_count:,} lines: peak {int(peak_kb) / 1024:.0f} MB")


def run_benchmark(data_directory: Path, work_directory: Path) -> None:
    # No setting of the translator was tuned on Wikipedia.
    with gzip.open(data_directory / "mono" / "wikipedia.en.gz", "rt", encoding="utf-8") as file:
        sentences = [line.strip() for line in islice(file, 20_000, 60_000, 80) if line.strip()]
    for sentence_count in (40, len(sentences)):
        measure_document([" ".join(sentences[start : start + 4]) for start in range(0, sentence_count, 4)])
    measure_cold_start()
    measure_server(sentences)
    measure_memory([sentence.split()[-1] for sentence in sentences[:100]], work_directory)
