"""The front end for torch.fx and torch.export."""
