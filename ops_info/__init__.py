"""The built-in profiles, one JSON file for each operator group: which tests, and what tolerance."""

from pathlib import Path

FOLDER = Path(__file__).parent
FOLDER_1_1 = "tosa-1.1"
"""Within a folder of profiles: what is added to them for that version of TOSA."""
