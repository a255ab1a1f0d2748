"""LDA against QDA and naive Bayes, with equal and with unequal covariances."""

import matplotlib.pyplot as plt

from discrim import LDA, QDA, NaiveBayes, plot

rising, falling = [[1, 0.7], [0.7, 1]], [[1, -0.7], [-0.7, 1]]
worlds = {"Equal covariances": [rising, rising], "Unequal covariances": [rising, falling]}

figure, rows = plt.subplots(2, 3, figsize=(10, 6.4), layout="constrained")
errors = {}
for row, (world, covariances) in zip(rows, worlds.items(), strict=True):
    truth = QDA.from_parameters([[0, 0], [1.8, 0.4]], covariances)
    X, y = truth.sample(200, random_state=1)
    new = truth.sample(100_000, random_state=0)
    errors[world] = {"Bayes": 1 - truth.score(*new)}
    for ax, model in zip(row, [LDA(), QDA(), NaiveBayes()], strict=True):
        name = type(model).__name__
        errors[world][name] = 1 - model.fit(X, y).score(*new)
        plot.boundaries(model, X, y, compare={"Bayes": truth}, ax=ax).get_legend().remove()
        ax.set_title(f"{name}: error {errors[world][name]:.1%}")
    row[0].set_ylabel(f"{world}: Bayes error {errors[world]['Bayes']:.1%}\nx1")
    print(world, {name: round(error, 3) for name, error in errors[world].items()})
figure.suptitle("Solid: the fitted boundary. Dashed: the Bayes boundary.")

if __name__ == "__main__":
    plt.show()
