# SPD matrices with the log-Euclidean metric
name: spd-le
