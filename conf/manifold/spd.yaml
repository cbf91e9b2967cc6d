# SPD matrices with the affine-invariant metric
name: spd
