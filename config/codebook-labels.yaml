# The topics of codebook.yaml without their definitions, to see what those add.
name: Policy topics
unit: the title of a bill introduced in the US Congress
variables:
  topic:
    categories: [defense, health, taxation, education, crime, transportation, energy, immigration]
