"""A document's text, from a plain text, Markdown or PDF file."""

import io
import logging
import os
import re
import unicodedata
from collections import Counter
from pathlib import Path

from vcheck.manifests.containers.limits import Unreadable
from vcheck.manifests.containers.text import utf8_blocks
from vcheck.manifests.errors import InputError

log = logging.getLogger("vcheck")

_BINARY = re.compile(rb"[\0-\x08]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN_WORD = re.compile(r"\b([^\W\d_]+)( ?)-\n([^\W\d_]+)")
_LIST_ITEM = re.compile(r"[•◦▪*-] |\d+[.)] ")
_FULL_LINE = 0.7
"""Of the page's width. A line this long was ended by the margin, not by its writer."""


def read_document(path: str | os.PathLike[str]) -> str:
    """A PDF comes with each paragraph on one line, and an empty line between paragraphs."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    return document_text(data, os.fspath(path))


def document_text(data: bytes, name: str) -> str:
    try:
        text = _pdf_text(data, name) if data.lstrip().startswith(b"%PDF-") else _plain_text(data, name)
    except Unreadable as error:
        place = f"{name}, line {error.line}" if error.line else f"cannot read {name}"
        raise InputError(f"{place}: {error}") from None
    if not text.strip():
        raise InputError(f"{name} holds no text. Check that it is the right file.")
    return text


def _plain_text(data: bytes, name: str) -> str:
    utf8 = b"".join(utf8_blocks(iter([data]), name))
    if _BINARY.search(utf8):
        raise Unreadable("it is not text, Markdown or PDF. Save it as one of those.")
    try:
        return utf8.decode()
    except UnicodeDecodeError as error:
        line = utf8.count(b"\n", 0, error.start) + 1
        raise Unreadable("this is not UTF-8. Save the file as UTF-8.", line) from None


def _pdf_text(data: bytes, name: str) -> str:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it remarks on every fault that it repairs
    try:
        pages = [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(data)).pages]
    except (pypdf.errors.FileNotDecryptedError, pypdf.errors.DependencyError):
        raise Unreadable("this PDF is encrypted. Save a copy without a password.") from None
    except Exception:  # damage surfaces in pypdf as errors of any type
        raise Unreadable("this PDF is damaged. Download or export it again.") from None
    blank = sum(not page.strip() for page in pages)
    if blank == len(pages):
        raise Unreadable("this PDF has no text, so it may be a scan. Run OCR on it first, as ocrmypdf does.")
    if blank:
        log.warning("%s: no text on %d of its %d pages. If they are scans, run OCR.", name, blank, len(pages))
    # A font's faulty character map can yield lone surrogates, which no JSON may hold.
    return _mended("\n".join(pages).encode(errors="replace").decode())


def _mended(printed: str) -> str:
    """Printed lines as paragraphs, with ligatures spelled out and broken words made whole."""
    printed = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), printed)
    printed = re.sub(" ?\u2010", "-", re.sub("\u00ad\\s*", "", printed))
    lines = [" ".join(line.split()) for line in printed.splitlines() if line.strip()]
    width = sorted(map(len, lines))[len(lines) * 9 // 10] if lines else 0
    text = "".join(
        line + ("\n" if _runs_on(line, following, width) else "\n\n")
        for line, following in zip(lines, [*lines[1:], ""], strict=False)
    )
    words = Counter(_WORD.findall(_BROKEN_WORD.sub(" ", text).lower()))
    text = _BROKEN_WORD.sub(lambda found: _rejoined(found, words), text)
    text = re.sub(r"(?<=\w[-\u2013])\n(?!\n)", "", text)
    return "\n\n".join(paragraph.replace("\n", " ") for paragraph in text.strip().split("\n\n"))


def _runs_on(line: str, following: str, width: int) -> bool:
    if _LIST_ITEM.match(following):
        return False
    return len(line) >= _FULL_LINE * width or line.endswith("-") or following[:1].islower()


def _rejoined(broken: re.Match[str], words: Counter[str]) -> str:
    """The rest of the document tells "treat-ment" from "low-dose"."""
    start, gap, end = broken.groups()
    whole, compound = start + end, f"{start}-{end}"
    if words[whole.lower()] != words[compound.lower()]:
        return max(whole, compound, key=lambda word: words[word.lower()])
    if gap:  # a dash, or a hyphen that the printer set apart
        return broken[0]
    two_words = words[start.lower()] and words[end.lower()]
    return compound if two_words or (end[0].isupper() and not start.isupper()) else whole
