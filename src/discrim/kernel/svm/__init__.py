"""The support vector machine: its solvers, and the fitted machine. The only user of Numba.

`train` goes through the pairs of classes, `binary` chooses a solver for each, and `machine`
predicts. Among the folders, `linear` imports `smo`, which imports `gram`, and never the reverse.
"""
