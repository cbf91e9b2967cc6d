"""Moving MNIST: clips of digits whose direction of travel is their class."""
