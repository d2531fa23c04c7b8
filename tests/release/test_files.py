"""The stored files say nothing of where or when they were written."""

import io
import re
import zipfile

import pytest

from release.record import FILES

TRACE = re.compile(
    rb"(?<![\w.])/(home|Users|root|tmp|var|usr|opt|mnt|srv|work\w*)/"
    rb"|[A-Z]:\\+\w{3}|site-packages|\w\.py\b"  # a stack trace names a source file
    rb"|20\d\d-\d\d-\d\d"
)
# Python writes the first for a member without a date, and PyTorch the second.
NO_DATE = (1980, 1, 1, 0, 0, 0), (1980, 0, 0, 0, 0, 0)


def traces(name, data):
    if not data.startswith(b"PK\x03\x04"):
        # Without its zeros, a NumPy string is plain text.
        found = [*TRACE.finditer(data), *TRACE.finditer(data.replace(b"\0", b""))]
        return [(name, match[0]) for match in found]
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        found = traces(name, archive.comment)
        for member in archive.infolist():
            inner = f"{name}: {member.filename}"
            found += traces(inner, b"/" + member.filename.encode() + b" " + member.comment)
            found += traces(inner, archive.read(member))
            if member.date_time not in NO_DATE:
                found.append((inner, member.date_time))
    return found


def test_no_file_holds_a_path_or_a_date():
    files = [path for path in FILES.rglob("*") if path.is_file()]
    assert files
    assert [trace for path in files for trace in traces(path.name, path.read_bytes())] == []


@pytest.mark.parametrize(
    "text", [b'File "model.py", line 3', b"\x12/home/a/b", "/tmp/a".encode("utf-32"), b"2001-02-03"]
)
def test_a_trace_is_found_in_an_archive_in_an_archive(text):
    for _ in range(2):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr(zipfile.ZipInfo("member"), text, zipfile.ZIP_DEFLATED)
        text = file.getvalue()
    assert traces("archive", text)
