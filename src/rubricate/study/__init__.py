"""What the researcher wrote: config, codebook, tables and gold labels."""
