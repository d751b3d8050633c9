"""The parts of the HTML page. Its template, styles and scripts are in `assets/`."""
