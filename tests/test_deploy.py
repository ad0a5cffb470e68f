"""Checks the deployment files without a container engine or a cluster. `.ci/tools` installs the programs."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from functools import cache
from pathlib import Path

import pytest
import yaml

from service.cli import parser
from service.commands.serve import DRAIN_SECONDS
from service.http.access import OPEN_PATHS
from service.settings import Settings

ROOT = Path(__file__).parent.parent
MONITORING = ROOT / "docker/monitoring"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
SINGLE, CLUSTERED = ["cpu", "gpu"], ["cpu-cluster", "gpu-cluster"]
each_overlay = pytest.mark.parametrize("overlay", SINGLE + CLUSTERED)


def run(program, *arguments, status=0, **env):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH; `.ci/tools DIR` installs it into DIR/bin")
    done = subprocess.run([program, *arguments], cwd=ROOT, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@cache
def rendered(overlay):
    return run("kustomize", "build", f"k8s/{overlay}").stdout


@cache
def objects(overlay, kind):
    found = yaml.safe_load_all(rendered(overlay))
    return {item["metadata"]["name"]: item.get("spec", item) for item in found if item["kind"] == kind}


def pod(overlay, name="kpserve"):
    return objects(overlay, "StatefulSet")[name]["template"]["spec"]


def container(overlay, name="kpserve"):
    return pod(overlay, name)["containers"][0]


def environment(overlay, name="kpserve"):
    """As the kubelet gives it: $(NAME) stands for an earlier variable. A reference shows as <its key>."""
    values = {}
    for item in container(overlay, name)["env"]:
        if "value" in item:
            values[item["name"]] = re.sub(r"\$\((\w+)\)", lambda found: values[found[1]], item["value"])
        else:
            (source,) = item["valueFrom"].values()
            values[item["name"]] = f"<{source.get('key') or source.get('resource') or source['fieldPath']}>"
    return values


def compose(*options):
    return json.loads(run("docker-compose", "-f", "compose.yaml", *options, "config", "--format", "json").stdout)


@pytest.fixture
def stub(tmp_path):
    """Puts a program on PATH that prints its arguments."""

    def make(name):
        (tmp_path / name).write_text('#!/bin/sh\necho "$@"\n')
        (tmp_path / name).chmod(0o755)
        return {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}

    return make


def test_the_dockerfile_passes_hadolint():
    run("hadolint", "docker/Dockerfile")


def test_the_entrypoint_offers_the_images_exports_in_a_writable_cache(tmp_path, stub):
    (tmp_path / "exports").mkdir()
    (tmp_path / "exports/listen.onnx").write_text("graph")
    entrypoint, folder = shutil.copy(ROOT / "docker/entrypoint", tmp_path), tmp_path / "cache"
    for _ in ("start", "restart"):
        assert (
            run(entrypoint, "serve", "--demo", KPSERVE_CACHE=str(folder), **stub("kpserve")).stdout == "serve --demo\n"
        )
    assert not folder.is_symlink() and (folder / "listen.onnx").read_text() == "graph"


def test_images_are_pushed_only_when_asked(stub):
    path = stub("docker")
    built = run(ROOT / "scripts/images", **path).stdout
    assert re.findall(r"DEVICE=(\w+) .*--tag (\S+)", built) == [(d, f"kpserve:{VERSION}-{d}") for d in ("cpu", "cuda")]
    assert "push" not in built
    _, push = run(ROOT / "scripts/images", "--push", "registry.example/team/", "cuda", **path).stdout.splitlines()
    assert push == f"push registry.example/team/kpserve:{VERSION}-cuda"
    for wrong in ("tpu", "--push"):
        assert not run(ROOT / "scripts/images", wrong, status=2, **path).stdout


def test_every_variable_is_a_setting():
    files = [ROOT / "docs/deployment.md", ROOT / "docker/Dockerfile", *ROOT.glob("compose*.yaml")]
    text = "".join(file.read_text() for file in [*files, *ROOT.glob("k8s/**/*.yaml")])
    assert {name.lower() for name in re.findall(r"KPSERVE_(\w+)", text)} <= set(Settings.model_fields)


def test_compose_serves_the_demo_from_a_volume():
    (server,) = compose()["services"].values()
    (volume,) = server["volumes"]
    assert server["environment"]["KPSERVE_DEMO"] == "true" and server["environment"]["KPSERVE_API_KEY"] is None
    assert volume["type"] == "volume"
    assert f"KPSERVE_STORE={volume['target']}/" in (ROOT / server["build"]["dockerfile"]).read_text()


def test_compose_publishes_on_loopback_and_mounts_files_that_exist():
    services = compose("--profile", "monitoring")["services"]
    assert set(services) == {"kpserve", "prometheus", "grafana"}
    for service in services.values():
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
        assert all(Path(mount["source"]).is_file() for mount in service["volumes"] if mount["type"] == "bind")


def test_the_gpu_override_has_its_own_image_and_the_same_data():
    cpu, gpu = (compose(*options)["services"]["kpserve"] for options in ([], ["-f", "compose.gpu.yaml"]))
    assert gpu["build"]["args"]["DEVICE"] == "cuda" and gpu["image"] != cpu["image"]
    assert gpu["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert gpu["volumes"] == cpu["volumes"]


def test_manifests_fit_the_kubernetes_schemas(tmp_path):
    (tmp_path / "all.yaml").write_text("---\n".join(map(rendered, [*SINGLE, *CLUSTERED, "nightly"])))
    report = run("kubernetes-validate", "--strict", tmp_path / "all.yaml", "k8s/restore.yaml").stdout
    assert report.count(" passed ") == len(list(yaml.safe_load_all((tmp_path / "all.yaml").read_text()))) + 1


def test_the_nightly_import_reaches_one_server_with_flags_that_exist():
    job = objects("nightly", "CronJob")["kpserve-import"]
    [importer] = job["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert job["concurrencyPolicy"] == "Forbid" and parser().parse_args(importer["args"]).prune
    assert f"kpserve-0.{objects('cpu', 'StatefulSet')['kpserve']['serviceName']}:" in importer["env"][0]["value"]


def test_the_ray_job_is_fenced_and_gives_its_gpus_back(tmp_path):
    job, policy = objects("ray", "RayJob")["kpserve-bulk"], objects("ray", "NetworkPolicy")["kpserve-ray"]
    assert job["shutdownAfterJobFinishes"] and parser().parse_args(job["entrypoint"].split()[1:]).ray == "auto"
    groups = [job["rayClusterSpec"]["headGroupSpec"], *job["rayClusterSpec"]["workerGroupSpecs"]]
    pods = [job["submitterPodTemplate"], *(group["template"] for group in groups)]
    assert all(each["metadata"]["labels"] == policy["podSelector"]["matchLabels"] for each in pods)
    assert {each["spec"]["containers"][0]["image"] for each in pods} == {f"kpserve:{VERSION}-cuda-ray"}
    (tmp_path / "pods.yaml").write_text(
        yaml.safe_dump_all({"apiVersion": "v1", "kind": "Pod", **each, "metadata": {"name": "a"}} for each in pods)
    )
    assert (
        run("kubernetes-validate", "--strict", tmp_path / "pods.yaml", "k8s/ray/network.yaml").stdout.count(" passed ")
        == 4
    )


@each_overlay
def test_a_server_has_its_keys_its_probes_and_time_to_drain(overlay):
    server, env = container(overlay), environment(overlay)
    assert (env["KPSERVE_API_KEY"], env["KPSERVE_THREADS"]) == ("<api-key>", "<limits.cpu>")
    assert pod(overlay)["enableServiceLinks"] is False
    assert {server[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "readiness", "liveness")} <= OPEN_PATHS
    assert server["livenessProbe"]["httpGet"]["path"] != "/readyz"  # catching up is no reason to restart
    pause = int(server["lifecycle"]["preStop"]["exec"]["command"][1])
    assert pod(overlay)["terminationGracePeriodSeconds"] >= pause + DRAIN_SECONDS + 30
    assert {mount["mountPath"] for mount in server["volumeMounts"]} == {"/data", "/tmp"}


@each_overlay
def test_pods_are_unprivileged_and_fenced(overlay):
    for name, workload in objects(overlay, "StatefulSet").items():
        spec = pod(overlay, name)
        assert spec["securityContext"]["runAsNonRoot"] and spec["automountServiceAccountToken"] is False
        for each in spec["containers"] + spec.get("initContainers", []):
            assert each["securityContext"]["readOnlyRootFilesystem"]
            assert each["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        policy = objects(overlay, "NetworkPolicy")[name]
        assert policy["podSelector"] == workload["selector"] and all(rule["from"] for rule in policy["ingress"])
        assert objects(overlay, "Service")[workload["serviceName"]]["selector"] == workload["selector"]["matchLabels"]
    assert not objects(overlay, "Secret") and not objects(overlay, "Namespace")


@each_overlay
def test_only_gpu_overlays_take_a_gpu_and_they_insist_on_it(overlay):
    gpu, spec = overlay.startswith("gpu"), pod(overlay)
    images = {each["image"] for each in spec["containers"] + spec["initContainers"]}
    assert images == {f"kpserve:{VERSION}-{'cuda' if gpu else 'cpu'}"}
    assert container(overlay)["resources"]["limits"].get("nvidia.com/gpu") == (1 if gpu else None)
    assert [item["key"] for item in spec.get("tolerations", [])] == ["nvidia.com/gpu"] * gpu
    assert environment(overlay).get("KPSERVE_DEVICE") == ("cuda" if gpu else None)


@pytest.mark.parametrize("overlay", SINGLE)
def test_a_single_server_cannot_be_scaled_into_two_stores(overlay):
    assert objects(overlay, "StatefulSet")["kpserve"]["replicas"] == 1
    assert not objects(overlay, "HorizontalPodAutoscaler") and not objects(overlay, "PodDisruptionBudget")
    (guard,) = pod(overlay)["initContainers"]
    assert guard["env"] == [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]
    run(*guard["command"], POD="kpserve-0")
    for name in ("kpserve-1", "kpserve-10"):
        assert "separate store" in run(*guard["command"], POD=name, status=1).stderr


@pytest.mark.parametrize("overlay", CLUSTERED)
def test_a_cluster_scales_and_can_take_over_a_single_servers_volume(overlay):
    servers, single = (objects(name, "StatefulSet")["kpserve"] for name in (overlay, "cpu"))
    assert "replicas" not in servers and not pod(overlay)["initContainers"]
    assert servers["volumeClaimTemplates"] == single["volumeClaimTemplates"]
    assert servers["podManagementPolicy"] == "OrderedReady"
    assert objects(overlay, "HorizontalPodAutoscaler")["kpserve"]["minReplicas"] > 1
    for name, workload in objects(overlay, "StatefulSet").items():
        assert objects(overlay, "PodDisruptionBudget")[name] == {"maxUnavailable": 1, "selector": workload["selector"]}


@pytest.mark.parametrize("overlay", CLUSTERED)
def test_nats_is_reachable_durable_and_large_enough(overlay):
    sets = objects(overlay, "StatefulSet")
    nats = sets["kpserve-nats"]
    hosts = [f"kpserve-nats-{n}.{nats['serviceName']}" for n in range(nats["replicas"])]
    assert len(hosts) == Settings.model_fields["nats_replicas"].default
    assert environment(overlay)["KPSERVE_NATS_URL"].split(",") == [f"nats://<nats-token>@{h}:4222" for h in hosts]
    routes = json.loads(environment(overlay, "kpserve-nats")["ROUTES"])
    assert routes == [f"nats://route:<nats-token>@{host}:6222" for host in hosts]

    (config,) = (item["data"]["nats.conf"] for item in objects(overlay, "ConfigMap").values())
    assert set(re.findall(r"\$(\w+)", config)) <= set(environment(overlay, "kpserve-nats"))
    assert re.search(r"^ *sync_interval: always$", config, re.MULTILINE)
    assert int(re.match(r"nats:2\.(\d+)", container(overlay, "kpserve-nats")["image"])[1]) >= 10
    store, volume = (
        int(sets[name]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"].removesuffix("Gi"))
        for name in ("kpserve", "kpserve-nats")
    )
    assert 2 * store + 1 <= int(re.search(r"max_file_store: (\d+)GB", config)[1]) < volume


def test_prometheus_accepts_its_configuration_and_the_dashboards_queries(tmp_path):
    run("promtool", "check", "config", MONITORING / "prometheus.yml")
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    run("promtool", "check", "rules", tmp_path / "rules.json")


def test_monitoring_and_autoscaling_use_metrics_that_the_server_has():
    files = [MONITORING / "alerts.yml", MONITORING / "dashboard.json", ROOT / "k8s/components/cluster/scaling.yaml"]
    used = re.findall(r"\bkpserve_(\w+?)(?:_total|_bucket|_sum|_count)?\b", "".join(map(Path.read_text, files)))
    source = "".join(file.read_text() for file in ROOT.glob("service/**/*.py"))
    assert set(used) <= set(re.findall(r'(?:"kpserve_|watch\(\s*")(\w+)"', source))


def test_each_alert_fires_on_its_fault_alone(tmp_path):
    healthy = {
        'up{job="kpserve"}': "1x20",
        'kpserve_requests_total{status="200"}': "0+1000x20",
        'kpserve_request_seconds_bucket{route="/answer",le="1"}': "0+1000x20",
        'kpserve_request_seconds_bucket{route="/answer",le="10"}': "0+1000x20",
        'kpserve_request_seconds_bucket{route="/answer",le="+Inf"}': "0+1000x20",
        "kpserve_log_connected": "1x20",
        "kpserve_log_lag": "3x20",
    }
    faults = {
        None: {'kpserve_requests_total{status="507"}': "1x20"},  # long past
        "KpserveDown": {'up{job="kpserve"}': "0x20"},
        "KpserveDiskFull": {'kpserve_requests_total{status="507"}': "_x18 1 1 1"},
        "KpserveErrors": {'kpserve_requests_total{status="500"}': "0+50x20"},
        "KpserveOverloaded": {'kpserve_requests_total{status="429"}': "0+50x20"},
        "KpserveSlow": {'kpserve_request_seconds_bucket{route="/answer",le="1"}': "0+800x20"},
        "KpserveLogUnreachable": {"kpserve_log_connected": "0x20"},
        "KpserveLogLag": {"kpserve_log_lag": "500x20"},
    }
    cases = [
        {
            "interval": "1m",
            "input_series": [{"series": series, "values": values} for series, values in (healthy | fault).items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "20m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
                }
            ],
        }
        for alert, fault in faults.items()
    ]
    (tmp_path / "cases.json").write_text(json.dumps({"rule_files": [str(MONITORING / "alerts.yml")], "tests": cases}))
    run("promtool", "test", "rules", tmp_path / "cases.json")
