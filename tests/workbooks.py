"""Workbooks as real writers save them, from cells by their row and column, counted from 0."""

import io
from datetime import date

import openpyxl
import xlwt
from odf import opendocument, table, text


def cells_of(rows):
    return {
        (row, column): cell
        for row, cells in enumerate(rows)
        for column, cell in enumerate(cells)
        if cell is not None
    }


def xlsx(cells):
    workbook = openpyxl.Workbook()
    for (row, column), cell in cells.items():
        workbook.active.cell(row + 1, column + 1, cell)
    return saved(workbook)


def xls(cells):
    workbook = xlwt.Workbook()
    sheet, day = workbook.add_sheet("Sheet1"), xlwt.easyxf(num_format_str="DD/MM/YY")
    for (row, column), cell in cells.items():
        sheet.write(row, column, cell, *[day] * isinstance(cell, date))
    return saved(workbook)


def ods(cells):
    """Gaps are written as repeats of an empty row or cell, as LibreOffice does."""
    sheet, last_row = table.Table(name="Sheet1"), -1
    for (row, column), cell in sorted(cells.items()):
        if row > last_row + 1:
            gap = table.TableRow(numberrowsrepeated=row - last_row - 1)
            gap.addElement(table.TableCell())
            sheet.addElement(gap)
        if row > last_row:
            line, last_row, last_column = table.TableRow(), row, -1
            sheet.addElement(line)
        if column > last_column + 1:
            line.addElement(table.TableCell(numbercolumnsrepeated=column - last_column - 1))
        line.addElement(ods_cell(cell))
        last_column = column
    return ods_of(sheet)


def ods_cell(cell, **attributes):
    if isinstance(cell, date):
        attributes |= {"valuetype": "date", "datevalue": cell.isoformat()}
    elif isinstance(cell, str):
        attributes |= {"valuetype": "string"}
    else:
        attributes |= {"valuetype": "float", "value": cell}
    element = table.TableCell(**attributes)
    element.addElement(text.P(text=str(cell)))
    return element


def ods_of(sheet):
    document = opendocument.OpenDocumentSpreadsheet()
    document.spreadsheet.addElement(sheet)
    return saved(document)


def saved(workbook):
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


WRITERS = (xlsx, xls, ods)
