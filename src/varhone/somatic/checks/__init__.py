"""What the pass over the reads shows of the samples themselves: whose they are, how pure, how deep."""
