"""Wire formats. Retries, packing, money and state are written once, in `dispatch`."""
