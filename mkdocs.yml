site_name: tf-retracing
site_description: Why tf.function retraces, what it costs, and which fixes work, all measured.
# Set by the Pages workflow. The site works at any address without them.
site_url: !ENV [SITE_URL, null]
repo_url: !ENV [REPO_URL, null]
repo_name: Source
copyright: Apache-2.0

nav:
  - tf.function retracing, measured: index.md
  - Diagnose:
      - Paste your warning: warning.md
      - Explain your program: explain.md
      - Fix your program: fix.md
      - Is it harmful?: harmful.md
  - Cases: [] # Filled in from cases/.
  - Understand:
      - How tracing works: how-tracing-works.ipynb
      - Does this retrace?: does-this-retrace.md
      - Advice that doesn't work: advice.md
      - Across versions: versions.md
  - Manual:
      - Method: method.md
      - Run the suite: suite.md
      - Track your own code: your-code.md
      - Track versions in CI: ci.md
      - How findings are made: explain-reference.md
      - How edits are checked: fix-reference.md
      - Python API: api.md
      - Architecture: architecture.md

not_in_nav: /notebooks/
exclude_docs: |
  *.py
  !/cases/*/*.py
  /examples/
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The default fetches web fonts.
  icon:
    logo: material/repeat-variant
  features: [content.code.copy, content.tabs.link, navigation.sections, navigation.footer, toc.integrate]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      toggle: { icon: material/weather-sunny, name: Switch to light mode }

extra_css: [assets/site.css]
extra_javascript: [assets/read-warning.js, assets/paste-box.js, assets/keyboard.js, assets/site-address.js, assets/upgrade.js, assets/linked-tabs.js]

hooks: [tools/site/hooks.py]

plugins:
  - search:
      # Also split a pasted name, such as pfor.<locals>.f, into its parts.
      separator: '[\s\-,:.<>()]+|&[lg]t;'
      # At the default of 1,000, any heading with a word in "f" outranks the page that has that whole name.
      fields: { title: { boost: 3 } }
  - mkdocs-jupyter:
      include: ["*.ipynb"]
      include_source: true
      execute: false # The hook has run them, side by side and with its own cache.
      cache: false
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: { show_source: false, show_root_heading: true, separate_signature: true, show_signature_annotations: true, heading_level: 2 }

markdown_extensions:
  - admonition
  - attr_list
  - md_in_html
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.tabbed: { alternate_style: true }
  - tables
  - toc: { permalink: true, toc_depth: 2 }
