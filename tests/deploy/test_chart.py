"""The Helm chart, as Helm renders it. No cluster is involved."""

import subprocess

import pytest
import yaml

from tests.deploy.support import run, write_files
from tests.support import ROOT, eventually, require, run_graphdock

CHART = ROOT / "deploy/helm/graphdock"
REQUIRED = "image.repository=registry.example/shop,image.tag=1234567,secretName=shop"
EVERYTHING = (
    "api.autoscaling.enabled=true,worker.autoscaling.enabled=true,metrics.enabled=true,redis.enabled=true,"
    "ingress.enabled=true,ingress.host=shop.example,ingress.tlsSecretName=tls,pathPrefix=/agents,"
    "serviceAccountName=shop,nodeSelector.pool=agents,env.MAX_BODY_BYTES=10000000"
)
GRAPH = """
from langgraph.graph import START, MessagesState, StateGraph

graph = StateGraph(MessagesState).add_node("a", lambda state: {"messages": [("ai", "hi")]})
graph.add_edge(START, "a")
"""


def rendered(*values):
    text = run(require("helm"), "template", "shop", CHART, "--set", ",".join([REQUIRED, *values]))
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(text) if item}


def container(item):
    [only] = item["spec"]["template"]["spec"]["containers"]
    return only


def variables(item):
    return {entry["name"]: entry["value"] for entry in container(item)["env"]}


@pytest.mark.parametrize("values", [REQUIRED, f"{REQUIRED},{EVERYTHING}"], ids=["least", "everything"])
def test_the_chart_passes_helms_lint(values):
    assert "0 chart(s) failed" in run(require("helm"), "lint", "--strict", CHART, "--set", values)


def test_an_install_with_no_database_is_refused():
    values = "image.repository=shop,image.tag=1"
    done = subprocess.run(
        [require("helm"), "template", CHART, "--set", values], capture_output=True, text=True
    )

    assert done.returncode == 1
    assert "Secret that holds DATABASE_URL" in done.stderr


def test_the_service_and_each_budget_select_exactly_their_own_pods():
    chart = rendered()
    pods = {
        name: item["spec"]["template"]["metadata"]["labels"]
        for (kind, name), item in chart.items()
        if kind in ("Deployment", "Job")
    }

    def selected(labels):
        return [name for name, own in pods.items() if labels.items() <= own.items()]

    assert selected(chart["Service", "shop-api"]["spec"]["selector"]) == ["shop-api"]
    for name in ("shop-api", "shop-worker"):
        assert selected(chart["PodDisruptionBudget", name]["spec"]["selector"]["matchLabels"]) == [name]


def test_a_pod_outlives_its_drain_and_a_blocked_loop():
    api = rendered("drainSeconds=100")["Deployment", "shop-api"]
    pause, live = container(api)["lifecycle"]["preStop"]["sleep"]["seconds"], container(api)["livenessProbe"]

    assert variables(api)["WORKER_DRAIN_TIMEOUT"] == "100"
    assert api["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] > 100 + pause
    assert live["periodSeconds"] * (live["failureThreshold"] - 1) >= 60


def test_an_autoscaler_owns_the_number_of_replicas():
    chart = rendered(EVERYTHING)
    worker = chart["Deployment", "shop-worker"]

    assert "replicas" not in worker["spec"]
    assert chart["HorizontalPodAutoscaler", "shop-worker"]["spec"]["scaleTargetRef"]["name"] == "shop-worker"
    assert container(worker)["image"] == "registry.example/shop:1234567"
    assert variables(worker)["MAX_BODY_BYTES"] == "10000000"


def test_without_workers_the_api_executes_runs():
    chart = rendered("worker.enabled=false")

    assert [name for kind, name in chart if kind == "Deployment"] == ["shop-api"]
    assert "--role" not in container(chart["Deployment", "shop-api"])["args"]


def test_the_charts_commands_migrate_answer_their_probes_and_execute_a_run(
    tmp_path, serve, postgres_database
):
    chart = rendered("pathPrefix=/agents", "metrics.enabled=true")
    config = {"graphs": {"agent": "./graph.py:graph"}, "http": {"mount_prefix": "/agents"}}
    write_files(tmp_path, {"aegra.json": config, "graph.py": GRAPH})
    job = chart["Job", "shop-migrate"]
    assert "pre-upgrade" in job["metadata"]["annotations"]["helm.sh/hook"]

    env = variables(job) | postgres_database.env
    migrated = run_graphdock(*container(job)["command"][1:], cwd=tmp_path, env=env)
    assert migrated.returncode == 0, migrated.stdout

    pods = {}
    for name in ("shop-api", "shop-worker"):
        deployment = chart["Deployment", name]
        arguments = container(deployment)["args"]
        assert arguments[:4] == ["--host", "0.0.0.0", "--port", "2026"]
        pod = serve(
            tmp_path, flags=arguments[4:], env=variables(deployment), database=postgres_database, wait=False
        )
        pods[name] = pod
    for name, pod in pods.items():
        template = chart["Deployment", name]["spec"]["template"]
        probes = [value for key, value in template["spec"]["containers"][0].items() if key.endswith("Probe")]
        paths = [probe["httpGet"]["path"] for probe in probes]
        for path in [*paths, template["metadata"]["annotations"]["prometheus.io/path"]]:
            eventually(lambda pod=pod, path=path: pod.answers(path) == 200)

    reply = pods["shop-api"].http.post(
        "/agents/runs/wait", json={"assistant_id": "agent", "input": {"messages": []}}
    )
    assert reply.json()["messages"][-1]["content"] == "hi"
