"""A fit ends, can be stopped, says how it is going, and keeps to its memory."""

import runpy
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from datasets import blobs
from numba.core.dispatcher import Dispatcher
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from discrim import SVC
from discrim.core.threads import thread_count
from discrim.kernel import svm
from discrim.kernel.svm.jit import compiled
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.smo.newton import rescue


def test_a_hopeless_problem_ends_with_the_gap_and_the_remedy():
    X, y = np.random.default_rng(0).normal(100, 1, size=(40, 3)), np.arange(40) % 2
    with pytest.warns(ConvergenceWarning, match=r"the gap is \d.*StandardScaler"):
        model = SVC(kernel="poly").fit(X, y)
    assert model.fit_status_ == 1
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("counts", [(40, 40), (3000, 3000, 3000)])
def test_max_iter_is_kept_and_warns(kernel, counts):
    X, y = blobs(counts, p=10, separation=0.3)
    with pytest.warns(ConvergenceWarning, match="after 3 iterations"):
        model = SVC(kernel=kernel, max_iter=3).fit(X, y)
    assert (model.n_iter_ == 3).all()
    assert (model.gap_ > model.tol).all()


@pytest.mark.parametrize("counts", [(3000, 3000), (1500,) * 4])
def test_ctrl_c_stops_every_thread(counts, monkeypatch):
    X, y = blobs(counts, p=5, separation=0.1)
    checkpoint, passed = Job.checkpoint, []

    def interrupt(job, gap=None):
        checkpoint(job, gap)
        passed.append(gap)
        if gap is not None and threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt

    monkeypatch.setattr(Job, "checkpoint", interrupt)
    model, before = SVC(C=1e6, max_iter=10**6), (threading.active_count(), thread_count())
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert len(passed) < 50  # of hundreds
    assert (threading.active_count(), thread_count()) == before
    assert not hasattr(model, "classes_")


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_a_signal_inside_compiled_code_arrives_as_ctrl_c():
    X, y = blobs((1000, 1000), p=5, separation=0.1)
    SVC().fit(X, y)  # compile first
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for delay in np.linspace(0.005, 0.03, 10):
            signal.setitimer(signal.ITIMER_VIRTUAL, delay)
            with pytest.raises(KeyboardInterrupt):
                SVC(C=1e5, max_iter=10**6).fit(X, y)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def test_no_compiled_function_hands_back_an_array():
    """Numba crashes if Ctrl-C arrives while it does."""
    for kernel in ("linear", "rbf"):
        X, y = blobs((1000, 1000, 5, 5), p=30)
        SVC(kernel=kernel).fit(X, y).predict(X)
    returned = [
        str(signature.return_type)
        for name, module in list(sys.modules.items())
        if name.startswith("discrim.kernel.svm.")
        for function in vars(module).values()
        if isinstance(function, Dispatcher) and function.targetoptions.get("nogil")
        for signature in function.nopython_signatures
    ]
    assert len(returned) > 10
    assert not [name for name in returned if "array" in name.lower()]


def test_verbose_shows_progress(capsys):
    X, y = blobs()
    SVC().fit(X, y)
    assert capsys.readouterr().out == ""
    SVC(verbose=True).fit(X, y)
    assert "3 of 3 pairs done, gap" in capsys.readouterr().out


@pytest.mark.parametrize("counts", [(100_000, 100_000), (50_000,) * 4])
def test_memory_is_the_data_and_the_cache(counts):
    X, y = blobs(counts, p=20, separation=3)
    SVC().fit(X[:1000], y[:1000])  # compile first
    tracemalloc.start()
    with threadpool_limits(2):
        SVC(cache_size=20).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 2**20 + 2 * X.nbytes + 120 * len(y)


@pytest.mark.parametrize(("counts", "p"), [((4000, 4000), 2), ((900, 900), 6)])
def test_newtons_method_takes_its_memory_from_the_cache(counts, p, monkeypatch):
    monkeypatch.setattr(rescue, "LEAST_BYTES", 2**20)
    X, y = blobs(counts, p=p, separation=0.5)
    SVC(C=1e5).fit(X[:400], y[:400])  # compile first
    tracemalloc.start()
    model = SVC(C=1e5, cache_size=24).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.fit_status_ == 0
    assert model.n_iter_[0] < 2e6  # SMO alone does not finish in ten million
    assert peak < 1.25 * 24 * 2**20


def test_fits_on_several_threads_at_once():
    X, y = blobs((600, 600, 600), p=10, separation=0.5)
    expected = SVC().fit(X, y).decision_function(X)
    with ThreadPoolExecutor(4) as pool:
        for values in pool.map(lambda _: SVC().fit(X, y).decision_function(X), range(4)):
            assert values == pytest.approx(expected, abs=5e-3)


def test_compiling_needs_no_writable_folder():
    names = {}
    exec(compile("def twice(x): return 2 * x", "/no/such/folder/module.py", "exec"), names)
    assert compiled(names["twice"])(21) == 42


COMPILES_TWICE = """
import multiprocessing
from discrim.kernel.svm.jit import compiled

@compiled
def twice(x):
    return 2 * x

def use(x):
    print(twice(x))

if __name__ == "__main__":
    if "fork" in multiprocessing.get_all_start_methods():
        worker = multiprocessing.get_context("fork").Process(target=twice, args=(True,))
        worker.start()
        worker.join()
    use(1)
    use(1.5)
"""


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(COMPILES_TWICE)
    cold, warm = (
        subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert cold.stdout == warm.stdout == "2\n3.0\n"
    assert cold.stderr.count("Compiling the SVM") == 1
    assert warm.stderr == ""


def test_a_change_in_a_subfolder_outdates_the_compiled_code(tmp_path):
    copy = tmp_path / "svm"
    shutil.copytree(Path(svm.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    before = runpy.run_path(copy / "jit.py")["_SOURCES"]
    (copy / "gram" / "simd.py").write_text("HEIGHT = 4")
    assert runpy.run_path(copy / "jit.py")["_SOURCES"] != before


def test_only_the_svm_loads_numba():
    code = (
        "import sys, discrim\n"
        "discrim.KernelDiscriminant().fit([[0], [1], [3], [5]], [0, 0, 1, 1]).predict([[2]])\n"
        "sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
