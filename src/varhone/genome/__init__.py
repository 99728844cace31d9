"""The reference, regions and alleles."""
