"""Parsing documents into blocks of text and inline codes, and rendering them with translated blocks."""

from thyda.documents.registry import SUFFIXES, detect_format

__all__ = ["SUFFIXES", "detect_format"]
