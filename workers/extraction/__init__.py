"""Turns conversations and notes into statements, with or without a language model."""

from workers.extraction.model import ExtractionFailed, Known, Statement, Turn
from workers.extraction.wording import CATEGORIES

__all__ = ["CATEGORIES", "ExtractionFailed", "Known", "Statement", "Turn"]
