import re

import instruction_table
import pytest
from support import ROOT


def test_the_table_of_instructions_is_current():
    assert instruction_table.PAGE.read_text() == instruction_table.text(), "run `make docs`"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"[^[]\[[^]]+\]\(([\w./]+\.\w+)[#)]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
