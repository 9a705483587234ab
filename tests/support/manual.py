"""The manual's pages and their code blocks."""

import os
import pty
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(
        r"^```(\w*)\n(.*?)^```$", (CHECKOUT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def follow(page, folder, env, leave_out=()):
    """Type a page's shell commands, and hold what they print against the text block that follows them."""
    ran, printed = [], ""
    for language, text in blocks(page):
        if language == "sh":
            commands = [found[0] for found in re.finditer(r"(?m)^.*<<'END'\n(?s:.*?)^END$|^.+", text)]
            commands = [command for command in commands if not command.startswith(leave_out)]
            printed = "".join(_typed(command, folder, env) for command in commands)
            ran += commands
        elif language == "text":
            for excerpt in text.split("...\n"):
                assert _gist(excerpt) in _gist(printed), f"{page} shows\n{excerpt}\nbut it printed\n{printed}"
    return ran


def _gist(text):
    """Figures differ between processors, and with them the layout."""
    return " ".join(re.sub(r"\d[\d.]*|─+", "#", text).split())


def _typed(command, folder, env):
    """What it prints on a terminal. A server gets Ctrl-C once it says that it is up."""
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        ["bash", "-c", command], cwd=folder, env=env, stdin=terminal, stdout=terminal, stderr=terminal
    ) as process:
        os.close(terminal)
        shown, serving = b"", False
        with open(screen, "rb", 0) as output, suppress(OSError):  # Linux ends a terminal with an error
            while more := output.read(1 << 16):
                shown += more
                if b"Ctrl-C" in shown and not serving:
                    serving = True
                    process.send_signal(signal.SIGINT)
    text = shown.decode()
    said = re.search(r"# exits (\d)", command)
    # The README's decisions depend on the reader's own answers.
    undecided = (0, 1, 3) if re.match(r"vcheck (rate|recommend) .*\?$", command) else (0,)
    assert process.returncode in ((int(said[1]),) if said else undecided), f"{command}\n{text}"
    return text
