"""Write the tables of README.md and docs/img/leaderboard.png from the audits in this folder.

Given audits' directories, it first copies their results here, each under its own name.
"""

import itertools
import re
import shutil
import sys
import tempfile
from pathlib import Path

from scipy.stats import kendalltau

from fedsiege.studies.audit.directory import LOG, RESULTS, SETTING
from fedsiege.studies.audit.report import write_audit_report
from fedsiege.studies.audit.results import AuditResults, worst_case
from fedsiege.studies.sweeps.format import label

HERE = Path(__file__).resolve().parent
PICTURE, PICTURED = HERE.parents[1] / "docs" / "img" / "leaderboard.png", "cifar10"
COMPARED = {"digits": "Digits", "cifar10": "CIFAR-10", "femnist": "FEMNIST"}


def keep(audit: Path) -> None:
    kept = HERE / audit.resolve().name
    (kept / "attacks").mkdir(parents=True, exist_ok=True)
    for config in (audit / "attacks").iterdir():
        # task.path names the auditor's own copy of the data.
        text = re.sub(r"(?m)^  path: .*$", "  path: null", config.read_text("utf-8"), count=1)
        (kept / "attacks" / config.name).write_text(text, "utf-8")
    for name in (RESULTS, SETTING, LOG):
        shutil.copyfile(audit / name, kept / name)


def tables(name: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        page, table = write_audit_report([HERE / name], Path(folder, "report"))
        if name == PICTURED:
            PICTURE.parent.mkdir(exist_ok=True)
            shutil.copyfile(page.with_name("audit.png"), PICTURE)
    results = AuditResults(HERE / name)
    lines = ["| Audited as | Winning attack | The ensemble's best (%) |", "|---|---|---|"]
    for _, entry in sorted(results.defenses.items()):
        stock = entry["ensemble"]
        damage = "–" if stock[results.metric] is None else f"{100 * stock[results.metric]:.1f}"
        winner = f"[`{entry['attack_name']}`]({name}/{entry['attack']})"
        lines += [f"| `{label(entry['defense'])}` | {winner} | `{stock['attack_name']}` {damage} |"]
    return "\n".join([table.strip(), "", *lines])


def overview() -> str:
    """The backdoor tasks side by side, and the correlation of each pair's rankings."""
    audits = {title: AuditResults(HERE / name).defenses for name, title in COMPARED.items()}
    worst = {
        title: {name: worst_case(entry, "net_asr") for name, entry in entries.items()}
        for title, entries in audits.items()
    }
    lines = [f"| Defense | {' | '.join(audits)} |", "|---|" + "--:|" * len(audits)]
    first, *others = worst.values()
    for name in sorted(set().union(*others), key=first.__getitem__):
        cells = [
            f"{100 * worst[title][name]:.0f} ({round(100 * entries[name]['price'], 1) + 0})"
            if name in entries
            else ""
            for title, entries in audits.items()
        ]
        lines += [f"| `{name}` | {' | '.join(cells)} |"]
    lines += ["", "| Rankings | Defenses in both | Kendall's tau | p |", "|---|--:|--:|--:|"]
    for one, other in itertools.combinations(worst, 2):
        shared = sorted(worst[one].keys() & worst[other].keys())
        tau, p = kendalltau(*([worst[title][name] for name in shared] for title in (one, other)))
        lines += [f"| {one} and {other} | {len(shared)} | {tau:.2f} | {p:.2f} |"]
    return "\n".join(lines)


def main() -> None:
    for audit in sys.argv[1:]:
        keep(Path(audit))
    readme = HERE / "README.md"
    text = re.sub(
        r"(?s)(<!-- (?:audit (\S+)|overview) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{tables(found[2]) if found[2] else overview()}\n{found[3]}",
        readme.read_text("utf-8"),
    )
    readme.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
