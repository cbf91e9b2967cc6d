# Whichever the data lies on: spd, or sphere for ODFs
name: null
