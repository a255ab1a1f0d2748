"""LDA in one dimension against the Bayes boundary, as in ISLR figure 4.4."""

import matplotlib.pyplot as plt

from discrim import LDA, plot

truth = LDA.from_parameters([-1.25, 1.25], 1.0)
X, y = truth.sample(40, random_state=3)
fitted = LDA().fit(X, y)

X_new, y_new = truth.sample(200_000, random_state=0)
bayes_error, lda_error = (1 - model.score(X_new, y_new) for model in (truth, fitted))
print(f"Bayes: {truth.boundary(1, 0)}, error {bayes_error:.3f}")
print(f"LDA:   {fitted.boundary(1, 0)}, error {lda_error:.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained", sharex=True)
plot.boundaries(truth, X_new, y_new, ax=left)
left.set_title(f"The true densities: error {bayes_error:.1%}")
plot.boundaries(fitted, X, y, compare={"Bayes": truth}, ax=right)
right.set_title(f"LDA on 40 rows: error {lda_error:.1%}")

if __name__ == "__main__":
    plt.show()
