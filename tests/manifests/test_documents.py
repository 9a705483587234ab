import gzip
import io
import sys
from types import SimpleNamespace

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from support.runs import jsonl
from vcheck.manifests.corpus import CorpusReader
from vcheck.manifests.documents import document_text, read_document
from vcheck.manifests.errors import InputError


def dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def pdf(*pages, password=None):
    """Each page is a list of printed lines. In the font's own encoding \\256 is the ligature fi."""
    writer = PdfWriter()
    font = dictionary(
        Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica")
    )
    for lines in pages:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F1=font))
        shown = " ".join(f"({line}) Tj T*" for line in lines)
        content.set_data(f"BT /F1 10 Tf 12 TL 50 750 Td {shown} ET".encode())
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(file := io.BytesIO())
    return file.getvalue()


def test_printed_lines_become_paragraphs_with_whole_words():
    first = [
        "Dosing",
        "Start with a low-dose tablet and review the treat-",
        "ment after the \\256rst week. Most stay on the low-",
        "dose tablet, though some will need as much as 5-",
    ]
    second = [
        "10 mg a day.",
        "1. Adults with a rash are to be seen again by Dr",
        "Vell, or in a non-",
        "NHS clinic.",
    ]
    assert document_text(pdf(first, second), "a.pdf").split("\n\n") == [
        "Dosing",
        "Start with a low-dose tablet and review the treatment after the first week. "
        "Most stay on the low-dose tablet, though some will need as much as 5-10 mg a day.",
        "1. Adults with a rash are to be seen again by Dr Vell, or in a non-NHS clinic.",
    ]


def test_a_hyphen_set_apart_is_told_from_a_dash():
    lines = ["Treatment helps. Start treat -", "ment at once -", "not later."]
    assert document_text(pdf(lines), "a.pdf") == "Treatment helps. Start treatment at once - not later."


def test_a_pdf_that_opens_without_a_password_is_read_and_blank_pages_are_reported(caplog):
    assert document_text(pdf(["Take it cold."], [], password=""), "a.pdf") == "Take it cold."
    assert "no text on 1 of its 2 pages" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_in_any_common_encoding(tmp_path, encoding):
    (tmp_path / "a.md").write_bytes("# Café\r\n\r\n5 µg".encode(encoding))
    assert read_document(tmp_path / "a.md") == "# Café\n\n5 µg"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf([]), "may be a scan"),
        (pdf(["Secret."], password="key"), "is encrypted"),
        (pdf(["Cut short."])[:200], "is damaged"),
        (b"PK\x03\x04\x14\x00\x06\x00", "not text, Markdown or PDF"),
        ("Dose\nДоза лекарства".encode("cp1251"), "line 2: this is not UTF-8"),
        (b" \n", "holds no text"),
        (None, "Check the path"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_readable_text_is_refused(tmp_path, data, cause):
    if data is not None:
        (tmp_path / "guide").write_bytes(data)
    with pytest.raises(InputError, match=f"guide.*{cause}"):
        read_document(tmp_path / "guide")


def read_all(*names):
    reader = CorpusReader(map(str, names))
    return [document.text for document in reader], reader.skipped


def test_a_folder_gives_its_documents_and_passes_over_the_rest(tmp_path, caplog):
    files = {
        "a.md": b"A",
        "in/b.PDF": pdf(["B"]),
        "scan.pdf": pdf([]),
        ".git/c.txt": b"C",
        "out.jsonl": b"{}",
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert read_all(tmp_path) == (["A", "B"], 1)
    assert "scan.pdf" in caplog.text


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", jsonl([{"text": "A b."}, {"text": "C"}]).encode()),
        ("a.jsonl.gz", gzip.compress(jsonl([{"abstract": ["A", "b."]}, {"abstract": ["C"]}]).encode())),
        ("a.csv", b"id,content\n1,A b.\n2,C\n"),
        ("manifest", jsonl([{"contexts": ["A b.", "C"], "answer": "D", "label": "?"}]).encode()),
    ],
    ids=["jsonl", "gzip", "csv", "manifest"],
)
def test_rows_give_their_text_or_their_contexts(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert read_all(tmp_path / name) == (["A b.", "C"], 0)


@pytest.mark.parametrize(
    "piped", [b"Plain words.", b'{"text": "Plain words."}\n', pdf(["Plain words."])], ids=len
)
def test_a_pipe_may_hold_a_document_or_rows(monkeypatch, piped):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(piped)))
    assert read_all("-") == (["Plain words."], 0)


def test_bad_rows_are_named_and_the_rest_are_read(tmp_path, caplog):
    (tmp_path / "a.jsonl").write_text('{"text": "A"}\n{"text": 5}\n{"text\n{"text": "B"}\n')
    assert read_all(tmp_path / "a.jsonl") == (["A", "B"], 2)
    assert "a.jsonl, line 2" in caplog.text and "a.jsonl, line 3" in caplog.text


def test_input_without_documents_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"title": "A"}\n')
    with pytest.raises(InputError, match="neither documents nor a manifest"):
        read_all(tmp_path / "a.jsonl")
    with pytest.raises(InputError, match=r"holds no \.txt"):
        read_all(tmp_path)
