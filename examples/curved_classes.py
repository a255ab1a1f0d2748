"""Classes that are not Gaussian: kernel densities, Gaussian mixtures and an SVM."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity

from discrim import LDA, SVC, BayesClassifier, plot

X, y = make_moons(200, noise=0.2, random_state=0)
new = make_moons(5000, noise=0.2, random_state=1)
lda = LDA().fit(X, y)
models = {
    "Kernel densities": BayesClassifier(KernelDensity(bandwidth=0.25)),
    "Gaussian mixtures": BayesClassifier(GaussianMixture(3, random_state=0)),
    "SVM": SVC(C=10),
}

figure, axes = plt.subplots(1, 3, figsize=(11, 3.7), layout="constrained")
errors = {"LDA": 1 - lda.score(*new)}
for ax, (name, model) in zip(axes, models.items(), strict=True):
    errors[name] = 1 - model.fit(X, y).score(*new)
    plot.boundaries(model, X, y, ellipses=0, ax=ax).set_title(f"{name}: error {errors[name]:.1%}")
print({name: round(error, 3) for name, error in errors.items()})

if __name__ == "__main__":
    plt.show()
