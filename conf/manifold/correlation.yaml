# The correlations of SPD matrices, with the off-log metric
name: correlation
