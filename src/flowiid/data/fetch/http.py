"""HTTP transfers that survive dropped connections, with or without the server's help."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import requests

from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest

ATTEMPTS = 6  # in a row without progress
FIRST_PAUSE = 0.25
_TRANSIENT = 408, 429, 500, 502, 503, 504
_session = requests.Session()
_session.headers["Accept-Encoding"] = "identity"  # or sizes and offsets would be those of the compressed stream


class _Retry:
    def __init__(self, url: str) -> None:
        self.url, self.failures = url, 0

    def after(self, error: requests.RequestException) -> None:
        status = error.response.status_code if error.response is not None else None
        self.failures += 1
        if self.failures >= ATTEMPTS or (status and status not in _TRANSIENT):
            cause = f"HTTP {status}" if status else type(error).__name__
            raise FlowIIDError(
                f"{self.url} cannot be fetched ({cause}). Run again later: what arrived is kept."
            ) from error
        time.sleep(FIRST_PAUSE * 2 ** (self.failures - 1))


def _get(url: str, span: str) -> requests.Response:
    response = _session.get(url, headers={"Range": f"bytes={span}"}, stream=True, timeout=60)
    response.raise_for_status()
    return response


def _version(response: requests.Response) -> str:
    return response.headers.get("ETag") or response.headers.get("Last-Modified", "")


@dataclass(frozen=True)
class Remote:
    url: str
    size: int
    ranges: bool
    version: str

    @classmethod
    def probe(cls, url: str) -> Self:
        retry = _Retry(url)
        while True:
            try:
                with _get(url, "0-0") as response:
                    ranges = response.status_code == 206
                    size = response.headers.get("Content-Range" if ranges else "Content-Length", "").rpartition("/")[2]
                    if not size.isdecimal():
                        raise FlowIIDError(f"{url} does not say how large it is. Download it by hand.")
                    return cls(url, int(size), ranges, _version(response))
            except requests.RequestException as error:
                retry.after(error)

    def stream(self, start: int, end: int) -> Iterator[bytes]:
        """Yield exactly the bytes from `start` up to `end`."""
        retry = _Retry(self.url)
        while start < end:
            try:
                with _get(self.url, f"{start}-{end - 1}") as response:
                    if _version(response) != self.version:
                        raise FlowIIDError(f"{self.url} changed during the download. Run again.")
                    position = start if response.status_code == 206 else 0
                    for chunk in response.iter_content(2**16):
                        wanted = chunk[max(start - position, 0) : end - position]
                        position += len(chunk)
                        if wanted:
                            start, retry.failures = start + len(wanted), 0
                            yield wanted
                        if position > end:
                            break
                if start < end:
                    raise requests.ConnectionError("The body ended early.")
            except requests.RequestException as error:
                retry.after(error)

    def download(self, path: Path, advance: Callable[[int], None]) -> None:
        """Write the whole file, going on from where an earlier run on the same version stopped."""
        partial = path.with_name(f".{path.name}.{digest(self.size, self.version)}.part")
        with partial.open("ab") as stream:
            advance(stream.tell())
            for chunk in self.stream(stream.tell(), self.size):
                advance(stream.write(chunk))
        partial.replace(path)


class RemoteReader(io.RawIOBase):
    """A remote file that `zipfile` can seek in. `prefetch` turns a member's many small reads into one request."""

    def __init__(self, remote: Remote) -> None:
        self.remote, self.position, self.held_from, self.held = remote, 0, 0, b""

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = max(offset + (0, self.position, self.remote.size)[whence], 0)
        return self.position

    def prefetch(self, start: int, length: int) -> None:
        self.held_from, self.held = start, b"".join(self.remote.stream(start, min(start + length, self.remote.size)))

    def readinto(self, buffer: Any) -> int:
        length = max(min(len(buffer), self.remote.size - self.position), 0)
        if not 0 <= self.position - self.held_from <= len(self.held) - length:
            self.prefetch(self.position, length)
        offset = self.position - self.held_from
        buffer[:length] = self.held[offset : offset + length]
        self.position += length
        return length
