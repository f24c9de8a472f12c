"""What a command and a notebook both call."""
