# SPD matrices with the log-Cholesky metric
name: spd-lc
