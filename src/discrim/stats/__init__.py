"""The classical statistics of discriminant analysis, as algebra on `Moments`.

N rows, K classes, p columns, v = N - K. W, B and T are the within-class, between-class and total
sums of squares and products. The tests always use W itself, never a shrunk one.
"""
