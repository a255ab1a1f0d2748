"""Tune, test and inspect a decoder on simulated trials x channels x time points."""

import matplotlib.pyplot as plt
import numpy as np

from discrim import LDA, DiscriminantCV, evaluate, permutation_test, plot

rng = np.random.default_rng(0)
times, y = np.linspace(-0.2, 0.8, 51), np.arange(120) % 2
response = 0.3 * rng.normal(size=(24, 1)) * np.exp(-(((times - 0.3) / 0.12) ** 2))
X = rng.normal(size=(120, 24, 51)) + rng.normal(size=(120, 1, 51)) + 2 * y[:, None, None] * response

model = LDA(shrinkage=0.2, target="identity")
test = permutation_test(model, X, y, n_permutations=199, random_state=0)
print(test)

at_300_ms = X[:, :, 25]
search = DiscriminantCV(LDA(target="identity")).fit(at_300_ms, y)
result = evaluate(model, at_300_ms, y)

figure, axes = plt.subplot_mosaic("TTT;PCR", figsize=(10, 6.2), layout="constrained")
plot.time_course(test, times, ax=axes["T"]).set_xlabel("Time (s)")
plot.path(search, ax=axes["P"]).set_title("Tuning at 0.3 s")
plot.confusion(result, ax=axes["C"]).set_title("Held-out trials at 0.3 s")
plot.roc(result, ax=axes["R"])

if __name__ == "__main__":
    plt.show()
