"""Redraw the images of the documentation: python examples/gallery.py [FOLDER]."""

import io
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

HERE = Path(__file__).parent
SCRIPTS = sorted(path for path in HERE.glob("*.py") if "plt.show()\n" in path.read_text("utf-8"))


def draw(script, folder):
    """Run an example, save its figure, and return its variables."""
    variables = runpy.run_path(str(script))
    variables["figure"].savefig(png := io.BytesIO(), dpi=110)
    plt.close(variables["figure"])
    small = Image.open(png).convert("RGB").quantize(256, kmeans=1)
    small.save(folder / f"{script.stem}.png", optimize=True)
    return variables


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else HERE.parent / "docs" / "images"
    folder.mkdir(exist_ok=True)
    for script in SCRIPTS:
        draw(script, folder)
