"""`thyda evaluate`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from thyda.cli import options
from thyda.errors import ThydaError


def command(
    ref: Annotated[Path, Option(help="The reference translations, one a line.")],
    hyp: Annotated[
        list[Path] | None, Option(metavar="HYP...", help="Translations. Each is tested against the first.")
    ] = None,
    # An option takes one value, so the later files of `--hyp A B C` arrive as arguments.
    extra_hypotheses: Annotated[list[Path] | None, Argument(hidden=True, metavar="")] = None,
    model: Annotated[Path | None, Option(help="A model to score, instead of --hyp.")] = None,
    src: Annotated[
        Path | None, Option(help="The sources, for --model to translate and for the error analysis.")
    ] = None,
    source: options.SourceLanguage = None,
    target: options.TargetLanguage = None,
    domains: Annotated[Path | None, Option(help="Each line's domain, one label a line.")] = None,
    robustness: Annotated[
        bool, Option("--robustness", help="Translate again in capitals, with typos and without accents.")
    ] = False,
    comet: Annotated[bool, Option("--comet", help="Add COMET. It needs the comet extra.")] = False,
    comet_model: Annotated[
        str | None, Option(metavar="MODEL", help="Add COMET by this model: a hub name or a .ckpt file.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a list with an object for each system.")] = False,
) -> None:
    """Score translations with BLEU and chrF, and analyse their errors."""
    from thyda.evaluation.comet import DEFAULT_MODEL, CometScorer
    from thyda.evaluation.files import evaluate_files, evaluate_model
    from thyda.evaluation.output import format_json, format_text

    scorer = CometScorer(comet_model or DEFAULT_MODEL) if comet or comet_model else None
    if hyp and not model:
        if robustness:
            raise ThydaError(
                "--robustness translates perturbed sources, so it requires --model instead of --hyp"
            )
        systems = [*hyp, *(extra_hypotheses or [])]
        results = evaluate_files(ref, systems, src, source, target, domains=domains, comet=scorer)
    elif model and src and not hyp and not extra_hypotheses:
        systems = [model]
        results = [
            evaluate_model(
                ref, model, src, source, target, domains=domains, comet=scorer, robustness=robustness
            )
        ]
    else:
        raise ThydaError("give either --hyp FILE..., or --model DIRECTORY with --src FILE")
    results_by_system = list(zip(map(str, systems), results, strict=True))
    text = format_json(results_by_system) if as_json else format_text(results_by_system)
    # UTF-8 in any locale, as for translations.
    sys.stdout.buffer.write(f"{text}\n".encode(errors="surrogateescape"))
