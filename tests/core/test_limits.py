"""The memory of a container, and the settings of threads."""

import threading

import numpy as np
import pytest

from discrim import QDA
from discrim.core import memory, threads

GB = 10**9
CGROUPS = {
    "v2": ("0::/pod/job", "pod", "memory.max", "memory.current", "inactive_file"),
    "v2, in a container": ("0::/", "", "memory.max", "memory.current", "inactive_file"),
    "v1": (
        "4:memory:/docker/not-mounted\n3:cpu,cpuacct:/",
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
}


@pytest.mark.parametrize("version", CGROUPS)
def test_the_limit_of_a_container(version, tmp_path, monkeypatch):
    own, limited, limit, usage, cached = CGROUPS[version]
    (tmp_path / "own").write_text(own)
    for folder, most in (("pod/job", "max"), (limited, GB)):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / limit).write_text(f"{most}\n")
        (tmp_path / folder / usage).write_text(f"{9 * GB // 10}\n")
        (tmp_path / folder / "memory.stat").write_text(f"anon 7\n{cached} {GB // 5}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    memory.require_memory(0.29 * GB, "It", "")
    with pytest.raises(MemoryError, match=r"about 0.5 GB of memory, and 0.3 GB is free"):
        QDA().fit(np.ones((1001, 1000)), np.arange(1001) % 10)


@pytest.mark.parametrize(("setting", "count"), [("", 7), ("4,2", 4), ("many", 7), ("0", 1)])
def test_odd_thread_settings_where_blas_gives_no_count(setting, count, monkeypatch):
    monkeypatch.setattr(threads._blas(), "lib_controllers", [])
    monkeypatch.setattr(threads.os, "cpu_count", lambda: 7)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert threads.thread_count() == count


def test_the_first_error_of_any_thread_stops_the_rest():
    started = []

    def work(task):
        started.append(task)
        if task == 1:
            raise KeyError(task)
        threading.Event().wait(0.01)

    with pytest.raises(KeyError):
        threads.parallel_map(work, range(500))
    assert len(started) < 100
