"""`make notebooks`: run the committed notebooks and store their outputs.

A stored widget would show as "model not found" in place of its picture, so views are static here.
Exercises are stored unrun.
"""

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent


def regenerate(path):
    notebook = nbformat.read(path, as_version=4)
    metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    client = NotebookClient(
        notebook, record_timing=False, store_widget_state=False, coalesce_streams=True
    )
    client.execute(cwd=path.parent, env=os.environ | {"LABKIT_VIEWS": "static"})
    notebook.metadata = nbformat.from_dict(metadata)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    everything = [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("exercises/solutions/*.ipynb")]
    for path in map(Path, sys.argv[1:] or sorted(everything)):
        print(path.name)
        regenerate(path)
