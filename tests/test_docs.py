"""The docs' Python and shell examples run, page by page."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import slotjax
from slotjax.config.schema import SETTINGS

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
RUNNERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-ec"]}


@pytest.mark.parametrize(
    ("page", "language"), [(p, lang) for p in PAGES for lang in RUNNERS if f"```{lang}\n" in PAGES[p]]
)
def test_examples_run(page, language, tmp_path):
    script = "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run([*RUNNERS[language], script], cwd=tmp_path, env=environment, check=True)


def test_every_setting_is_listed_with_its_base_value():
    listed = dict(
        re.findall(r"^\| `([\w.]+)` \| (\S*) ?\|", PAGES["configs.md"].partition("## Settings")[2], re.MULTILINE)
    )
    assert listed == {
        key: "auto" if setting.base is None else str(setting.base).lower() for key, setting in SETTINGS.items()
    }


@pytest.mark.parametrize(
    "results", sorted(ROOT.glob("docs/results/**/*.results.jsonl")), ids=lambda path: str(path.relative_to(ROOT))
)
def test_published_tables_follow_from_their_results(results, tmp_path):
    slotjax.tables_from_results(results, tmp_path)
    (table,) = tmp_path.glob("*.md")
    assert table.read_text() == results.with_name(table.name).read_text()
