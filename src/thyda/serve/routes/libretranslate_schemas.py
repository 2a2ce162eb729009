"""The request and response bodies of the LibreTranslate API."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from thyda.serve.request_parsing import ApiRequest

DOUBTFUL_DESCRIPTION = "Present if a sentence failed a check: its source, target, doubts, line and paragraph."
UNTRANSLATED_DESCRIPTION = "Present if any text was left untranslated: the count for each reason."


class DetectRequest(ApiRequest):
    q: str | list[str] = Field(min_length=1, description="The text or, in JSON, a list of texts.")


class LanguagePairRequest(ApiRequest):
    source: str = Field("auto", description="A language code, or auto.")
    target: str = Field(description="A language code.")

    @property
    def source_code(self) -> str | None:
        """None if the language must be detected."""
        return None if self.source.lower() == "auto" else self.source


class TranslateRequest(LanguagePairRequest):
    q: str | list[str] = Field(min_length=1, description="The text or, in JSON, a list of texts.")
    format: Literal["text", "html", "md"] = "text"
    alternatives: int = Field(
        0, ge=0, description="Accepted for compatibility; no alternatives are returned."
    )
    sentences: bool = Field(False, description="Also return each sentence with its translation.")


class TranslateFileRequest(LanguagePairRequest):
    file: Any = Field(description="The document.", json_schema_extra={"type": "string", "format": "binary"})
    auto_swap: bool = Field(
        False, description="Reverse the direction if the document is already in the target language."
    )


class DetectedLanguage(BaseModel):
    language: str
    confidence: float = Field(description="From 0 to 100.")


class SentencePair(BaseModel):
    source: str
    target: str
    doubts: list[str] = Field(description="The quality issues that remain after retries.")


class DoubtfulSentence(SentencePair):
    line: int | None = Field(None, description="The source line, from 1. Absent if the format has no lines.")
    paragraph: int = Field(description="The number of its paragraph, cue or message, from 1.")


class TranslateResponse(BaseModel):
    """When q is a list, each field is a list with an entry for each text."""

    translatedText: str | list[str]
    detectedLanguage: DetectedLanguage | list[DetectedLanguage] | None = Field(
        None, description="Present if source is auto."
    )
    alternatives: list[Any] | None = Field(None, description="Present if requested, and always empty.")
    sentences: list[SentencePair] | list[list[SentencePair]] | None = Field(
        None, description="Present if requested."
    )
    doubtfulSentences: list[DoubtfulSentence] | list[list[DoubtfulSentence]] | None = Field(
        None, description=DOUBTFUL_DESCRIPTION
    )
    untranslated: dict[str, int] | list[dict[str, int]] | None = Field(
        None, description=UNTRANSLATED_DESCRIPTION
    )


class TranslateFileResponse(BaseModel):
    translatedFileUrl: str = Field(description="The download URL. It expires after 30 minutes.")
    source: str = Field(description="The language that was translated from.")
    target: str = Field(description="The language that was translated into.")
    unchanged: bool = Field(description="Whether the output is identical to the input.")
    doubtfulSentences: list[DoubtfulSentence] | None = Field(None, description=DOUBTFUL_DESCRIPTION)
    untranslated: dict[str, int] | None = Field(None, description=UNTRANSLATED_DESCRIPTION)


class LanguageInfo(BaseModel):
    code: str
    name: str
    targets: list[str]


class ErrorResponse(BaseModel):
    error: str
