"""The docs point only at things that exist."""

import re
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]


class DocsTest(unittest.TestCase):
    def test_each_cited_test_exists(self):
        sources = "".join(path.read_text() for path in TOP.glob("tests/*/test_*.py"))
        cited = set(re.findall(r"`(test_\w+)`", (TOP / "docs/security.md").read_text()))
        self.assertGreater(len(cited), 40)
        self.assertEqual({name for name in cited if f"def {name}(" not in sources}, set())

    def test_each_link_leads_to_a_file(self):
        links = [page.parent / target for page in PAGES for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())]
        self.assertGreater(len(links), 10)
        self.assertEqual([link for link in links if not link.exists()], [])
