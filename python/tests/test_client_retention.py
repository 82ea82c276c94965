import datetime as dt
import time

import numpy as np
import pytest
from samples import RUNS, forecast

import isotach

DAY = dt.timedelta(days=1)


@pytest.fixture
def retention(client, dataset):
    client.write(dataset, forecast().t2m)
    return client.retention(dataset)


def test_a_policy_is_set_whole_and_read_back(retention):
    assert retention.policy() == {}
    want = {"lifetime": 7 * DAY, "max_reward": 30 * DAY, "period": DAY, "steepness": 1}
    assert retention.retain(7 * DAY, max_reward=np.timedelta64(30, "D")) == want == retention.policy()
    assert retention.retain(**want | {"lifetime": 9 * DAY})["max_reward"] == 30 * DAY
    assert retention.retain() == {} == retention.policy()


@pytest.mark.parametrize("span", [7, "7", np.timedelta64("NaT", "s"), 0 * DAY, -DAY])
def test_a_lifetime_is_a_span_above_zero(retention, span):
    with pytest.raises(isotach.InvalidError, match=r"^lifetime: "):
        retention.retain(span)


def test_expiry_spares_a_pinned_run(client, dataset, retention):
    retention.pin(RUNS)
    retention.retain(dt.timedelta(seconds=1))
    retention.unpin(RUNS[1])
    assert client.runs(dataset)["pinned"].to_pylist() == [True, False]
    deadline = time.monotonic() + 60
    while retention.expire(dry_run=True)[1]["fate"] == "keep":
        assert time.monotonic() < deadline
        time.sleep(0.1)
    with pytest.raises(isotach.ConflictError, match="take 1 of the runs"):
        retention.retain(dt.timedelta(seconds=1))
    retention.retain(dt.timedelta(seconds=1), force=True)
    assert [(one["run"], one["fate"]) for one in retention.expire()] == [(RUNS[0], "keep"), (RUNS[1], "expire")]
    assert client.runs(dataset)["pinned"].to_pylist() == [True]
