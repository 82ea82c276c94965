"""Client of Isotach, a store and analytics gateway for gridded weather data.

client = isotach.connect("grpc://127.0.0.1:8815")
client.read("ens", "t2m", points=[(30.6, 114.3)], ensemble=["mean", "q10", "q90"]).to_pandas()
"""

from isotach.client import Client, connect
from isotach.errors import (
    CanceledError,
    ConflictError,
    CorruptError,
    ExpiredError,
    InternalError,
    InvalidError,
    IsotachError,
    NoSpaceError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
    UnsupportedError,
)
from isotach.selection import Explanation, Selection
from isotach.subscription import Event, Subscription

__all__ = [
    "CanceledError",
    "Client",
    "ConflictError",
    "CorruptError",
    "Event",
    "ExpiredError",
    "Explanation",
    "InternalError",
    "InvalidError",
    "IsotachError",
    "NoSpaceError",
    "NotFoundError",
    "Selection",
    "Subscription",
    "TooLargeError",
    "UnavailableError",
    "UnsupportedError",
    "connect",
]
