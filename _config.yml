title: "labkit: build a U-Net, and measure what it draws"
author: the labkit contributors

only_build_toc_files: true
exclude_patterns: [".*", "**/.*"] # only_build_toc_files doesn't see into hidden folders

execute:
  execute_notebooks: "off" # book/sphinx_labkit runs them, with a cache that knows about labkit
  stderr_output: warn

parse:
  myst_enable_extensions: [dollarmath] # no syntax that JupyterLab and GitHub would show raw

html:
  # Where the book is published. After setting it, run `labkit release`: on Colab, the student
  # notebooks install labkit from there.
  baseurl: ""
  favicon: book/static/icon.svg

bibtex_bibfiles: [book/references.bib]

sphinx:
  local_extensions:
    sphinx_labkit: book
  config:
    # Jupyter Book's own list, less Thebe and the other extensions that no page uses.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
      - sphinx_labkit
      - sphinxcontrib.bibtex
    language: en
    myst_heading_anchors: 3
    nb_merge_streams: true
    nb_render_text_lexer: none

    add_module_names: false
    autodoc_member_order: bysource
    autodoc_preserve_defaults: true
    autodoc_typehints: none
    autodoc_inherit_docstrings: false
    napoleon_attr_annotations: false
    napoleon_use_ivar: true
    toc_object_entries_show_parents: hide
    copybutton_exclude: .linenos, .gp, .go

    mathjax3_config:
      chtml: { displayAlign: left } # centred, a number takes its room on both sides
      options: { enableMenu: false } # the menu would load renderers that aren't published
      tex: { packages: { "[-]": [noerrors, noundefined] } } # so that a typo is an error

    templates_path: [book/templates]
    html_static_path: [book/static]
    html_css_files: [labkit.css, figures.css, phones.css]
    html_js_files: [[labkit.js, { defer: defer }]]
    html_copy_source: false # the sources hold the solutions
    html_domain_indices: false
    html_use_index: false
    html_context: { default_mode: auto }
    html_theme_options:
      logo:
        text: labkit
        alt_text: The outline of a U-Net
        image_light: book/static/icon.svg
        image_dark: book/static/icon.svg
      home_page_in_toc: true
      navbar_persistent: [] # or there are two search boxes
      search_bar_text: Search this book
      toc_title: On this page
      article_header_end: [download.html, article-header-buttons.html]
      footer_content_items: [licence.html]
      use_download_button: false
      use_fullscreen_button: false
