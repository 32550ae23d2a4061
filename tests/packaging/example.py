"""What the JSON report of examples/driver.c has to say. As a program, checks its standard input."""

import json
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
LINES = (SOURCE / "examples/driver.c").read_text().splitlines()
(LEAK_LINE,) = (i for i, line in enumerate(LINES, 1) if "never freed" in line)


def check(report):
    assert report["complete"] and not report["notes"], report
    totals = report["totals"]
    counts = [totals[name] for name in ("allocations", "frees", "launches")]
    assert counts == [202, 201, 201] and totals["cache_hits"] > 190, totals
    assert [process["wait"] for process in report["processes"]] == ["wait"], report["processes"]
    (leak,) = (site for site in report["sites"] if site["leaked_blocks"])
    frames = leak["frames"]
    assert leak["leaked_bytes"] == 1200000, leak
    assert [frame["function"] for frame in frames[:2]] == ["download_halved", "main"], frames
    assert (Path(frames[0]["file"]).name, frames[0]["line"]) == ("driver.c", LEAK_LINE), frames


if __name__ == "__main__":
    check(json.load(sys.stdin))
    print(f"The report is whole, and names the leak at driver.c:{LEAK_LINE}")
