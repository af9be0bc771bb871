"""The torch networks, their losses, and the loop that trains them."""
