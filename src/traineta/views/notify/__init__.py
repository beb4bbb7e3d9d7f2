"""Messages that call the user back: when to send one, what it says, and its delivery."""
