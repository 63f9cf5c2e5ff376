"""A PEP 517 backend that needs nothing, so that pip can install this with no package index."""

import base64
import hashlib
import zipfile
from pathlib import Path

NAME = "kslate-0.1.0"
METADATA = """\
Metadata-Version: 2.1
Name: kslate
Version: 0.1.0
Summary: Client and agent loop for fleetlog's shared records
License: Apache-2.0
Requires-Python: >=3.10
"""
WHEEL = "Wheel-Version: 1.0\nGenerator: kslate\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    paths = sorted(path for path in Path("kslate").iterdir() if path.is_file())
    files = {path.as_posix(): path.read_bytes() for path in paths}
    files[f"{NAME}.dist-info/METADATA"] = METADATA.encode()
    files[f"{NAME}.dist-info/WHEEL"] = WHEEL.encode()
    record = ""
    filename = f"{NAME}-py3-none-any.whl"
    with zipfile.ZipFile(Path(wheel_directory, filename), "w") as wheel:
        for name, content in files.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            record += f"{name},sha256={digest.decode()},{len(content)}\n"
            wheel.writestr(name, content)
        wheel.writestr(f"{NAME}.dist-info/RECORD", f"{record}{NAME}.dist-info/RECORD,,\n")
    return filename
