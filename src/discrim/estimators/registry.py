"""The models that can be asked for by name. Importing this loads none of them."""

from typing import Any

import discrim

MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "lda": ("LDA", {}),
    "qda": ("QDA", {}),
    "rda": ("RDA", {}),
    "naive-bayes": ("NaiveBayes", {}),
    "diagonal-lda": ("NaiveBayes", {"pooled": True}),
    "shrunken-centroids": ("ShrunkenCentroids", {}),
    "fisher": ("FisherDiscriminant", {}),
    "least-squares": ("LeastSquaresClassifier", {}),
    "kernel": ("KernelDiscriminant", {}),
    "svc": ("SVC", {}),
}

# The scatter that each Gaussian model needs, unless a parameter says otherwise.
SCATTER = {
    "lda": "pooled",
    "qda": "class",
    "rda": "class",
    "naive-bayes": "diagonal",
    "diagonal-lda": "diagonal",
}

_ALIASES = {"nb": "naive-bayes", "dlda": "diagonal-lda", "nsc": "shrunken-centroids", "svm": "svc"}


def model_name(name: str) -> str:
    """Give the key in `MODELS` of a name, an abbreviation or a class name."""
    known = {cls.lower(): key for key, (cls, preset) in MODELS.items() if not preset}
    known |= {key.replace("-", ""): key for key in MODELS} | _ALIASES
    if (key := known.get(name.strip().lower().replace("-", "").replace("_", ""))) is None:
        raise ValueError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    return key


def make_model(name: str, standardize: bool = True, /, **params: Any) -> Any:
    """Build an unfitted model from its name and parameters. Kernels get standard units."""
    cls, preset = MODELS[model_name(name)]
    model = getattr(discrim, cls)(**preset)
    if unknown := [key for key in params if key not in model.get_params()]:
        known = ", ".join(model.get_params()) or "none"
        raise ValueError(f"The model {name} has no parameter {unknown[0]!r}. It has: {known}.")
    model.set_params(**params)
    return discrim.Standardized(model) if standardize and hasattr(model, "kernel") else model
