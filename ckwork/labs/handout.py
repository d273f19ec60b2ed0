"""Makes a student's copy of a notebook whose solutions are marked as nbgrader marks them."""

from __future__ import annotations

import json
import re
import sys

PLACEHOLDER = "YOUR CODE HERE"

_SOLUTION = re.compile(r"^([ \t]*).*BEGIN SOLUTION.*\n(?:.*\n)*?.*END SOLUTION.*$", re.MULTILINE)
_PYTHON_GAP = (f"# {PLACEHOLDER}", "raise NotImplementedError()")
_HIP_GAP = f"// {PLACEHOLDER}"
_WRITTEN_GAP = "YOUR ANSWER HERE"


def student_copy(notebook: bytes) -> bytes:
    """The notebook with a gap for each solution. One that has no solutions comes back as it is."""
    content = json.loads(notebook)
    answers = [cell for cell in content["cells"] if cell["metadata"].get("nbgrader", {}).get("solution")]
    if not answers:
        return notebook
    for cell in answers:
        cell["source"] = _with_gaps("".join(cell["source"]), cell["cell_type"]).splitlines(keepends=True)
    for cell in content["cells"]:
        if cell["cell_type"] == "code":  # a lecturer's own run would give the answers away
            cell.update(outputs=[], execution_count=None)
    content["metadata"].pop("widgets", None)
    return (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode()


def _with_gaps(source: str, cell_type: str) -> str:
    gap = [_WRITTEN_GAP] if cell_type == "markdown" else [_HIP_GAP] if source.startswith("%%hip") else _PYTHON_GAP
    text, count = _SOLUTION.subn(lambda region: "\n".join(region[1] + line for line in gap), source)
    return text if count else "\n".join(gap)  # without marks, the whole cell is the solution


def accept_placeholders_in_hip() -> None:
    """nbgrader fills every gap with Python, even in a %%hip cell. This lets such a cell compile, so Run All goes on."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell is not None and _as_hip not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.append(_as_hip)


def _as_hip(lines: list[str]) -> list[str]:
    if not lines or not lines[0].startswith("%%hip"):
        return lines
    comment, statement = _PYTHON_GAP
    return [line.replace(comment, _HIP_GAP).replace(statement, "") for line in lines]
