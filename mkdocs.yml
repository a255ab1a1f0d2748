site_name: discrim
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
extra_css: [style.css]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Home: index.md
  - Guides:
      - guides/penguins.md
      - guides/incomplete.md
      - guides/decoding.md
      - guides/genes.md
      - guides/spectra.md
      - guides/embeddings.md
      - guides/moving.md
  - Python:
      - models.md
      - pls.md
      - kernels.md
      - evaluation.md
      - plots.md
      - gallery.md
      - scale.md
      - api.md
  - Tables and reports:
      - command-line.md
      - report.md
      - tables.md
      - model-files.md
      - serving.md
  - Background:
      - migration.md
      - mathematics.md
      - published.md
      - performance.md
      - architecture.md
