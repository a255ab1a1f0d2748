"""The support vector machine: its solvers, and the fitted machine. The only user of Numba.

Each pair of classes gives one `Dual` problem (`smo`). `train` goes through the pairs, and `binary`
chooses a solver for each: `small` for few rows, `linear` for the linear kernel, and otherwise
`decomposition`, which reads kernel values through a `gram` object. `machine` predicts.
"""
