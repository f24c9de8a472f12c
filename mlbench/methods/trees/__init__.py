"""Methods that are made of decision trees."""
