"""Incidents as HTML and inline SVG. The report and the review page are made from the same templates."""
