"""What evidence rests on, and what a revocation leaves standing. The registrar and the merge both ask."""
