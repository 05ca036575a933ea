"""Records a call, and analyses its ops and values."""
