"""Takes the README's screenshot, from the samples:  python -m tests.console.screenshot FILE"""

import sys
import tempfile
from pathlib import Path

from tests.console import samples
from tests.console.harness import chromium, command

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = Path(name)
        (folder / "findings.jsonl").write_bytes(samples.lines(samples.vendor_review()))
        (folder / "policy.toml").write_text(samples.POLICY)
        flags = ["--policy", "policy.toml", "--port", 0, "--actor", "reviewer"]
        with command(folder, "console", "findings.jsonl", *flags) as link:
            page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.5)
            page.goto(link + "&next=/runs/vendor-review")
            card = page.locator(".answer").first.bounding_box()
            clip = {"x": 0, "y": 0, "width": 1280, "height": card["y"] + card["height"] + 14}
            page.screenshot(path=sys.argv[1], full_page=True, clip=clip)
