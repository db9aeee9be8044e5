site_name: fastbow
copyright: Copyright 2026, The fastbow developers
# Links then work when the pages are opened from disk.
use_directory_urls: false

nav:
  - Home: index.md
  - Manual:
      - switching.md
      - accelerating.md
      - classifying.md
      - routing.md
      - topics.md
      - linear-models.md
      - evaluating.md
      - similarity.md
      - linking.md
      - formulas.md
      - command-line.md
      - files.md
      - model-file.md
      - large-corpora.md
      - benchmarks.md
  - changelog.md
  - API reference:
      - fastbow: api/fastbow.md
      - fastbow.corpus: api/corpus.md
      - fastbow.metrics: api/metrics.md
      - fastbow.reference: api/reference.md
      - api/results.md
  - Development:
      - architecture.md
      - contributing.md
      - Licence: license.md

theme:
  name: material
  font: false
  features: [navigation.sections]

hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

# In a strict build, each warning is a failure.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - def_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: ["docs/hooks.py:Docstrings"]
            docstring_style: null
            filters: ["!^_", "!^Labels$"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_toc_entry: false
            show_source: false
