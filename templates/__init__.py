"""The jinja2 templates, styles and script of the HTML pages."""
