"""Updates that could lose rows, corrupt moments or repeat themselves."""

import pickle
import warnings

import numpy as np
import pytest
from datasets import blobs
from numpy.testing import assert_allclose

import discrim as d
from discrim.cli.fitting import merge


@pytest.mark.parametrize("model", [d.LDA, d.QDA, d.NaiveBayes])
def test_a_known_model_refuses_rows(model, tmp_path):
    known = model.from_parameters([0, 2], 1.0, priors=[0.3, 0.7])
    d.save(known, tmp_path / "m")
    for each in (known, d.load(tmp_path / "m")):
        with pytest.raises(ValueError, match="from_parameters"):
            each.partial_fit([[50.0]], [1])
        assert_allclose(each.means_, [[0], [2]])
    with pytest.raises(ValueError, match="from_parameters"):
        merge([("a", known), ("b", known)])
    assert known.fit([[0], [1], [5], [7]], [0, 0, 1, 1]).partial_fit([[9]], [1]).means_[1] == 7


@pytest.mark.parametrize("p", [3, 90])
@pytest.mark.parametrize("scatter", ["pooled", "class", "diagonal"])
def test_other_classes_keep_every_row(scatter, p):
    X, y = blobs(p=p)
    moments = d.summarize(X, 2 * y, scatter=scatter)
    for classes in ([0, 2], [0, 1, 2], [0, 1, 2, 3, 5]):
        with pytest.raises(ValueError, match="leaves out class 4"):
            moments.with_classes(classes)
    wider = moments.with_classes([4, 3, 2, 0])
    assert wider.counts.tolist() == [30, 22, 0, 17]
    for each in (wider, wider.with_classes([0, 2, 4])):
        assert_allclose(each.squares, sum(X[y == k].var(0) * np.sum(y == k) for k in range(3)))
        assert_allclose(each.means[-1], X[y == 2].mean(0))


def test_online_updates_warn_once_until_the_next_fit():
    X, y = blobs(p=40)
    model = d.LDA()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.partial_fit(X[:20], y[:20])
        for i in range(20, 40):
            model = pickle.loads(pickle.dumps(model))
            model.partial_fit(X[i : i + 1], y[i : i + 1]).predict(X[:1])
        assert len(caught) == 1
        model.fit(X, y).partial_fit(X, y).predict(X)
        assert len(caught) == 2
