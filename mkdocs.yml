# `make docs` builds this site into site/. It loads nothing from the network.
site_name: mnorm
strict: true
use_directory_urls: false # so that it opens from a folder
hooks: [scripts/site_hooks.py]
extra_css: [site.css]

theme:
  name: readthedocs
  highlightjs: false # it comes from a server, and Pygments has already done its job
  navigation_depth: 2

validation:
  anchors: warn
  absolute_links: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight: {css_class: codehilite, noclasses: true, pygments_style: friendly}
  - pymdownx.superfences
  - toc: # with GitHub's anchors, so that a link works in both places
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            extensions: [scripts/site_signatures.py]
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            line_length: 88

nav: # a page that is not named here is listed at the end
  - index.md
  - Your data:
      - own-data.md
      - evaluate.md
      - estimators.md
      - eeg.md
      - eeg-files.md
      - diffusion-mri.md
      - connectomes.md
      - study.md
      - explain.md
      - classical.md
  - The library:
      - library.md
      - depth.md
      - geometries.md
      - new-manifold.md
      - models.md
      - speed.md
  - Running:
      - commands.md
      - gpu.md
      - cluster.md
      - formats.md
  - The papers:
      - results.md
      - tables.md
      - reproducing.md
      - moving-mnist.md
      - armagnac.md
      - papers.md
  - API reference:
      - api/index.md
      - api/estimators.md
      - api/models.md
      - api/linalg.md
      - api/networks.md
      - api/standardisers.md
      - api/training.md
      - api/data.md
