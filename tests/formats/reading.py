"""Small files, and what was read from them."""

import io
import math
import zipfile
from datetime import UTC, datetime, timedelta

from app.formats.files import read_upload
from app.formats.options import ReadOptions

START = datetime(2024, 1, 12, 23, 50, tzinfo=UTC)
MOMENTS = [START + timedelta(minutes=5 * i) for i in range(4)]
TIMES = [int(moment.timestamp()) * 1000 for moment in MOMENTS]
STAMPS = [f"{moment:%Y-%m-%d %H:%M:%S}" for moment in MOMENTS]
VALUES = [1.5, 1200.25, 3.0, 4.75]
CLEAN = "timestamp,value\n" + "".join(f"{t},{v}\n" for t, v in zip(STAMPS, VALUES, strict=True))


def read(content, name="data.csv", **options):
    data = content.encode() if isinstance(content, str) else content
    return read_upload(name, data, ReadOptions(**options))


def table(header, *columns, separator=","):
    rows = (separator.join(map(str, row)) for row in zip(*columns, strict=True))
    return "\n".join([header, *rows]) + "\n"


def values_by_id(dataset):
    return {series.id: series.values.tolist() for series in dataset.series}


def only(dataset):
    (series,) = dataset.series
    return series.times.tolist(), series.values.tolist()


def ms(text):
    return round(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000)


def glucose_trace(length=288):
    """Unix seconds, and whole mg/dL that swing as meals make them."""
    values = [round(135 + 50 * math.sin(i / 12) + 15 * math.sin(i / 5)) for i in range(length)]
    return [TIMES[0] // 1000 + 300 * i for i in range(length)], values


def workbook(sheets, hidden=(), merged=()):
    """An .xlsx from rows of text, numbers and datetimes, or from a sheet's own XML."""
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)

    def cell(value):
        if isinstance(value, datetime):
            return f'<c s="1"><v>{value.timestamp() / 86400 + 25569}</v></c>'
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        listed = links = ""
        for i, (name, rows) in enumerate(sheets.items(), 1):
            state = "hidden" if name in hidden else "visible"
            listed += f'<sheet name="{name}" state="{state}" sheetId="{i}" r:id="s{i}"/>'
            links += (
                f'<Relationship Id="s{i}" Type="{RELATION}/worksheet" '
                f'Target="worksheets/sheet{i}.xml"/>'
            )
            if not isinstance(rows, str):
                rows = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            cells = f"<sheetData>{rows}</sheetData><mergeCells>{merges}</mergeCells>"
            sheet = f"<worksheet>{cells}</worksheet>"
            archive.writestr(f"xl/worksheets/sheet{i}.xml", sheet)
        book = f'<workbook xmlns:r="{RELATION}"><sheets>{listed}</sheets></workbook>'
        archive.writestr("xl/workbook.xml", book)
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        root = f'<Relationship Id="b" Type="{RELATION}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        styles = '<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'
        archive.writestr("xl/styles.xml", f"<styleSheet>{styles}</styleSheet>")
    return file.getvalue()


RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
