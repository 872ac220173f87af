"""The built-in profiles, one JSON file for each operator group: which tests, and what tolerance."""

from pathlib import Path

FOLDER = Path(__file__).parent
