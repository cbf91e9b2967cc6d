# No normalisation
kind: none
