"""PI streams as triggers use them: one subscription for all, and a stored position for each."""
