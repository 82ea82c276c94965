import pytest
from samples import forecast

import isotach


@pytest.fixture(scope="session")
def client(gateway):
    with isotach.connect(gateway.url) as connected:
        yield connected


@pytest.fixture(scope="session")
def sample(client):
    """The data of the dataset "sample", which no test changes."""
    data = forecast()
    client.write("sample", data)
    return data
