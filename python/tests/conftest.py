import pytest
from samples import forecast

import isotach


@pytest.fixture(scope="session", params=["connect", "open"])
def client(request, gateway):
    """Each test runs through the gateway, and again on the same store without it."""
    with isotach.connect(gateway.url) if request.param == "connect" else isotach.open(gateway.store) as opened:
        yield opened


@pytest.fixture(scope="session")
def sample(client):
    """The data of the dataset "sample", which no test changes."""
    data = forecast()
    client.write("sample", data)
    return data
