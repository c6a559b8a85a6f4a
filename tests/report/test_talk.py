import json
import re
from pathlib import Path

from mipll.report import ledger, talk

ROOT = Path(__file__).parents[2]


def test_the_committed_report_is_current_and_holds_every_claim_with_working_links():
    page = (ROOT / "results/report.html").read_text()
    assert page == talk.render(ROOT) + "\n"
    assert tuple(re.findall('<article id="(.*?)"', page)) == ledger.ORDER
    assert all(source.startswith("data:") for source in re.findall('src="(.{5})', page))
    assert all((ROOT / "results" / link).exists() for link in re.findall('href="([^#].*?)"', page))


def test_a_claims_text_stays_text(tmp_path):
    claim = dict.fromkeys(["id", "claim", "published", "measured", "rule"], "R <b>1") | {"verdict": "partly"}
    (tmp_path / "results").mkdir()
    (tmp_path / "results/claims.json").write_text(json.dumps({"format": 1, "claims": [claim | {"evidence": []}]}))
    page = talk.render(tmp_path)
    assert "R &lt;b&gt;1" in page
    assert "<b>" not in page
