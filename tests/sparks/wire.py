"""Calls a gateway as the connector's jar does, so that the rules of writing can be tested without a JVM."""

import contextlib
import http.client
import json
import struct

import numpy as np
import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema


class RefusedError(Exception):
    """Its text starts with the kind of error."""


def call(gateway, name, command, rows=b""):
    text = json.dumps(command).encode()
    with contextlib.closing(http.client.HTTPConnection(gateway.url.partition("//")[2], timeout=60)) as connection:
        connection.request("POST", f"/spark/1/{name}", struct.pack("<I", len(text)) + text + rows)
        answer, kind = connection.getresponse(), b"H"
        while kind == b"H":
            kind, length = struct.unpack("<cI", answer.read(5))
            contents = answer.read(length)
    result = json.loads(contents)
    if kind == b"E":
        raise RefusedError("{kind}: {error}".format(**result))
    return result


def as_text(options):
    return {name: str(value) for name, value in options.items()}


def schema_of(gateway, **options):
    return call(gateway, "load", {"options": as_text(options)})["schema"]


def _numbers(table, names):
    """Returns rows by columns, as Spark holds them."""

    def convert(column):
        if pa.types.is_temporal(column.type):
            column = column.cast(pa.int32() if pa.types.is_date(column.type) else pa.int64())
        return column.cast(pa.float64(), safe=False).to_numpy()

    return np.reshape([convert(table[name]) for name in names], (len(names), len(table))).T


class Write:
    def __init__(self, gateway, dataset, schema, **options):
        self.gateway = gateway
        self.command = {"options": as_text(options | {"dataset": dataset}), "schema": schema}
        self.roles = call(gateway, "prepare", self.command)
        self.command["write"] = call(gateway, "begin", self.command)

    def piece(self, name, table, end=b"\0\0\0\0"):
        keys, places = _numbers(table, self.roles["keys"]), _numbers(table, ["lat", "lon"])
        values, fields = _numbers(table, self.roles["variables"]).astype("<f4"), {}
        for row, key in enumerate(keys):
            fields.setdefault(key.tobytes(), []).append(row)
        blocks = (
            struct.pack("<I", len(rows)) + key + places[rows].T.tobytes() + values[rows].tobytes()
            for key, rows in fields.items()
        )
        return call(self.gateway, "piece", self.command | {"piece": name}, b"".join(blocks) + end)

    def end(self, how, *reports):
        return call(self.gateway, how, self.command | {"reports": reports})


def write(gateway, dataset, table, schema=None, **options):
    job = Write(gateway, dataset, schema or from_arrow_schema(table.schema).jsonValue(), **options)
    job.end("commit", job.piece("all", table))
