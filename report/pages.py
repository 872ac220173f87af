"""What every HTML page shares: templates that escape their text, and the files put inline."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tosavec.report.text import one_line


def asset(name: str) -> str:
    return files("tosavec.report").joinpath("templates", name).read_text("utf-8")


def page(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("tosavec.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(text=one_line, **values)
