"""A command's help: --help on one screen, and --help-all with every option."""

import shutil
import textwrap
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperOption

from evalkit.options.declaration import COMMON

HELP_ALL = "--help-all"
FEW_OPTIONS = 8  # a command with no more than these shows them all in --help
UNDER_NO_HEADING = "Options"
WIDEST_TEXT = 120
WIDEST_NAME = 22  # a longer one has its own line, above its help
INDENT = "  "


class HelpEntry(NamedTuple):
    """An argument or an option as it is typed, and what it does."""

    name: str
    help: str


class CommandWithShortHelp(TyperCommand):
    """A command whose --help has only its arguments, its most used options and its examples."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        help_all = TyperOption(
            param_decls=[HELP_ALL],
            is_flag=True,
            default=False,
            is_eager=True,
            expose_value=False,
            callback=self._show_all,
            help="Show every option.",
        )
        self.params.append(help_all)

    def get_help(self, ctx: Any) -> str:
        groups = self._options_by_heading()
        total = sum(map(len, groups.values()))
        if total <= FEW_OPTIONS:
            return self._text(ctx, groups)
        shown = {name: groups[name] for name in (COMMON, UNDER_NO_HEADING) if name in groups}
        others = total - sum(map(len, shown.values()))
        if not others:
            return self._text(ctx, groups)
        return self._text(ctx, shown, f"{HELP_ALL} shows {others} more options.")

    def _show_all(self, ctx: Any, option: object, asked: bool) -> None:
        if asked and not ctx.resilient_parsing:  # it is resilient while the shell completes a word
            typer.echo(self._text(ctx, self._options_by_heading()))
            raise typer.Exit

    def _options_by_heading(self) -> dict[str, list[HelpEntry]]:
        groups: dict[str, list[HelpEntry]] = {}
        for option in self.params:
            if isinstance(option, TyperOption) and HELP_ALL not in option.opts:
                name = " ".join([", ".join(sorted(option.opts, key=len)), option.metavar or ""])
                heading = option.rich_help_panel or UNDER_NO_HEADING
                groups.setdefault(heading, []).append(HelpEntry(name.strip(), option.help or ""))
        return groups

    def _arguments(self) -> list[HelpEntry]:
        arguments: list[Any] = [part for part in self.params if not isinstance(part, TyperOption)]
        return [HelpEntry(part.metavar or part.name.upper(), part.help or "") for part in arguments]

    def _text(self, ctx: Any, groups: dict[str, list[HelpEntry]], ending: str = "") -> str:
        width = min(shutil.get_terminal_size().columns, WIDEST_TEXT)
        arguments = self._arguments()
        usage = " ".join([ctx.command_path, *(entry.name for entry in arguments), "[OPTIONS]"])
        summary = _wrapped(" ".join((self.help or "").split()), width)
        blocks = [[f"{_bold('Usage:')} {usage}", *summary], _entry_lines(arguments, width)]
        for heading, entries in groups.items():
            blocks.append([_bold(f"{heading}:"), *_entry_lines(entries, width)])
        if self.epilog:
            # An example is never wrapped, so that it can be copied.
            heading, *examples = filter(None, self.epilog.splitlines())
            blocks.append([_bold(heading), *(INDENT + example for example in examples)])
        blocks.append(_wrapped(ending, width))
        return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def use_short_help(app: typer.Typer) -> None:
    """Give --help and --help-all to every command of the application that has help of its own."""
    for command in app.registered_commands:
        if command.add_help_option:
            command.cls = CommandWithShortHelp


def _entry_lines(entries: list[HelpEntry], width: int) -> list[str]:
    """The entries in two columns."""
    lengths = [len(entry.name) for entry in entries if len(entry.name) <= WIDEST_NAME]
    name_width = max(lengths, default=0)
    margin = " " * (len(INDENT) + name_width + 2)
    lines = []
    for entry in entries:
        name = INDENT + entry.name
        text = _wrapped(entry.help, width - len(margin))
        if text and len(entry.name) <= name_width:
            lines.append(name.ljust(len(margin)) + text.pop(0))
        else:
            lines.append(name)
        lines += [margin + line for line in text]
    return lines


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, max(width, 1), break_long_words=False, break_on_hyphens=False)


def _bold(text: str) -> str:
    """Typer takes the style out again where the output is not a terminal."""
    return typer.style(text, bold=True)
