"""What every stage shares: the networks, their devices, and the loop that trains them."""
