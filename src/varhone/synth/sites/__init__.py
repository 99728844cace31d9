"""What is planted or hidden where, and in which fragments."""
