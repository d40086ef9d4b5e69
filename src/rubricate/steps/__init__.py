"""A step is one rule's function from files to files: `run(job)`, in the module of its name."""
