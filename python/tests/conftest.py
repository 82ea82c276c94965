import pytest
from samples import forecast


@pytest.fixture(scope="session")
def sample(client):
    """The data of the dataset "sample", which no test changes."""
    data = forecast()
    client.write("sample", data)
    return data
