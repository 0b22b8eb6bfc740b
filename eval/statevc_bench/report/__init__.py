"""Tables, figures and the HTML page, from a run's saved files."""
