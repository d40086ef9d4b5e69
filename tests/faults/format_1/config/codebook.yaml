variables:
  label:
    categories:
    - 'yes'
    - 'no'
    - maybe
