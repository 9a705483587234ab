"""A table laid out as a workbook to read and fill in."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

_WIDTHS = {"No.": 6, "Question": 24, "Passages": 70, "Answer": 40, "What": 44, "If": 26, "Note": 28, "id": 28}
_LINE_POINTS = 15
_TALLEST_ROW = 409


def workbook_bytes(
    advice: str, table: Sequence[Sequence[Any]], options: Mapping[str, Sequence[str]]
) -> bytes:
    """The columns named in `options` are the ones to fill in, from a drop-down list where there is one."""
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "Review"
    sheet["A1"] = advice
    sheet["A1"].font = Font(italic=True)
    header = table[0]
    widths = [_WIDTHS.get(heading.split()[0], 17) for heading in header]
    wrapped, ruled = Alignment(wrap_text=True, vertical="top"), Border(bottom=Side("thin", color="C3C9D1"))
    yellow = PatternFill("solid", fgColor="FFF6D5")
    for number, values in enumerate(table, 2):
        for column, value in enumerate(values, 1):
            cell = sheet.cell(number, column, None if value == "" else value)
            cell.alignment, cell.border = wrapped, ruled
            if header[column - 1] in options:
                # As text, so that a note is never taken for a formula or a date.
                cell.fill, cell.number_format = yellow, "@"
        lines = max(map(_lines, values, widths))
        sheet.row_dimensions[number].height = min((lines + 1) * _LINE_POINTS, _TALLEST_ROW)
    for column, (heading, width) in enumerate(zip(header, widths, strict=True), 1):
        letter = get_column_letter(column)
        sheet.column_dimensions[letter].width = width
        sheet.cell(2, column).font = Font(bold=True)
        if choices := options.get(heading):
            menu = DataValidation(type="list", formula1=f'"{",".join(choices)}"', allow_blank=True)
            menu.add(f"{letter}3:{letter}{len(table) + 1}")
            sheet.add_data_validation(menu)
    sheet.freeze_panes = "B3"
    book.save(content := io.BytesIO())
    return content.getvalue()


def _lines(value: Any, width: int) -> int:
    return sum(len(line) // width + 1 for line in str(value).split("\n"))
