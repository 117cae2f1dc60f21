"""How a dataset is fetched. A source's `fetch` turns an `Order` into the downloads that its folder still lacks."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from flowiid.common.errors import FlowIIDError

if TYPE_CHECKING:
    from flowiid.data.fetch.http import Remote

Advance = Callable[[int], None]  # counts bytes


@dataclass(frozen=True)
class Order:
    folder: Path
    scenes: Collection[str] = ()  # none: all of them
    splits: Collection[str] = ()
    mirror: str | None = None  # serves the makers' files, under their names, from one folder
    keys: Collection[str] = ()  # a source that can fetch single frames takes only these

    def locate(self, url: str) -> "Remote":
        from flowiid.data.fetch.http import Remote

        return Remote.probe(f"{self.mirror.rstrip('/')}/{url.rpartition('/')[2]}" if self.mirror else url)

    def receipt(self, part: str) -> Path:
        """Return the file whose existence says that a part has arrived whole."""
        return self.folder / f".{part}.fetched"


@dataclass(frozen=True)
class Download:
    size: int
    run: Callable[[Advance], None]


Fetcher = Callable[[Order], list[Download]]


def by_hand(instructions: str) -> Fetcher:
    """For a dataset that has no public address. `{}` in the instructions stands for the folder."""

    def explain(order: Order) -> list[Download]:
        raise FlowIIDError(instructions.replace("{}", str(order.folder)))

    return explain


def from_archive(name: str, url: str) -> Fetcher:
    """For a dataset that is one zip or tar file."""

    def plan(order: Order) -> list[Download]:
        from flowiid.data.fetch.archives import unpack

        if order.scenes or order.splits:
            raise FlowIIDError(f"{name} comes as one file. Leave out --scene and --split.")
        if order.receipt(name).exists():
            return []
        remote = order.locate(url)

        def run(advance: Advance) -> None:
            by_hand = order.folder / url.rpartition("/")[2]
            downloaded = by_hand.with_name(f".{by_hand.name}")
            if not (by_hand.exists() or downloaded.exists()):
                remote.download(downloaded, advance)
            unpack(by_hand if by_hand.exists() else downloaded, order.folder)
            order.receipt(name).touch()
            downloaded.unlink(missing_ok=True)

        return [Download(remote.size, run)]

    return plan
