"""From judges' verdicts and listeners' ratings to numbers with intervals. No model runs here."""
