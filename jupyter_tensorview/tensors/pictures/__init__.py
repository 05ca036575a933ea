"""Pictures of pooled cells and histograms, which every kind of display may use."""
