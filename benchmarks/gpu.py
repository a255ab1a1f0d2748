"""The Gaussian models on a CUDA device, with float32 torch tensors.

`python -m benchmarks gpu cpu` tries the script itself, on a hundredth of the rows, without a GPU.
"""

import os

os.environ["SCIPY_ARRAY_API"] = "1"

import numpy as np
import sklearn
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks.harness import duration, seconds
from discrim import LDA, QDA


def main(arguments):
    device = "cpu" if "cpu" in arguments else "cuda"
    if device == "cuda" and not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a CUDA device.")

    def timed(function, *data):
        def call():
            function(*data)
            if device == "cuda":
                torch.cuda.synchronize()

        call()
        return seconds(call)

    A = torch.ones((4096 if device == "cuda" else 1024,) * 2, dtype=torch.float64, device=device)
    rate, bandwidth = 2 * len(A) ** 3 / timed(torch.matmul, A, A), A.nbytes / timed(torch.sum, A)
    print("| Case | discrim | scikit-learn | Limit | Gap to the CPU |\n|---|--:|--:|--:|--:|")
    for model, n, p, K in (
        (LDA, 1_280_000, 1024, 1000),
        (LDA, 10**7, 100, 10),
        (QDA, 10**7, 100, 10),
    ):
        n = n if device == "cuda" else n // 100
        torch.manual_seed(0)
        y = torch.randint(K, (n,), device=device)
        X = torch.randn(n, p, device=device) + (torch.randn(K, p, device=device) * 2 / p**0.5)[y]
        ours, host = model().fit(X, y), model().fit(X.cpu().numpy(), y.cpu().numpy())
        posterior = ours.predict_proba(X[:1000]).cpu().numpy()
        gap = np.abs(posterior - host.predict_proba(X[:1000].cpu().numpy())).max()
        peer = LinearDiscriminantAnalysis()
        for method, data, flops in (
            ("fit", (X, y), n * p * p),
            ("predict", (X,), n * K * p * (2 if model is LDA else p)),
        ):
            try:
                with sklearn.config_context(array_api_dispatch=True):
                    theirs = (
                        duration(timed(getattr(peer, method), *data)) if model is LDA else "none"
                    )
            except (RuntimeError, sklearn.exceptions.NotFittedError, AttributeError):
                theirs = "fails"
            cells = [f"{model.__name__} {method}, {n:,} x {p}, {K} classes"]
            cells += [duration(timed(getattr(ours, method), *data)), theirs]
            cells += [duration(max(flops / rate, X.nbytes / bandwidth)), f"{gap:.0e}"]
            print("|", " | ".join(cells), "|", flush=True)
