"""Regression on indicators masks the middle of three classes in a line: ESL figures 4.2-4.3."""

import matplotlib.pyplot as plt
import numpy as np

from discrim import LDA, LeastSquaresClassifier, plot

X, y = LDA.from_parameters([[-4, -4], [0, 0], [4, 4]], 1.0).sample(900, random_state=0)
regression, lda = LeastSquaresClassifier().fit(X, y), LDA().fit(X, y)

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.7), layout="constrained")
for ax, name, model in (left, "Least squares", regression), (right, "LDA", lda):
    plot.boundaries(model, X, y, ellipses=0, ax=ax)
    ax.set_title(f"{name}: error {1 - model.score(X, y):.1%}")
    print(f"{name} finds {np.mean(model.predict(X[y == 1]) == 1):.0%} of the middle class")

t = np.linspace(-6, 6)
middle.set_prop_cycle(color=plot.PALETTE)
middle.plot(t, regression.decision_function(np.column_stack([t, t])))
middle.set(xlabel="x0 = x1", ylabel="Fitted indicator", title="The middle fit is flat")

if __name__ == "__main__":
    plt.show()
