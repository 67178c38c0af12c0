"""The command tree, on which the modules in `commands` hang themselves."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

EVALUATE = "Evaluate a model"
DECIDE = "Read the results and decide"
PREPARE = "Prepare data and serve models"

# What a new user needs comes first; the rest follow by name.
_FIRST = ("demo", "check", "run", "import", "runs", "sql", "compare", "gate", "report", "audit")


class _Root(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Plain text, since importing the libraries that draw help takes longer than all the rest."""
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        names = [*_FIRST, *sorted(self.commands.keys() - set(_FIRST))]
        for panel in (EVALUATE, DECIDE, PREPARE):
            members = [name for name in names if getattr(self.commands[name], "rich_help_panel", None) == panel]
            with formatter.section(panel):
                formatter.write_dl([(name, self.commands[name].help or "") for name in members])
        with formatter.section("Options"):
            formatter.write_dl([("--version", "Print the version."), ("--help", "Show this, or a command's own.")])
        self.format_epilog(ctx, formatter)


class _Tasks(TyperGroup):
    """Its commands are made when they are asked for, so that no other command waits for the tasks to load."""

    def list_commands(self, ctx: Any) -> list[str]:
        if not self.commands:
            from cxrgate.cli.task_commands import task_commands

            self.commands = task_commands(str(self.name))
        return list(self.commands)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return self.commands[cmd_name] if cmd_name in self.list_commands(ctx) else None


app = typer.Typer(
    name="cxrgate",
    cls=_Root,
    help="Find out whether a deployed chest X-ray model is fit to use. Start with `cxrgate demo`.",
    epilog="Exit status: 0 done or passed, 1 a gate failed, 2 bad usage or input, 3 incomplete or inconclusive.",
    invoke_without_command=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_run = typer.Typer(cls=_Tasks, help="Ask a model a benchmark. The same command again resumes.", no_args_is_help=True)
_import = typer.Typer(
    cls=_Tasks, help="Score results that were made elsewhere, with no endpoint.", no_args_is_help=True
)
app.add_typer(_run, name="run", rich_help_panel=EVALUATE)
app.add_typer(_import, name="import", rich_help_panel=EVALUATE)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cxrgate {version('cxrgate')}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    if context.invoked_subcommand is None:
        typer.echo(context.get_help(), err=True)
        raise typer.Exit(2)
