"""The only code that imports IPython or ipywidgets."""
