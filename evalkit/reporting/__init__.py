"""The HTML pages: numbers first, then figures, then markup."""
