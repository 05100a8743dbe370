"""Compares shares of the hardware limit between two outputs of `tilewright bench --json`.

Small problems reach less of their limit than large ones. So each problem of the second file is set against
the one in the first that has its tag and the nearest limit.
"""

import argparse
import json
import math
import statistics
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple


class Timing(NamedTuple):
    tag: str
    limit_us: float
    share: float


def read(path: Path) -> list[Timing]:
    rows = map(json.loads, path.read_text().splitlines())
    return [Timing(row["tag"], row["limit_us"], row["limit_us"] / row["us"]) for row in rows if "us" in row]


def most_like(timing: Timing, others: list[Timing]) -> Timing:
    return min(
        others, key=lambda other: (other.tag != timing.tag, abs(math.log(other.limit_us / timing.limit_us)))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("known", type=Path)
    parser.add_argument("unseen", type=Path)
    options = parser.parse_args()
    known = read(options.known)
    pairs = defaultdict(list)
    for timing in read(options.unseen):
        pairs[timing.tag].append((timing.share, most_like(timing, known).share))
    pairs["all"] = [pair for group in pairs.values() for pair in group]
    print(f"{'tag':12}{'unseen':>8}{'like size':>11}")
    for tag, group in pairs.items():
        unseen, alike = map(statistics.geometric_mean, zip(*group, strict=True))
        print(f"{tag:12}{unseen:8.1%}{alike:11.1%}")


if __name__ == "__main__":
    main()
