# Unit vectors, such as square-root ODFs
name: sphere
