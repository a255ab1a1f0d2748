"""Append a 1 and negate one class: a separating cut becomes a vector w with w'y > 0 for all y."""

import matplotlib.pyplot as plt
import numpy as np

from discrim import FisherDiscriminant, plot

x = np.array([-1.8, -1.3, -0.7, -0.2, 1.1, 1.6, 2.0, 2.5])
labels = np.array([0, 0, 0, 0, 1, 1, 1, 1])
model = FisherDiscriminant(cut="min_error").fit(x[:, None], labels)

w = np.append(model.coef_, model.intercept_)
augmented = np.column_stack([x, np.ones_like(x)])
flipped = np.where(labels[:, None] == 1, augmented, -augmented)
print("w'y =", (flipped @ w).round(2))

figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained", sharey=True)
views = {"y = (x, 1): the classes on either side": augmented, "Class 0 negated: w'y > 0": flipped}
for ax, (title, Y) in zip(axes, views.items(), strict=True):
    for k, marker in enumerate("o^"):
        ax.scatter(*Y[labels == k].T, color=plot.PALETTE[k], marker=marker, label=f"Class {k}")
    ax.axline((0, 0), (-w[1], w[0]), color="black", lw=1, label="w'y = 0")
    ax.arrow(0, 0, *w / np.linalg.norm(w), width=0.02, color="black")
    ax.text(*1.2 * w / np.linalg.norm(w), "w", va="center")
    ax.set(title=title, xlabel="x", xlim=(-3, 3), ylim=(-2, 2), aspect="equal")
axes[0].set_ylabel("The appended coordinate")
axes[0].legend(loc="lower left")

if __name__ == "__main__":
    plt.show()
