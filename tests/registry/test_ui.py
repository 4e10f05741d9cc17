"""The command ``swelter ui``, over a home that was retrained once and then moved."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pandas as pd
import psutil
import pytest
import xarray as xr

from browsing import PHONE, dead_links, page_in_browser, sticks_out
from growing import NAME

ALIAS = "/mlflow/api/2.0/mlflow/registered-models/alias"
MOVE = {"name": NAME, "alias": "champion", "version": "1"}


@pytest.fixture(scope="module")
def served(two_versions, tmp_path_factory):
    folder = shutil.copytree(two_versions[0], tmp_path_factory.mktemp("moved") / "é %41 ?x#")
    (folder / "mlruns" / "prefect").mkdir(exist_ok=True)  # its flows ran on the tests' own server
    (scratch := folder / "temporary").mkdir()
    (browser := folder.parent / "browser").write_text('#!/bin/sh\necho "$@" > "$0.arguments"\n')
    browser.chmod(0o700)
    own = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "MLFLOW_"))}
    own |= {"SWELTER_HOME": str(folder / "mlruns"), "TMPDIR": str(scratch), "BROWSER": str(browser)}
    arguments = [sys.executable, "-m", "swelter_flows", "ui", "--port", "0"]
    with subprocess.Popen(arguments, env=own, stdout=subprocess.PIPE, text=True) as command:
        try:
            url = re.search(r"http://\S+", command.stdout.readline())[0]
            origin = f"http://{urlsplit(url).netloc}"
            with httpx.Client(base_url=origin, trust_env=False, timeout=120) as stranger:
                yield SimpleNamespace(
                    command=command,
                    folder=folder,
                    url=url,
                    token=url.partition("?token=")[2],
                    stranger=stranger,
                    opened=browser.with_suffix(".arguments"),
                )
        finally:
            command.kill()


@pytest.fixture(scope="module")
def page(served):
    """A browser's tab that was opened as the command opens it."""
    with page_in_browser() as page:
        page.goto(served.opened.read_text().strip())
        page.get_by_role("heading", name="Studies").wait_for()
        served.front = page.url
        yield page


def champion(served):
    bearer = {"Authorization": f"Bearer {served.token}"}
    found = served.stranger.get(ALIAS, params={"name": NAME, "alias": "champion"}, headers=bearer)
    return found.json()["model_version"]["version"]


def test_a_browser_goes_from_the_front_page_to_a_report_a_comparison_and_a_shap_file(served, page):
    page.goto(served.front)
    assert served.token not in page.url
    assert str(served.folder / "mlruns") in page.inner_text("header")
    front = page.inner_text("article")
    assert "here.base v2 champion" in front
    assert "version 2 is promoted over version 1" in front

    page.get_by_role("link", name="Report", exact=True).click()
    assert page.locator(".finding strong").first.inner_text() in front
    assert page.locator("figure img").first.evaluate("image => image.naturalWidth") > 500
    assert not dead_links(page)

    page.go_back()
    page.get_by_role("link", name="small", exact=True).click()
    assert not dead_links(page)
    for number in (1, 2):
        page.get_by_label(f"Compare {NAME}/{number}").check()
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("heading", name="Findings").wait_for()
    assert "They were tested on different years." in page.inner_text("main")
    assert page.locator("tr:has-text('AUC') td").first.inner_text().startswith("0.")
    verdict = page.locator("#verdicts ~ .finding").first.inner_text()
    page.get_by_role("link", name="Read the whole comparison").click()
    assert page.locator(".finding").first.inner_text() == verdict

    page.go_back()
    page.get_by_role("link", name="v2").click()
    assert not dead_links(page)
    members = pd.read_csv(served.folder / "results/small.retrained/members.csv")
    assert f"{members.auc[1]:.3f}" in page.inner_text("tr:has-text('member 1')")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download SHAP values", exact=True).click()
    shap = xr.load_dataset(download.value.path(), engine="netcdf4")
    (written,) = served.folder.glob("results/small.retrained/shap/*.nc")
    assert download.value.suggested_filename == f"{NAME}.v2.shap.nc"
    xr.testing.assert_identical(shap, xr.load_dataset(written))


def test_every_page_fits_a_phone(served, page):
    wide = page.viewport_size
    page.set_viewport_size(PHONE)
    pages = ["", "studies/small", f"models/{NAME}/2", f"compare?m={NAME}/1&m={NAME}/2"]
    for path in [*pages, f"models/{NAME}/2/files/report.html"]:
        assert page.goto(served.front + path).ok
        assert not sticks_out(page), path
    page.set_viewport_size(wide)


