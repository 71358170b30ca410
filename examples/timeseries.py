"""Keeps temperatures with redis-py, as it would with RedisTimeSeries.

    redoubt serve --resp-listen 127.0.0.1:6380
    python examples/timeseries.py redis://127.0.0.1:6380
"""

import sys

import redis

MINUTE = 60_000


def main(url: str) -> None:
    client = redis.Redis.from_url(url, decode_responses=True)
    client.delete("temp:hall", "temp:hall:max")
    ts = client.ts()

    ts.create("temp:hall", retention_msecs=24 * 60 * MINUTE, labels={"floor": "1"})
    ts.create("temp:hall:max")
    ts.createrule("temp:hall", "temp:hall:max", "max", MINUTE)
    ts.madd([("temp:hall", 1000, 20.5), ("temp:hall", 2000, 21.5), ("temp:hall", 61_000, 19)])

    print(ts.range("temp:hall", "-", "+"))
    print(ts.get("temp:hall:max"))
    print(ts.mrange("-", "+", ["floor=1"], aggregation_type="avg", bucket_size_msec=MINUTE))


if __name__ == "__main__":
    main(sys.argv[1])
