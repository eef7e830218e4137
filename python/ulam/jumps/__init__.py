"""Reversible jump: models whose number of parameters varies, and their posteriors."""