def test_links_lead_into_mlflow_and_prefect_and_the_report_unfolds_in_mlflows_frame(served, page):
    page.goto(f"{served.front}models/{NAME}/2")
    page.get_by_role("link", name="its run and settings").click()
    page.goto(page.get_by_role("link", name="Read the report").evaluate("link => link.href"))
    report = page.frame_locator("iframe[sandbox=allow-same-origin]")
    report.get_by_role("heading", name="Skill", exact=True).click()
    report.locator("details.part[open]").first.wait_for()

    page.goto(f"{served.front}studies/small")
    with page.expect_response(re.compile("/prefect/api/flow_runs/count")) as counted:
        page.get_by_role("link", name="Flows in Prefect").click()
    assert counted.value.ok


def test_without_the_token_nothing_can_be_read_or_changed(served, page):
    root, stranger = urlsplit(served.front).path.rstrip("/"), served.stranger
    paths = [
        *("/", "/studies/small", f"/models/{NAME}/1/download", "/mlflow/", "/mlflow/health"),
        *("/mlflow/api/2.0/mlflow/registered-models/search", "/prefect/", "/prefect/api/health"),
    ]
    guess = "0" * len(served.token)
    for path in [*paths, *(root + path for path in paths)]:
        for shown in ({}, {"params": {"token": guess}}, {"headers": {"Authorization": guess}}):
            refused = stranger.get(path, **shown)
            assert refused.status_code == 403, path
            assert root not in f"{refused.headers}{refused.text}"
    for base in ("", root):
        assert stranger.post(base + ALIAS, json=MOVE).status_code == 403
        deletion = f"{base}/mlflow/api/2.0/mlflow/registered-models/delete"
        assert stranger.request("DELETE", deletion, json={"name": NAME}).status_code == 403
    assert champion(served) == "2"


def test_a_page_on_another_port_gets_no_cookie_and_cannot_use_it(served, page):
    with closing(socket.create_server(("127.0.0.1", 0))) as other:
        tab = page.context.new_page()
        tab.evaluate("url => { location = url }", f"http://127.0.0.1:{other.getsockname()[1]}/")
        other.settimeout(120)
        with other.accept()[0] as visit:
            assert served.token not in visit.recv(65536).decode()
            visit.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<h1>Other</h1>")
    tab.get_by_role("heading", name="Other").wait_for()
    ask = """async ([url, body]) => {
        await fetch(url, {method: "POST", mode: "no-cors", credentials: "include", body});
        return fetch(url, {credentials: "include"}).then(() => "read", () => "refused");
    }"""
    with tab.expect_response(lambda reply: reply.request.method == "POST") as posted:
        assert tab.evaluate(ask, [served.front + ALIAS[1:], str(MOVE)]) == "refused"
    assert posted.value.status == 403
    tab.close()


def test_the_token_opens_mlflows_api_but_no_shell_and_no_change_in_prefect(served):
    client, bearer = served.stranger, {"Authorization": f"Bearer {served.token}"}
    assert client.post(ALIAS, json=MOVE | {"alias": "mine"}, headers=bearer).is_success
    assert client.get("/", headers=bearer | {"Host": "elsewhere.example"}).is_client_error
    assistant = "/mlflow/ajax-api/3.0/mlflow/assistant/config"
    assert client.get(assistant, headers=bearer).status_code == 404
    assert client.post("/prefect/api/flows/", json={"name": "a"}, headers=bearer).status_code == 403


def test_other_users_find_the_token_on_no_command_line_and_in_no_file(served, page):
    processes = [psutil.Process(served.command.pid), *psutil.Process(served.command.pid).children()]
    assert not any(served.token in " ".join(each.cmdline()) for each in processes)
    assert served.token not in served.opened.read_text()
    files = (path for path in served.folder.rglob("*") if path.is_file())
    (holder,) = (path for path in files if served.token.encode() in path.read_bytes())
    assert holder.name == "open.html"
    assert holder.parent.stat().st_mode & 0o077 == 0


def test_one_process_listens_on_loopback_and_ends_with_a_killed_command(served):
    (server,) = psutil.Process(served.command.pid).children(recursive=True)
    listening = [each.laddr.ip for each in server.net_connections() if each.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    served.command.kill()
    assert not psutil.wait_procs([server], timeout=30)[1] or server.status() == "zombie"
