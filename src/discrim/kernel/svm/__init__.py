"""The support vector machine: its solvers, and the fitted machine. The only user of Numba.

A pair of classes gives one `Dual` problem. `decomposition` solves it a working set at a time
(`smo`), reading kernel values through a `gram` object; `linear` hands the linear kernel's slow
cases to an interior-point method. `pairs` trains every pair and `machine` predicts.
"""
