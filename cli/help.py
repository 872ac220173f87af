"""`--help` with a heading over each group of flags."""

import textwrap
from collections import defaultdict

import click

OWN = "Options"
GENERATOR_FLAGS = "Generator flags"
"""So many that only `generate` explains them."""


class Option(click.Option):
    heading = OWN


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[click.Parameter]] = defaultdict(list, {OWN: []})
        for param in self.get_params(ctx):
            if isinstance(param, click.Option):
                sections[param.heading if isinstance(param, Option) else OWN].append(param)
        for heading, params in sections.items():
            with formatter.section(heading):
                if heading == GENERATOR_FLAGS and self.name != "generate":
                    _name_only(params, formatter)
                else:
                    formatter.write_dl(filter(None, (p.get_help_record(ctx) for p in params)))


def _name_only(params: list[click.Parameter], formatter: click.HelpFormatter) -> None:
    names = ", ".join(param.opts[0] for param in params)
    text = f"{names}. `tosavec generate --help` explains them."
    for line in textwrap.wrap(text, formatter.width - 2, break_on_hyphens=False):
        formatter.write(f"  {line}\n")
