"""Client of Isotach, a store and analytics gateway for gridded weather data.

client = isotach.open("weather")  # or isotach.connect("grpc://127.0.0.1:8815")
client.read("ens", "t2m", points=[(30.6, 114.3)], ensemble=["mean", "q10", "q90"]).to_pandas()
"""

import importlib
from typing import Any

from isotach.client import Client, connect
from isotach.errors import (
    CanceledError,
    ConflictError,
    CorruptError,
    ExpiredError,
    ForbiddenError,
    InternalError,
    InvalidError,
    IsotachError,
    NoSpaceError,
    NotFoundError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
    UnsupportedError,
)
from isotach.exports import ExportJob
from isotach.listing import Listing
from isotach.receipt import Receipt
from isotach.selection import Explanation, Selection
from isotach.store import Store, open
from isotach.subscription import Event, Subscription

__all__ = [
    "CanceledError",
    "Client",
    "ConflictError",
    "CorruptError",
    "Event",
    "ExpiredError",
    "Explanation",
    "ExportJob",
    "ForbiddenError",
    "InternalError",
    "InvalidError",
    "IsotachError",
    "Listing",
    "NoSpaceError",
    "NotFoundError",
    "Receipt",
    "Selection",
    "Store",
    "Subscription",
    "TooLargeError",
    "UnauthenticatedError",
    "UnavailableError",
    "UnsupportedError",
    "connect",
    "open",
]


def __getattr__(name: str) -> Any:
    """Puts off what is slow to import until it is used: the version, and `isotach.spark` with pyspark."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("isotach")
    if name == "spark":
        return importlib.import_module("isotach.spark")
    raise AttributeError(f"module 'isotach' has no attribute {name!r}")
