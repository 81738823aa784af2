"""The docs' commands, settings, recipes and links."""

import re
import tomllib
from pathlib import Path

import msgspec
import pytest
import typer
import yaml

from wfc.cli.app import COMMANDS, app
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_runtime.config import Config

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r'(?ms)^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page.read_text(encoding="utf-8"))


def command_named(name):
    group = typer.main.get_command(app)
    return group.resolve_command(group.make_context("wfc", [name], resilient_parsing=True), [name])[1]


@every_page
def test_commands_and_their_flags_exist(page):
    text = page.read_text(encoding="utf-8")
    calls = re.findall(r"`wfc ([a-z][^`]*)`", text)
    calls += [
        c
        for kind, _, code in blocks(page)
        if kind in ("sh", "console")
        for c in re.findall(r"(?m)^(?:\$ )?wfc ([a-z].*)", code)
    ]
    for name, *words in (re.sub(r"'.*?'|\".*?\"|(#|&&).*", "", call).split() for call in calls):
        assert name in COMMANDS
        known = {
            flag for parameter in command_named(name).params for flag in (*parameter.opts, *parameter.secondary_opts)
        }
        unknown = {word.partition("=")[0] for word in words if word.startswith("--")} - known - {"--help"}
        assert not unknown or name == "run", f"wfc {name} has no {unknown}"


@every_page
def test_settings_and_recipes_are_valid(page):
    for language, name, text in blocks(page):
        if language == "toml" and name in ("", "wfc.toml"):
            assert msgspec.convert(tomllib.loads(text), Config) != Config()
        elif language == "yaml" and text.startswith("name:") and not name and page.name != "rules.md":
            assert analyse_data(yaml.safe_load(text), dialect="wfc").errors == ()


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_in_its_help(name):
    assert re.search(rf"Examples?:\n.*wfc {name}", command_named(name).help, re.S)
