"""Planning the stages that turn a recipe's corpora into clean shards."""

from collections.abc import Mapping, Sequence

from thyda.corpus.sources import Source, expand_sources
from thyda.errors import ThydaError
from thyda.recipe.settings import BOTH_DIRECTIONS, DEV, Recipe
from thyda.recipe.stages import data as data_stages
from thyda.workflow.stage import Stage, StageOutput


class DataPlan:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.languages = list(recipe.languages)
        # Every corpus that the recipe names, with the languages that it is read in.
        self.inputs: list[tuple[Source, list[str]]] = []
        self.cleaning_stages: list[Stage] = []
        self._plan_stages()

    def get_corpus_names(self, *stages: str) -> list[str]:
        names = []
        for stage in self.cleaning_stages:
            if stage.name in stages:
                names += [*(source.label for source in stage.arguments["sources"]), *stage.arguments["made"]]
        return names

    def get_monolingual_names(self) -> list[str]:
        return self.get_corpus_names(*(f"clean.{code}" for code in self.languages))

    def _resolve_sources(self, sources: Sequence[Source], languages: list[str]) -> list[Source]:
        from thyda.corpus.cleaning.files import pair_sources

        resolved = pair_sources(expand_sources(sources, self.recipe.data.folder.expanduser()), languages)
        self.inputs += [(source, languages) for source in resolved]
        return resolved

    def _resolve_single_source(self, source: Source) -> Source:
        resolved = self._resolve_sources([source], self.languages)
        if len(resolved) > 1:
            raise ThydaError(
                f"{source} matches {len(resolved)} files, but a validation or test set must be one corpus"
            )
        return resolved[0]

    def _plan_stages(self) -> None:
        recipe = self.recipe
        data = recipe.data
        languages = self.languages
        parallel = self._resolve_sources(data.parallel, languages)
        aligned = {}
        if data.documents:
            documents = expand_sources(data.documents, data.folder.expanduser())
            options = {"encoder": recipe.align.encoder} if recipe.align and recipe.align.encoder else {}
            alignment = data_stages.align_corpus("align", documents=documents, languages=languages, **options)
            aligned = {"aligned documents": alignment / "pairs.jsonl"}
        corpora_by_set = {DEV: {BOTH_DIRECTIONS: data.dev}, **data.test} if data.dev else data.test
        sets: dict[str, Mapping[str, Source | StageOutput]] = {
            name: {side: self._resolve_single_source(source) for side, source in sides.items()}
            for name, sides in corpora_by_set.items()
        }
        split_pairs: list[StageOutput] = []
        unpaired: dict[str, dict[str, StageOutput]] = {code: {} for code in languages}
        if data.split.pair_count:
            arguments = {
                "languages": languages,
                "settings": recipe.clean,
                "sizes": data.split,
                "seed": recipe.seed,
            }
            split = data_stages.split_corpus("split", sources=parallel, made=aligned, **arguments)
            split_pairs = [split / "drawn"]
            sets |= {
                name: {BOTH_DIRECTIONS: split / f"{name}.jsonl"}
                for name in (DEV, "test")
                if getattr(data.split, name)
            }
            if data.split.monolingual:
                unpaired = {code: {"split from the pairs": split / f"{code}.jsonl"} for code in languages}
        self.held_out = data_stages.hold_out_sets("held-out", sets=sets, languages=languages)

        self.authentic = self._plan_cleaning("clean", parallel, aligned, languages, split_pairs)
        self.monolingual: dict[str, StageOutput] = {}
        self.provided_synthetic: dict[str, StageOutput] = {}
        for code in languages:
            if recipe.has_monolingual(code):
                sources = self._resolve_sources(data.monolingual.get(code, []), [code])
                self.monolingual[code] = self._plan_cleaning(
                    f"clean.{code}", sources, unpaired[code], [code], []
                )
            if sources := self._resolve_sources(data.synthetic.get(code, []), languages):
                self.provided_synthetic[code] = self._plan_cleaning(
                    f"clean.synthetic.{code}", sources, {}, languages, []
                )

    def _plan_cleaning(
        self,
        name: str,
        sources: list[Source],
        generated: Mapping[str, StageOutput],
        languages: list[str],
        extra_held_out: list[StageOutput],
    ) -> StageOutput:
        stage = data_stages.clean_corpora(
            name,
            sources=sources,
            made=generated,
            languages=languages,
            settings=self.recipe.clean,
            held_out=[self.held_out / "sets", *extra_held_out],
        )
        self.cleaning_stages.append(stage)
        return stage / "shards"

    def get_texts(self, languages: Sequence[str], monolingual: bool = True) -> dict[str, list[StageOutput]]:
        extra = self.monolingual if monolingual else {}
        return {code: [self.authentic, *([extra[code]] if code in extra else [])] for code in languages}
