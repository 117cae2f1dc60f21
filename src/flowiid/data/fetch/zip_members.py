"""Takes some members of a remote zip, without the rest."""

import zipfile
from collections.abc import Callable
from pathlib import Path

from flowiid.common.errors import FlowIIDError
from flowiid.data.fetch import Advance, Download, Order
from flowiid.data.fetch.archives import DAMAGE, target_of, write_member
from flowiid.data.fetch.http import RemoteReader

_HEADER_BYTES = 1024  # room for a zip member's local header


def members_of_zip(order: Order, part: str, url: str, wanted: Callable[[str], bool]) -> Download:
    """Fetch the `wanted` members that the folder lacks. A server that ignores ranges has to send the whole zip."""
    remote, whole = order.locate(url), order.folder / f".{part}.zip"

    def absent(archive: zipfile.ZipFile) -> dict[Path, zipfile.ZipInfo]:
        members = (info for info in archive.infolist() if wanted(info.filename))
        needed = {target_of(info.filename, info.file_size, order.folder): info for info in members}
        return {target: info for target, info in needed.items() if not target.exists()}

    def run(advance: Advance) -> None:
        if not remote.ranges and not whole.exists():
            remote.download(whole, advance)
        reader = RemoteReader(remote)
        try:
            with zipfile.ZipFile(reader if remote.ranges else whole) as archive:
                for target, info in absent(archive).items():
                    if remote.ranges:
                        reader.prefetch(info.header_offset, info.compress_size + _HEADER_BYTES)
                        advance(info.compress_size)
                    write_member(archive.open(info), target)
        except DAMAGE as error:
            whole.unlink(missing_ok=True)
            raise FlowIIDError(f"{remote.url} is damaged. Fetch again.") from error
        order.receipt(part).touch()
        whole.unlink(missing_ok=True)

    if not remote.ranges:
        return Download(remote.size, run)
    try:
        with zipfile.ZipFile(RemoteReader(remote)) as archive:
            return Download(sum(info.compress_size for info in absent(archive).values()), run)
    except DAMAGE as error:
        raise FlowIIDError(f"{remote.url} is not a zip file.") from error
