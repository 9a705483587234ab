"""The manual against the product. tests/test_install.py runs the README's and the tutorial's commands."""

import re
import shlex
import subprocess
import sys
import tomllib
import types

import click
import msgspec
import pytest

from support.manual import CHECKOUT, PAGES, blocks
from support.runs import assert_all_right, number_in, score_with, true_score
from vcheck.cli.main import vcheck
from vcheck.entries import Entries, built_in


def test_the_command_reference_is_up_to_date():
    written = subprocess.check_output([sys.executable, CHECKOUT / "docs" / "write_commands.py"], text=True)
    assert "## vcheck audit find" in written
    # Releases of click differ in how they wrap lines.
    assert (CHECKOUT / "docs" / "commands.md").read_text("utf-8").split() == written.split(), (
        "run `make docs`"
    )


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    reached = {CHECKOUT / "README.md"}
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`(?!\])", "", page.read_text("utf-8"), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors(target), (page, path, anchor)
            reached.add(target)
    assert not set(PAGES) - reached


def test_every_command_shown_has_only_flags_that_exist():
    shown = [
        line
        for page in PAGES
        for language, text in blocks(page)
        if language in ("sh", "yaml")
        for line in re.findall(r"(?<![\w/.-])(?<!--name )vcheck ([^|>;&#\n)]*)", text.replace("\\\n", " "))
    ]
    assert len(shown) > 50
    for line in shown:
        command, words = vcheck, shlex.split(line)
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {"--help"} | {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if re.match("--?[a-z]", word)} <= known, line


def test_the_service_of_the_how_to_works(tmp_path, serve, monkeypatch):
    code = dict(blocks("docs/adding-a-service.md"))
    module = types.ModuleType("vcheck.clients.acme")
    exec(code["python"], module.__dict__)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    entries = msgspec.convert(tomllib.loads(code["toml"]), Entries)
    monkeypatch.setitem(built_in().types, "acme", entries.types["acme"])
    monkeypatch.setitem(built_in().checkers, "acme", entries.checkers["acme"])
    monkeypatch.setenv("ACME_BASE_URL", serve(lambda sent: {"support": 1 - true_score(number_in(sent))}).url)
    monkeypatch.setenv("ACME_API_KEY", "not-a-real-key")
    records = score_with(tmp_path, {}, 5, name="acme")
    assert_all_right(records, 5)
    assert records[0]["cost_usd"] == pytest.approx(0.0005)
