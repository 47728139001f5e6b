"""The syntaxes that formats share: JSON, XML, CSV, rows of words, numbers and flags."""
