"""Being replaced by `analysis`."""

from .analysis import Analysis, analyze

Survey = Analysis
survey_source = analyze
