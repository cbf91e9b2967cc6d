# The full protocol: every fold and seed, with each model's own epochs
rules: []
