"""Cells that open a row of totals or a footer, where a time or an id would be."""

LABEL = r"\pL[\pL ]*: .*"  # such as "Source: ERP export"
REMARK = rf"{LABEL}|.*\b((sub|grand)?totals?|sum|summe|gesamt|average|ytd)\b.*"
