"""The survey's samples through Spark and on Cassandra. Both need a JVM, so each is a job of its own."""

import os
import secrets
import subprocess
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pyspark.sql import SparkSession

import isotach.spark
from bench.common import ROOT, Array
from bench.programs import Programs
from bench.race import EXACT, compare
from bench.report import Row
from bench.samples import Feature, Peer, Sample, chosen, features
from bench.spark import PARQUET, session
from bench.survey import ROUNDS, Gateway, Survey, row, serving, timed, values_of


def in_spark(spark: SparkSession, programs: Programs, sample: Sample) -> Iterator[Row]:
    """Asks the data source for a map and a point, and filters the sample's export for the same."""
    folder = programs.workspace.scratch()
    files = folder / "exports" / "all"
    files.parent.mkdir()
    with serving(programs, folder / "store") as gateway:
        gateway.client.write(sample.name, sample.make(programs.workspace.weather))
        gateway.client.read(sample.name, "t", run="all").export(files).wait()

        def ours(feature: Feature) -> Array:
            frame = isotach.spark.read(spark, sample.name, "t", url=gateway.url, columns="t", **feature.request)
            return values_of(frame.toArrow())

        def theirs(feature: Feature) -> Array:
            return values_of(spark.read.parquet(str(files)).where(feature.where).select("t").toArrow())

        for feature in features(sample):
            if feature.where:
                job, ways = f"{sample.name}: {feature.name}, Spark", (partial(ours, feature), partial(theirs, feature))
                got, want = (np.sort(np.nan_to_num(way(), nan=-1)) for way in ways)  # Spark keeps no order
                compare(job, got, want, EXACT)
                our_time, their_time = (min(timed(way) for _ in range(ROUNDS)) for way in ways)
                yield row(job, our_time, their_time, PARQUET)


def survey_spark(programs: Programs, names: Collection[str]) -> list[Row]:
    with TemporaryDirectory(dir=programs.workspace.folder) as scratch, session(Path(scratch)) as spark:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
        return [found for sample in chosen(names) for found in in_spark(spark, programs, sample)]


class OnCassandra(Survey):
    """A warm gateway answers from its cache on any driver, so only writing and a new gateway are timed."""

    def warm(self, feature: Feature, gateway: Gateway, peer: Peer, theirs: float) -> Iterator[Row]:
        yield from ()

    def cold(self, feature: Feature, copy: Path) -> Row:
        """The node has the data in memory, and so has the peer's page cache."""
        with serving(self.programs, self.store, self.cluster) as gateway:
            ours = timed(partial(gateway.python, self.sample.name, feature))
        peer = Peer(copy)
        return row(
            f"{self.sample.name}: {feature.name}, new gateway", ours, timed(lambda: feature.peer(peer).to_numpy())
        )


def survey_cassandra(programs: Programs, names: Collection[str]) -> list[Row]:
    script, port = ROOT / "deploy/cassandra.sh", 27000 + 11 * secrets.randbelow(150)
    with TemporaryDirectory(dir=programs.workspace.folder) as folder:
        env = os.environ | {"CASSANDRA_DIR": folder, "CASSANDRA_PORT": str(port), "CASSANDRA_OWNER": str(os.getpid())}
        try:
            url = subprocess.check_output([script, "start"], env=env, text=True).strip() + "/survey"
            rows = [found for sample in chosen(names) for found in OnCassandra(programs, sample, url).run()]
        finally:
            subprocess.run([script, "kill"], env=env, check=True)
    return [replace(found, job=f"{found.job}, on Cassandra") for found in rows]
