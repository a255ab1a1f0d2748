"""What the classifiers with the parameter `calibrate` share."""

from typing import ClassVar

from discrim.core.inputs import check_choice
from discrim.core.rows import Rows
from discrim.core.types import Grid
from discrim.estimators.classifier import BayesRuleClassifier
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.recipe import is_textbook


class Calibrating(BayesRuleClassifier):
    """A classifier that may calibrate its log densities on held-out rows, before Bayes' rule."""

    optional: ClassVar[tuple[str, ...]] = ("calibration_",)
    calibrate: bool | str

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("calibrate", self.calibrate, ("auto", True, False))

    @property
    def _calibration(self) -> Calibration | None:
        self._require_fitted()
        return vars(self).get("calibration_")

    def _keeping_calibration(self, grid: Grid, rows: Rows) -> Grid:
        """Ask for the calibration that "auto" would lose when the grid gives it numbers."""
        scarce = self.calibrate == "auto" and not is_textbook(rows.counts, rows.X.shape[-1])
        return {**grid, "calibrate": [True]} if scarce else grid

    @property
    def temperature_(self) -> float:
        """What the log densities are divided by before Bayes' rule; 1 without calibration."""
        return 1 / self._calibration.factor.item() if self._calibration else 1.0
