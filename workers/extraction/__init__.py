"""Turns conversations and notes into statements, with or without a language model."""

from workers.extraction.model import ExtractionFailed, Known, Statement, Turn
from workers.extraction.wording import CATEGORIES, PATH_KIND

__all__ = ["CATEGORIES", "PATH_KIND", "ExtractionFailed", "Known", "Statement", "Turn"]
