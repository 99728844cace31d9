"""The inputs of the sieve and the network."""
