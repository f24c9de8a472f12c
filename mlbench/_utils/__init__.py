"""What every package needs: errors, wording, memory, arrays and files."""
