"""The study on one page, and its pieces for a paper."""
