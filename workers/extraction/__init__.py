"""Turns conversations and notes into statements in their own words."""

from workers.extraction.model import Statement, Turn
from workers.extraction.wording import CATEGORIES

__all__ = ["CATEGORIES", "Statement", "Turn"]
