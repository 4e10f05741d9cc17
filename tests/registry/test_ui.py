import os
import re
import shutil
import subprocess
import sys
import urllib.error
import urllib.request

import psutil
import pytest

from growing import NAME

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)


@pytest.fixture(scope="module")
def served(one_version, tmp_path_factory):
    """The command, serving a home that was moved, and the two addresses that it printed."""
    folder = shutil.copytree(one_version, tmp_path_factory.mktemp("moved") / "é %41 ?x#")
    own = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "MLFLOW_"))}
    arguments = ["ui", "--no-browser", "--port", "0", "--prefect-port", "0"]
    with subprocess.Popen(
        [sys.executable, "-m", "swelter_flows", *arguments],
        env=own | {"SWELTER_HOME": str(folder / "mlruns")},
        stdout=subprocess.PIPE,
        text=True,
    ) as command:
        try:
            printed = "".join(command.stdout.readline() for _ in range(3))
            yield command, *dict.fromkeys(re.findall(r"http://127.0.0.1:\d+", printed))
        finally:
            command.kill()


def test_the_report_and_the_members_are_found_in_a_browser(served, tmp_path):
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not BROWSER:
        pytest.skip("no Chromium on PATH")
    _, mlflow, prefect = served
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        page.set_default_timeout(120_000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())

        def see(text):
            page.get_by_text(text).first.wait_for()
            page.screenshot(path=tmp_path / f"{len(list(tmp_path.iterdir()))}.png")

        page.goto(f"{mlflow}/#/experiments")
        page.get_by_role("link", name="small", exact=True).click()
        see("here.base")
        page.get_by_role("link", name="here.base", exact=True).click()
        see("swelter.test_years")
        see("member 1")
        page.goto(page.get_by_role("link", name="Read the report").evaluate("link => link.href"))
        page.frame_locator("iframe").get_by_role("heading", name="Findings").wait_for()
        see("shares.csv")
        page.goto(f"{mlflow}/#/models")
        see("champion")
        page.get_by_role("link", name=f"{NAME}.members").click()  # which a tour would cover
        see("Version 2")
        refused = []
        page.on("response", lambda reply: reply.status == 403 and refused.append(reply.url))
        page.goto(prefect)
        see("Deployments")
        assert not refused


def test_other_sites_cannot_use_the_servers(served):
    _, mlflow, prefect = served
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for url in (f"{mlflow}/api/2.0/mlflow/registered-models/search", f"{prefect}/api/health"):
        assert direct.open(url).status == 200
        with pytest.raises(urllib.error.HTTPError):
            direct.open(urllib.request.Request(url, headers={"Host": "elsewhere.example"}))
    with pytest.raises(urllib.error.HTTPError, match="404"):
        direct.open(f"{mlflow}/ajax-api/3.0/mlflow/assistant/config")
    asked = urllib.request.Request(url, headers={"Origin": "https://elsewhere.example"})
    assert "access-control-allow-origin" not in direct.open(asked).headers
    flow = urllib.request.Request(
        f"{prefect}/api/flows/", b'{"name": "new"}', {"Content-Type": "application/json"}
    )
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(flow)


def test_one_process_listens_on_loopback_and_ends_with_a_killed_command(served):
    command = served[0]
    (server,) = psutil.Process(command.pid).children(recursive=True)
    listening = [each.laddr.ip for each in server.net_connections() if each.status == "LISTEN"]
    assert listening == ["127.0.0.1"] * 2
    command.kill()
    assert not psutil.wait_procs([server], timeout=30)[1] or server.status() == "zombie"
