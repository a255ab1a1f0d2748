"""Three species of penguin, told apart by four measurements."""

from pathlib import Path

import matplotlib.pyplot as plt
import polars as pl

from discrim import LDA, plot

features = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
penguins = pl.read_csv(Path(__file__).with_name("penguins.csv")).drop_nulls(features)
X, y = penguins[features], penguins["species"]
bill = X[features[:2]]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
plot.boundaries(LDA().fit(bill, y), bill, y, ax=left).set_title("LDA on the bill alone")
model = LDA().fit(X, y)
plot.projection(model, X, y, ax=right).set_title("All four measurements, projected")
print(f"Training accuracy {model.score(X, y):.3f}")

if __name__ == "__main__":
    plt.show()
