# The libraries of every step, as in pyproject.toml. Snakemake hands a job its own search path, so
# rubricate and Snakemake themselves are always those of the command that started it.
channels:
  - conda-forge
dependencies:
  - python =3.12
  - pip
  - pip:
      - aiohttp>=3.14
      - anthropic>=2.25
      - certifi
      - filelock>=4.7
      - formulaic>=1.2
      - genai-prices>=0.4.2
      - httpx2>=2.18
      - huggingface-hub>=2.9
      - jinja2>=3.1
      - jsonschema>=4.26
      - jsonschema-rs>=0.68
      - msgspec>=0.23
      - numpy>=2.0
      - onnxruntime>=1.32
      - openai>=3.77
      - packaging>=24
      - pandas>=3.0
      - pillow>=11
      - pyarrow>=27
      - pydantic>=2.14
      - pypdf>=6
      - pyreadstat>=1.3
      - python-calamine>=0.12
      - pyyaml>=6.0
      - scipy>=1.17
      - tokenizers>=1.0
      - typer>=0.35
      - uvloop>=0.24; sys_platform != 'win32'
      - vl-convert-python>=1.9
      - webencodings>=0.5
      - wreq>=0.13,<0.14
      - xlsxwriter>=3.2
