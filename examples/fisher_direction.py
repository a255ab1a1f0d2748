"""Fisher's direction against the difference of the means, and J as the direction turns."""

import matplotlib.pyplot as plt
import numpy as np

from discrim import LDA, FisherDiscriminant, plot

X, y = LDA.from_parameters([[-1, 0], [1, 0]], [[2, 1.3], [1.3, 1]]).sample(300, random_state=0)
fisher = FisherDiscriminant().fit(X, y)
directions = {
    "Mean difference": X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0),
    "Fisher": fisher.direction_,
}

angles = np.linspace(-90, 90, 721)
J = fisher.criterion(np.column_stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))]))

figure, axes = plt.subplot_mosaic(
    [["plane", "turn"], list(directions)], figsize=(9, 6.4), layout="constrained"
)
plot.boundaries(fisher, X, y, ax=axes["plane"]).set(aspect="equal", title="Two directions")
axes["turn"].plot(angles, J, color="black")
axes["turn"].set(xlabel="Angle of w in degrees", ylabel="J(w)", title="Fisher's criterion")

for (name, w), colour in zip(directions.items(), plot.PALETTE[2:4], strict=True):
    unit, value = w / np.linalg.norm(w), fisher.criterion(w)
    axes["plane"].arrow(0, 0, *2.2 * unit, width=0.05, color=colour, zorder=7)
    axes["turn"].plot(np.degrees(np.arctan(w[1] / w[0])), value, "o", color=colour, label=name)
    z = X @ unit[:, None]
    plot.boundaries(LDA().fit(z, y), z, y, ax=axes[name])
    axes[name].set(xlabel="Projection", title=f"{name}: J = {value:.4f}")
    print(f"{name}: w = {unit.round(3)}, J = {value:.4f}")
axes["turn"].legend()

if __name__ == "__main__":
    plt.show()
