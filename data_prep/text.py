"""Text files as people save them."""

import re
import unicodedata
from pathlib import Path

from manifoldnorm.errors import UserError

SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!)", re.IGNORECASE)


def read_text(path: Path, most_megabytes: int) -> str:
    """Reads UTF-8 text, with or without a byte-order mark, with any line ends and accents."""
    try:
        if path.stat().st_size > most_megabytes * 1e6:
            raise UserError(f"{path}: larger than the limit of {most_megabytes} MB")
        return unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8 text or CSV") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def first_few(items: list[str] | list[int], most: int = 8) -> str:
    """Lists `items` for a message of one line."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(str(item) for item in items[:most]) + rest
