from datetime import date
from decimal import Decimal

import openpyxl


def test_real_cells_and_typed_text_meet_in_one_column(site):
    book = openpyxl.Workbook()
    for row in (["amount", "day"], [1.234, date(2026, 2, 1)], ["1.234,5", "03/04/2026"]):
        book.active.append(row)
    book.save(site.root / "a.xlsx")
    site.job("""
        source: {files: a.xlsx, decimal: ",", thousands: "."}
        columns: {amount: "decimal(8,3)", day: {type: date, format: "%d/%m/%Y"}}
        target: {table: t}
    """)
    site.load()
    assert site.rows("t") == [(Decimal("1.234"), date(2026, 2, 1)), (Decimal("1234.5"), date(2026, 4, 3))]
