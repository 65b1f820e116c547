"""The alert rules under promtool, and the dashboard's queries against a scraped run."""

import json
import math
import re
import shutil
import signal
import socket
import subprocess
import urllib.parse
import urllib.request

import pytest


def test_promtool_accepts_the_config_and_its_rules(tool, repository):
    config = repository / "deploy/prometheus/prometheus.yml"
    checked = subprocess.check_output([tool("promtool"), "check", "config", config], text=True)

    assert "3 rules found" in checked


def test_alerts_fire_when_they_should_and_only_then(tool, repository):
    cases = repository / "tests/deploy/alerts.test.yml"
    subprocess.run([tool("promtool"), "test", "rules", cases], check=True)


@pytest.fixture
def scrape(tool, repository, tmp_path):
    """Starts Prometheus with the shipped config, and gives a function that queries it."""
    program, started = tool("prometheus"), []
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def query(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
                found = json.load(reply)["data"]["result"]
        except OSError:
            return []  # not up yet
        return [(one["metric"], float(one["value"][1])) for one in found]

    def start(target):
        folder = shutil.copytree(repository / "deploy/prometheus", tmp_path / "prometheus")
        config = folder / "prometheus.yml"
        config.write_text(config.read_text().replace("server:9464", target))
        flags = f"--config.file={config}", "--storage.tsdb.path=data"
        started.append(
            subprocess.Popen([program, *flags, f"--web.listen-address={address}"], cwd=folder)
        )
        return query

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_every_dashboard_query_returns_data_from_a_live_run(site, scrape, repository):
    dashboard = json.loads((repository / "deploy/grafana/dashboards/fedsiege.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    sizes = "clients.population=8", "clients.per_round=2", "clients.processes=2"
    server = site.server(*sizes, "rounds=100000", "attack.start=1", "task.model=mlp")
    query = scrape(server.metrics)
    server.until(lambda: query("up == 1"), "a first scrape")
    clients = site.clients(server, 2)

    def has_data(expression):
        found = query(expression.replace("$server", ".+"))
        return found and all(math.isfinite(value) for _, value in found)

    for expression in queries:
        server.until(lambda: has_data(expression), expression)  # noqa: B023

    assert len(queries) >= 13
    shown = {labels["metric"] for labels, _ in query("fedsiege_model_metric")}
    assert shown >= {"accuracy", "asr"}
    # promtool's cases make their own series, so they would not notice a renamed metric.
    rules = (repository / "deploy/prometheus/alerts.yml").read_text()
    assert [name for name in set(re.findall(r"fedsiege_\w+", rules)) if not query(name)] == []

    clients[0].signal(signal.SIGKILL)
    server.until(lambda: query('ALERTS{alertname="FedsiegeClientsMissing"}'), "the alert")
