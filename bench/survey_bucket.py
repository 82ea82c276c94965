"""The survey's samples in a bucket that is 30 ms away, against xarray on Zarr in the same bucket."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.bucket_peers import Server
from bench.programs import Programs
from bench.report import Row
from bench.samples import Feature, Peer, Sample, chosen
from bench.survey import SHAPES, Gateway, Survey, row, serving, timed


class InBucket(Survey):
    """A warm gateway answers from its cache on any driver, so only a new one is timed."""

    def __init__(self, programs: Programs, sample: Sample, server: Server) -> None:
        super().__init__(programs, sample)
        self.server, self.cluster = server, server.url(self.store, server.far)

    def warm(self, feature: Feature, gateway: Gateway, peer: Peer, theirs: float) -> Iterator[Row]:
        yield from ()

    def cold(self, feature: Feature, copy: Path) -> Row:
        """The copy that is quicker on a disk need not be in a bucket, so both are tried."""
        with serving(self.programs, self.store, self.cluster) as gateway:
            ours = timed(partial(gateway.python, self.sample.name, feature))

        def on(shape: str) -> float:
            peer = Peer(self.server.zarr_store(self.folder / shape))
            return timed(lambda: feature.peer(peer).to_numpy())

        return row(f"{self.sample.name}: {feature.name}, new gateway", ours, min(map(on, SHAPES)))


def survey_bucket(programs: Programs, names: Collection[str]) -> list[Row]:
    """Leaves out the row for writing, as the peer's copies are not written through the link."""
    server = Server(programs)
    rows = [found for sample in chosen(names) for found in [*InBucket(programs, sample, server).run()][1:]]
    return [replace(found, job=f"{found.job}, in a bucket") for found in rows]
