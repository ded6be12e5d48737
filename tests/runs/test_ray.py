import os
import re
import shutil
import subprocess

import pytest
from conftest import require
from runs.stand_in import TESTS, StandIn, finish, read_output, start, write_input

from fcd_outlines.errors import InputError, ModelError
from fcd_outlines.runs import ray_workers
from fcd_outlines.runs.ray_session import RayOptions, ray_session
from fcd_outlines.runs.ray_workers import plan_actors
from fcd_outlines.runs.run import Summary, run

ray = pytest.importorskip("ray")

ACTORS = min(os.cpu_count(), 2)
TEXTS = ["slow", "raise", "refuse", *(f"第{i}案" for i in range(117))]


@pytest.fixture(scope="module", autouse=True)
def environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Ray keeps a token in the home folder.
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("FCD_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PYTHONPATH", TESTS)
        patch.setenv("RAY_worker_niceness", "0")
        yield


def go(task, source, output, actors=0, **options):
    on_ray = RayOptions(actors=actors) if actors else None
    return run(task.load, source, output, name="proofread", chunk_size=4, ray=on_ray, **options)


@pytest.mark.parametrize(
    ("options", "cluster", "plan"),
    [
        ({}, {"CPU": 2}, (1, {"num_cpus": 2})),
        ({}, {"CPU": 18}, (4, {"num_cpus": 4})),
        ({"actors": 8}, {"CPU": 16}, (8, {"num_cpus": 2})),
        ({}, {"CPU": 16, "GPU": 8}, (8, {"num_gpus": 1, "num_cpus": 2})),
    ],
)
def test_one_actor_for_each_gpu_or_group_of_cpus(options, cluster, plan):
    assert plan_actors(RayOptions(**options), cluster) == plan


def test_more_actors_than_fit_are_refused_rather_than_waited_for():
    with pytest.raises(InputError, match="4 CPUs"):
        plan_actors(RayOptions(actors=5), {"CPU": 4, "GPU": 2})


@pytest.mark.parametrize(("actors", "share"), [(3, 0.5), (4, 0.5), (6, 0.3333)])
def test_more_actors_than_gpus_share_them(actors, share):
    plan = plan_actors(RayOptions(actors=actors), {"CPU": 64, "GPU": 2})
    assert plan == (actors, {"num_cpus": 4, "num_gpus": share})


def test_a_local_ray_uses_only_loopback(tmp_path):
    # In a network of its own, so that a fault here reaches nobody.
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    trace = tmp_path / "trace"
    traced = ["strace", "-f", "--seccomp-bpf", "-e", "trace=bind,connect,sendto", "-o", str(trace)]
    require("strace", "ip")
    if not shutil.which("unshare") or subprocess.run([*isolated, *traced, "true"]).returncode:
        pytest.skip("this system lets no user make or trace a network namespace")
    source = write_input(tmp_path / "in.jsonl", TEXTS[:8])
    process = start(source, tmp_path / "out.jsonl", [*isolated, *traced], ray={"actors": 1})
    assert finish(process) == Summary(8, 2)
    calls = trace.read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in calls


class TestOnOneRay:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def cluster(cls, environment):
        with ray_session(None):
            yield

    def test_order_resuming_and_one_load_for_each_actor(self, tmp_path):
        source = write_input(tmp_path / "in.jsonl", TEXTS)
        plain, output = tmp_path / "plain.jsonl", tmp_path / "out.jsonl"
        go(StandIn(), source, plain)

        def stop(record, row):
            if record.id == "案99":
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            go(StandIn(traces=str(tmp_path)), source, output, ACTORS, on_result=stop)
        loaders = (tmp_path / "loads").read_text().split()
        assert len(set(loaders)) == len(loaders) <= ACTORS
        assert str(os.getpid()) not in loaders

        address = ray.get_runtime_context().gcs_address
        assert finish(start(source, output, ray={"address": address})) == Summary(120, 2, 100)
        assert output.read_bytes() == plain.read_bytes()

    def test_a_killed_actor_changes_no_answer(self, tmp_path, capsys):
        source = write_input(tmp_path / "in.jsonl", [*TEXTS[:9], "die once", *TEXTS])
        plain, output = tmp_path / "plain.jsonl", tmp_path / "out.jsonl"
        go(StandIn(), source, plain)
        go(StandIn(traces=str(tmp_path)), source, output, ACTORS)
        assert (tmp_path / "die once").exists()
        assert capsys.readouterr().out == ""
        assert output.read_bytes() == plain.read_bytes()

    def test_a_case_that_kills_every_actor_fails_its_chunk_alone(self, tmp_path, monkeypatch):
        monkeypatch.setattr(ray_workers, "MAX_ATTEMPTS", 1)
        source = write_input(tmp_path / "in.jsonl", ["die always", *TEXTS[3:14]])
        output = tmp_path / "out.jsonl"
        assert go(StandIn(traces=str(tmp_path)), source, output, 1) == Summary(12, 4)
        assert "died" in read_output(output)[0]["error"]

    def test_an_actor_with_another_model_stops_the_run(self, tmp_path):
        source = write_input(tmp_path / "in.jsonl", ["die once"])
        with pytest.raises(ModelError, match="different models"):
            go(StandIn("pid", traces=str(tmp_path)), source, None, 1)

    def test_a_missing_model_gives_its_own_message(self, tmp_path):
        with pytest.raises(ModelError, match=r"^There is no such model\.$"):
            go(StandIn("missing"), write_input(tmp_path / "in.jsonl", TEXTS), None, 1)
