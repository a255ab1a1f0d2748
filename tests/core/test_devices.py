"""Array libraries that fail, round or are too old."""

import numpy as np
import pytest
from datasets import blobs
from numpy.testing import assert_allclose

import discrim as d

X, y = blobs((300, 300, 300), p=40, separation=0.1)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("model", [d.LDA(), d.QDA(shrinkage=0.1)], ids=repr)
def test_running_out_of_device_memory_is_an_error(torch, model, monkeypatch):
    import array_api_compat.torch.linalg as linalg

    def cholesky(matrices):
        raise torch.OutOfMemoryError("out of memory")

    monkeypatch.setattr(linalg, "cholesky", cholesky)
    with pytest.raises(torch.OutOfMemoryError):
        model.fit(torch.asarray(X), y)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("model", [d.LDA(costs={(0, 1): 2}), d.QDA(), d.NaiveBayes()], ids=repr)
def test_autocast_changes_no_label(torch, model):
    rows = torch.asarray(X, dtype=torch.float32)
    expected = model.fit(rows, y).predict_proba(rows), d.evaluate(model, rows, y).predicted
    with torch.autocast("cpu"):
        posterior = model.predict_proba(rows)
        assert posterior.dtype == torch.float32
        assert_allclose(posterior, expected[0], atol=1e-4)
        assert (d.evaluate(model, rows, y).predicted == expected[1]).all()


@pytest.mark.parametrize("p", [40, 1000])
def test_a_loaded_model_takes_the_tensors_of_its_fit(torch, p, tmp_path):
    X, y = blobs((300, 300, 300) if p == 40 else (9, 9, 9), p=p, separation=0.1)
    rows, labels = torch.asarray(X), torch.asarray(y)
    model = d.LDA(shrinkage="gcv").fit(rows[::2], labels[::2])
    d.save(model, tmp_path / "m")
    loaded = d.load(tmp_path / "m")
    assert torch.equal(loaded.predict(rows), model.predict(rows))
    assert torch.allclose(loaded.transform(rows), model.transform(rows))
    resumed = loaded.partial_fit(rows[1::2], labels[1::2]).predict_proba(rows)
    assert_allclose(resumed, d.LDA(shrinkage="gcv").fit(X, y).predict_proba(X), atol=1e-8)


def test_jax_labels_weights_and_bfloat16():
    jnp = pytest.importorskip("jax.numpy")
    rows, weights = jnp.asarray(X, dtype=jnp.bfloat16), np.arange(900) % 3
    found = d.NaiveBayes().fit(rows, jnp.asarray(y), jnp.asarray(weights))
    assert_allclose(found.var_, d.NaiveBayes().fit(np.asarray(rows, float), y, weights).var_)


def test_an_old_cupy_is_named():
    old = type("ndarray", (), {"__module__": "cupy", "ndim": 2, "shape": X.shape})()  # lacks mT
    with pytest.raises(TypeError, match="CuPy 14"):
        d.LDA().fit(old, y)
