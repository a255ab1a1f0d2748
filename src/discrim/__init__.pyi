# The public names. Each is imported when first used.
from . import plot as plot
from .core.notes import DiscrimWarning as DiscrimWarning
from .estimators.bayes import BayesClassifier as BayesClassifier
from .estimators.classify import classify as classify
from .estimators.fisher_discriminant import FisherDiscriminant as FisherDiscriminant
from .estimators.kernel_discriminant import KernelDiscriminant as KernelDiscriminant
from .estimators.lda import LDA as LDA
from .estimators.least_squares import LeastSquaresClassifier as LeastSquaresClassifier
from .estimators.naive_bayes import NaiveBayes as NaiveBayes
from .estimators.pls_da import PLSDA as PLSDA
from .estimators.qda import QDA as QDA
from .estimators.rda import RDA as RDA
from .estimators.selection import StepwiseSelector as StepwiseSelector
from .estimators.shrunken_centroids import ShrunkenCentroids as ShrunkenCentroids
from .estimators.standardized import Standardized as Standardized
from .estimators.summarize import summarize as summarize
from .estimators.svc import SVC as SVC
from .evaluation.cross_validation import evaluate as evaluate
from .evaluation.distances import crossnobis as crossnobis
from .evaluation.patterns import activation_patterns as activation_patterns
from .evaluation.permutation import PermutationTest as PermutationTest
from .evaluation.permutation import permutation_test as permutation_test
from .evaluation.result import Evaluation as Evaluation
from .evaluation.tuning import DiscriminantCV as DiscriminantCV
from .moments.moments import Moments as Moments
from .persist import load as load
from .persist import save as save
from .persist import to_onnx as to_onnx
from .report.analysis import analyze as analyze
from .report.report import Report as Report

__version__: str
