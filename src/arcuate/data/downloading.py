"""Downloads that take their place only when whole and verified."""

import hashlib
from pathlib import Path

import requests

from arcuate.data.drafts import clear_drafts, draft_in
from arcuate.errors import InputError
from arcuate.progress import progress_bar

TIMEOUT_SECONDS = 30


def download(url: str, checksum: str | None, target: Path) -> Path:
    """Fetch `url` as `target`, unless it is there. `checksum` is written as ``sha256:<digest>``."""
    clear_drafts(target.parent)
    if target.is_file():
        if not _matches(target, checksum):
            raise InputError(
                f"{target} does not have the checksum {checksum}. Delete it, and run this again."
            )
        return target
    by_hand = f"Try again, or download it elsewhere and save it as {target}"
    try:
        with draft_in(target.parent) as draft:
            partial = draft / target.name
            _receive(url, partial, by_hand)
            if not _matches(partial, checksum):
                raise InputError(f"What came from {url} does not have the checksum {checksum}. {by_hand}")
            partial.replace(target)
    except requests.exceptions.ChunkedEncodingError:
        raise InputError(f"The download of {url} was cut off. {by_hand}") from None
    except requests.RequestException:
        raise InputError(f"Cannot reach {url}: is this machine offline? {by_hand}") from None
    except OSError as error:
        raise InputError(
            f"Cannot write in {target.parent}: {error.strerror}. Set ARCUATE_DATA to another folder."
        ) from None
    return target


def _receive(url: str, path: Path, by_hand: str) -> None:
    headers = {"Accept-Encoding": "identity"}
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS, headers=headers) as response:
        if not response.ok:
            raise InputError(f"{url} answered with status {response.status_code}. {by_hand}")
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise InputError(f"{url} answered with a web page, not with data. {by_hand}")
        size = int(response.headers.get("Content-Length", 0)) or None
        with path.open("wb") as file, progress_bar(f"Downloading {path.name}", size) as advance:
            for chunk in response.iter_content(1 << 18):
                advance(file.write(chunk))


def _matches(path: Path, checksum: str | None) -> bool:
    if checksum is None:
        return True
    algorithm, digest = checksum.split(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == digest
