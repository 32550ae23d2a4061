#!/usr/bin/env python3
"""Turns the top of an HTML report into a PNG that is small enough for the repository."""

import argparse
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from chromium import Chromium

MOST_BYTES = 200_000
WIDTH, MARGIN = 1180, 20
SCALES = 2, 1.5, 1.25, 1  # the sharpest that fits is taken
BOTTOMS = """Object.fromEntries([...document.querySelectorAll("section")].map(
    (section) => [section.id, Math.ceil(section.getBoundingClientRect().bottom)]))"""


def with_palette(png: bytes) -> bytes:
    command = ["pngquant", "--nofs", "--strip", "-"]
    return subprocess.run(command, input=png, stdout=subprocess.PIPE, check=True).stdout


def picture(browser: Chromium, page: Path, last: str) -> bytes:
    browser.resize(WIDTH, WIDTH)
    browser.open(page)
    bottoms = browser.evaluate(BOTTOMS)
    if not bottoms or browser.errors():
        sys.exit(f"{page} is not a sound gpushim report: {browser.errors() or 'no sections'}")
    if last not in bottoms:
        sys.exit(f"{page} has no section '{last}': give --through one of {', '.join(bottoms)}")
    for scale in SCALES:
        browser.resize(WIDTH, bottoms[last] + MARGIN, scale)
        if len(png := with_palette(browser.screenshot())) < MOST_BYTES:
            return png
    sys.exit(f"the picture takes {len(png):,} bytes: give --through an earlier section")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("png", type=Path)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--through", default="flame", help="the last section (default: flame)")
    arguments = parser.parse_args()
    if not arguments.page.is_file():
        parser.error(f"{arguments.page} is not a file")
    if not shutil.which("pngquant"):
        sys.exit("pngquant is not installed")
    with closing(Chromium()) as browser:
        browser.prefer("dark" if arguments.dark else "light")
        arguments.png.write_bytes(picture(browser, arguments.page, arguments.through))


if __name__ == "__main__":
    main()
