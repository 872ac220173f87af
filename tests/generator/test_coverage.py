"""The page of operators."""

from pathlib import Path

from tosavec.generator.coverage.operators import page


def test_the_page_is_current():
    stored = Path(__file__).parents[2] / "docs" / "operators.md"
    assert stored.read_text() == page(), "run make generated"


def test_it_has_the_counts_of_the_specification():
    assert "75 operators and 389 type rows" in page()
