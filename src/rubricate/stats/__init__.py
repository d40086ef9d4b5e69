"""Statistics as pure functions of NumPy arrays, each citing its formula.

Every function takes one entry per row, under the same conventions:

- A label is its position in the codebook, from 0; -1 is missing.
- A number is a float; NaN is missing.
- A set of labels is a row of 0 and 1, one per category; a row of NaN is missing.
- `weights` are inverse sampling probabilities; None is a simple random sample.
- A result that is undefined is NaN. Arguments that make no sense raise ValueError.
"""
